"""Reading sentence pairs and gold links."""

import gzip

import pytest

from wordferry.base.errors import InputError
from wordferry.report.gold import Gold, Predicted
from wordferry.text.tables.corpus import TextPair, read_pairs, read_parallel, split_words


@pytest.fixture
def write(tmp_path):
    def make(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return str(tmp_path / name)

    return make


@pytest.mark.parametrize(
    "content",
    [
        "the house ||| la maison\n\na ||| \n",
        "the house|||la maison\n \na|||",
        "the house\tla maison\t\n\t\na\t\n",
        "the house \t|||\t la maison  \r\n|||\r\na |||\r\n".encode("utf-8-sig"),
        "the house ||| la maison\n\na ||| \n".encode("utf-16"),
        gzip.compress(b"the house ||| la maison\n\na ||| \n", mtime=0),
    ],
)
def test_an_ordinary_file_reads_like_a_clean_one(write, content):
    expected = [TextPair("the house", "la maison"), TextPair("", ""), TextPair("a", "")]
    assert list(read_pairs(write("pairs", content), None)) == expected


def test_only_spaces_and_tabs_separate_words():
    assert split_words("10\u00a0000  a\u2028b\tc\x85d\x0c") == [
        "10\u00a0000",
        "a\u2028b",
        "c\x85d\x0c",
    ]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("the book le livre", "no separator in line 2 of"),
        ("a ||| b ||| c", r"2 '\|\|\|' in line 2 of"),
        ("1\ta\t2\tb", "4 tab-separated columns in line 2 of"),
    ],
)
def test_a_bad_line_is_refused_by_number(write, line, message):
    with pytest.raises(InputError, match=message):
        list(read_pairs(write("pairs", f"a ||| b\n{line}\n"), None))


def test_parallel_files_must_be_equally_long_but_for_blank_ends(write):
    short = write("short", "a\nb ||| c\n")
    assert list(read_parallel(short, write("padded", "x\ny\n\n \n"), None))[1:] == [
        TextPair("b ||| c", "y")
    ]
    files = (short, write("long", "x\ny\n\nz\n"))
    for order in (files, files[::-1]):
        with pytest.raises(InputError, match=r"short has 2 lines and \S+long has 4, so line 3"):
            list(read_parallel(*order, None))


def test_the_shared_tasks_numbered_sentences_are_unwrapped(write):
    source = write("source", "<s snum=26>a b </s>\n")
    assert list(read_parallel(source, write("target", "<s snum=026> c</s>\r\n"), None)) == [
        TextPair("a b", "c", 26)
    ]
    with pytest.raises(InputError, match="line 1, the source has snum=26 and the target snum=27"):
        list(read_parallel(source, write("other", "<s snum=27>c</s>\n"), None))


PREDICTED = [Predicted(None, 3, 3, {(0, 0), (1, 2), (2, 2)}), Predicted(None, 2, 1, {(1, 0)})]


@pytest.mark.parametrize(
    ("content", "base"),
    [
        ("0-0 1p2 2-1\n0-0 1-0\n", 0),
        ("1-1 2?3 3-2 3-2\r\n1-1\t2-1\r\n\r\n", 1),
        ("0001 1 1 S\n0001 2 3 P\n0001 3 2\n\n2 1 1 S 0.9\n2 2 1\n2 0 1\n", 1),
    ],
)
def test_scores_follow_och_and_ney_in_every_format(write, content, base):
    # 4 links found: 2 of the 4 sure ones, and 1 that is possible.
    scores = Gold(write("gold", content), None).score(PREDICTED, None)
    assert (scores.precision, scores.recall, scores.error_rate) == (3 / 4, 2 / 4, 1 - 5 / 8)
    assert (scores.base, scores.skipped) == (base, [])


def test_a_gold_link_out_of_range_is_reported_and_skipped(write):
    scores = Gold(write("gold", "1-1 2p3 3-2\n1-1 2-1 2-2\n"), None).score(PREDICTED, None)
    assert scores.error_rate == 1 - 5 / 8
    [problem] = scores.skipped
    assert problem.startswith("line 2 of")
    assert "2-2 is out of range for 2 and 1 words" in problem


def test_gold_that_fits_either_base_has_no_zero_and_so_counts_from_one(write):
    predicted = [Predicted(None, 3, 3, {(0, 0), (1, 1)})]
    gold = Gold(write("gold", "1-1 2-2\n"), None)
    assert (gold.score(predicted, None).error_rate, gold.score(predicted, 0).error_rate) == (0, 0.5)


def test_rows_leave_the_pairs_that_they_do_not_name_unscored(write):
    scores = Gold(write("gold", "2 2 1\n"), None).score(PREDICTED, None)
    assert (scores.pairs, scores.error_rate) == (1, 0)


def test_rows_name_pairs_by_the_inputs_own_numbers(write):
    scores = Gold(write("gold", "26 1 1\n1 1 1\n"), None).score(
        [Predicted(26, 1, 1, {(0, 0)})], None
    )
    assert scores.error_rate == 0
    assert "no pair 1" in scores.skipped[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [("0-0\n0:1\n", "'0:1' in line 2"), ("1 1 1\n0-0\n", "line 2"), ("\n", "no gold links")],
)
def test_bad_gold_is_refused(write, content, message):
    with pytest.raises(InputError, match=message):
        Gold(write("gold", content), None)


@pytest.mark.parametrize("pairs", [1, 3])
def test_gold_needs_a_line_for_each_pair(write, pairs):
    gold = Gold(write("gold", "0-0\n0-0\n"), None)
    gold.check_length(3, blank_at_end=1)
    with pytest.raises(InputError, match=f"has 2 lines and the input has {pairs}"):
        gold.check_length(pairs, blank_at_end=0)
