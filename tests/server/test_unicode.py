"""Normal forms in linear time, and scans in windows, against the plain ways."""

import random
import unicodedata

import regex
from hypothesis import given
from hypothesis import strategies as st

from wordferry.base.unicode import normalized
from wordferry.text.scanning import scan


@given(st.sampled_from(["NFC", "NFD", "NFKC", "NFKD"]), st.text("ae \u0301\u0316ﬁ한\u1161é"))
def test_real_text_has_the_standard_normal_form(form, text):
    text = regex.sub(r"(\p{M}{30})\p{M}+", r"\1", text * 3)
    assert normalized(form, text) == unicodedata.normalize(form, text)  # noqa: TID251


def test_a_long_run_of_marks_loses_none():
    text = "x" + "\u0301\u0316" * 500
    assert sorted(normalized("NFD", text)) == sorted(text)


def test_a_scan_finds_what_one_search_finds():
    generator = random.Random(0)
    text = "".join(
        generator.choice("ab ") * generator.choice([1, 2, 900, 20_000]) for _ in range(300)
    )
    pattern = regex.compile(r"(?<!b)a++(?!b)|b{3,}+")
    spans = [found.span() for found in pattern.finditer(text, 5)]
    assert [found.span() for found in scan(pattern, text, 5, len(text))] == spans
