"""Where a text is cut, and what in it is kept from the model."""

import re
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wordferry.projects.parts import PART_CHARACTERS, in_parts
from wordferry.text.clauses import clause_ends
from wordferry.text.flow import Flow
from wordferry.text.lexicon import Lexicon
from wordferry.text.markup.registry import Format
from wordferry.text.protected import find_protected
from wordferry.text.units import Document, read_sentences


def sentences(text, language="en"):
    units = read_sentences(
        Document(text, Format.TEXT), [Flow.plain(text)], language, True, Lexicon()
    )
    return [text[slice(*unit.flow.span(unit.start, unit.end))].strip() for unit in units]


@pytest.mark.parametrize(
    ("language", "parts"),
    [
        ("en", ["Dr. Lee paid $3.50 at 5 p.m. on Friday. ", "Really?! ", "Yes."]),
        ("en", ['She said: "Stop. ', 'It is late." ', '"Why?" he asked.']),
        ("en", ["Go to https://a.example/B.Cd?e=1. ", "Use ASP.NET there."]),
        ("en", ["Many have recovered.", "The call java.util.List is not one.\n"]),
        ("en", ["We won 🎉. ", "Then J. X. Smith ran \ufffc. ", "It failed."]),
        ("en", ["i am here. ", "you are there."]),
        ("en", ["Title\n", "first point\n", "second point\n\n", "name\t", "price"]),
        ("en", ["This line is long enough to have been wrapped by\nan editor.\n", "Next."]),
        ("de", ["Am 3. Mai kam z. B. Dr. Roth. ", "Er blieb."]),
        ("hi", ["राम घर गया। ", "सीता आई।"]),
        ("zh", ["你好。", "你是谁？", "再见！"]),
        ("ja", ["雨です。", "帰ります。"]),
        ("ja", ["「雨です。」と言った。", "帰ります。"]),
        ("zh", ["他来了。", "“你好。”", "她走了。"]),
        ("lv", ["Tas notika 2019. gada 3. maijā. ", "Viņš palika."]),
        ("hr", ["Rođen je 12. svibnja 1990. godine. ", "Živi u Splitu."]),
        ("nb", ["Han kom 17. mai. ", "Hun dro."]),
    ],
)
def test_sentences_end_where_a_reader_ends_them(language, parts):
    assert sentences("".join(parts), language) == [part.strip() for part in parts]


def test_a_line_of_signs_is_one_sentence():
    assert len(sentences("a" + "\u0301\u0316" * 200_000)) == 1


def test_a_long_paragraph_is_split_like_a_short_one():
    parts = [f"Mr. Brown sold {number}.5 tons of it." for number in range(500)]
    assert sentences(" ".join(parts)) == parts


# An escape such as \\n is white space too, and an accelerator's or a comment's sign is kept apart.
NO_CODE = st.characters(codec="utf-8", exclude_characters="\\&_#>;%*/-")


@given(st.text(st.sampled_from("aB. !?\n\r\t\"'({})।。1") | NO_CODE))
def test_the_sentences_hold_all_that_is_not_white_space(text):
    assert "".join("".join(sentences(text)).split()) == "".join(text.split())


@pytest.mark.parametrize(
    "span",
    [
        "https://a.example/b_(c)?d=1&e=%20#f", "www.example.org/a", "ftp://host/file", "notes.txt",
        "o'neil+x@mail.example.co.uk", "jürgen@müller.example", "{name}", "{0}", "{}", "{{ a.b }}",
        "{n, number, percent}", "${total}", "%s", "%1$s", "%(user)s", "%.2f", "%@", "%PATH%",
        "`ls -l`", "snake_case", "--dry-run", "@mention", "#topic", "/usr/local/bin", "</s>",
        "👩🏽‍🚀", "1️⃣", "a[0]", "[NAME]", "[[user]]", "$1", "$(name)",
        "%(review.id)s", "``a `b` c``", ":func:`len`", "@:terms.title", '$t(file, {"count": 2})',
        "YYYY-MM-DD",
    ],
)  # fmt: skip
@pytest.mark.parametrize("frame", ["Use {} now.", "Use {}.", "(see {})", '"{}", he said'])
def test_a_span_is_found_without_the_punctuation_around_it(span, frame):
    text = frame.format(span)
    assert [text[kept.start : kept.end] for kept in find_protected(text, 0, len(text))] == [span]


@pytest.mark.parametrize(
    "text", ["It rose 5% in May, a 50%-share.", "e.g. this and/or that", "3 < 5 and 7 > 2", "U.S."]
)
def test_ordinary_prose_is_not_protected(text):
    assert not list(find_protected(text, 0, len(text)))


@given(st.lists(st.sampled_from(["word", "word,", "end;", "x"]), min_size=1, max_size=300))
def test_no_clause_is_longer_than_the_window_or_cuts_a_word(words):
    text = " ".join(words)
    starts = [word.start() for word in re.finditer(r"\S+", text)]
    clauses = [text[a:b].split() for a, b in pairwise([0, *clause_ends(text, starts, 30), None])]
    assert [word for clause in clauses for word in clause] == words
    assert max(map(len, clauses)) <= 30


def test_clauses_end_at_punctuation_if_there_is_any():
    text = "one two three four five six seven, " * 40
    starts = [word.start() for word in re.finditer(r"\S+", text)]
    assert {text[cut - 1] for cut in clause_ends(text, starts, 100)} == {","}


def test_the_command_sends_a_very_long_line_in_whole_sentences():
    line = "Dr. Brown sold the old house. " * 5000
    fragments = [(line[:70_000], False), (line[70_000:], True), ("Next", True)]
    *parts, last = in_parts(fragments, divisible=True)
    assert [s for part in parts for s in sentences(part.text)] == sentences(line)
    assert "".join(part.text for part in parts) == line
    assert max(len(part.text) for part in parts) <= 2 * PART_CHARACTERS
    assert (last.text, last.line) == ("Next", 2)
