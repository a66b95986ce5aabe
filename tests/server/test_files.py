import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wordferry.base.errors import InputError
from wordferry.projects.batches import MAX_LINE_BYTES, batches
from wordferry.text.reading import read_lines


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("files") / "input"

    def run(content, encoding=None):
        path.write_bytes(content)
        return list(read_lines(str(path), encoding))

    return run


letters = st.characters(codec="utf-8", exclude_characters="\r\n\0\ufeff\x1f")


@given(
    st.lists(st.text(letters), min_size=1),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.booleans(),
    st.booleans(),
)
def test_every_ordinary_way_to_save_a_file_reads_alike(read, lines, codec, ending, last, zipped):
    content = (ending.join(lines) + (ending if last or not lines[-1] else "")).encode(codec)
    assert read(gzip.compress(content) if zipped else content) == lines


def test_characters_and_line_ends_may_straddle_a_read(read):
    lines = ["ü" * (n % 37) + "🎉" for n in range(20000)]
    for codec in ("utf-8", "utf-16"):
        assert read("\r\n".join(lines).encode(codec)) == lines


def test_only_line_feeds_end_the_lines_of_a_file_that_has_them(read):
    assert read("a\rb\u2028c\x0cd\x85e\nf\n".encode()) == ["a\rb\u2028c\x0cd\x85e", "f"]


def test_an_empty_file_has_no_lines(read):
    assert read(b"") == read(b"\xef\xbb\xbf") == []


def test_another_encoding_is_read_when_named_and_never_guessed(read):
    content = b"plain\n" * 20000 + "caf\xe9\n".encode("cp1252")
    with pytest.raises(InputError, match=r"Line 20,001 of .* is not valid utf-8.*--encoding"):
        read(content)
    assert read(content, "cp1252")[-1] == "café"
    with pytest.raises(InputError, match="utf-16-le"):
        read("Hello\n".encode("utf-16-le"))
    assert read("Hello\n".encode("utf-16-le"), "utf-16-le") == ["Hello"]


@pytest.mark.parametrize(
    ("content", "encoding", "message"),
    [
        (gzip.compress(b"line\n" * 99, mtime=0)[:-12], None, "damaged gzip"),
        (b"caf\xc3", None, "Line 1 of"),
        (b"text", "klingon", "not a text encoding"),
        (b"text", "hex", "not a text encoding"),
    ],
)
def test_an_unreadable_file_is_refused_with_its_cause(read, content, encoding, message):
    with pytest.raises(InputError, match=message):
        read(content, encoding)


def test_batches_keep_every_line_and_stay_small():
    lines = [str(n) for n in range(700)] + ["x" * (MAX_LINE_BYTES // 2)] * 9
    grouped = list(batches(iter(lines), len))
    assert [line for batch in grouped for line in batch] == lines
    assert all(len(batch) <= 256 and len("".join(batch)) < 2 * MAX_LINE_BYTES for batch in grouped)


def test_the_lines_before_a_reading_error_are_delivered():
    def lines():
        yield "good"
        raise InputError("bad")

    grouped = batches(lines(), len)
    assert next(grouped) == ["good"]
    with pytest.raises(InputError, match="bad"):
        next(grouped)
