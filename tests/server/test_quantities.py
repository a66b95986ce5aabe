"""Numbers in words, units and times of day, without a model."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from icu4py.messageformat import MessageFormat

from wordferry.text.numerals import numerals
from wordferry.translate.check.quantities import Quantities


@given(st.integers(3, 99_999), st.sampled_from(["en", "fr", "pt", "es", "ru", "hi"]))
def test_a_spelled_number_is_read_whole(number, language):
    words = MessageFormat("{n,spellout}", language).format({"n": number})
    assert list(numerals(language).find(f"({words})")) == [((1, 1 + len(words)), number)]


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ("Between twenty and thirty came, and a hundred and six left.", [20, 30, 106]),
        ("The twenty-first, twenty second, five-year-old and two-thirds.", []),
        ("Several hundred people.", []),
        ("In nineteen eighty-four.", [1984]),
    ],
)
def test_only_cardinals_are_read(text, numbers):
    assert [number for _, number in numerals("en").find(text)] == numbers


@pytest.mark.parametrize(
    ("source", "language", "target", "right"),
    [
        ("At 30,000 feet.", "de", "Auf 30.000 Metern.", ["30.000 Fuß"]),
        ("At 30,000 feet.", "de", "Auf 30 000 Fuß.", []),
        ("Six metres long.", "fr", "Long de six pieds.", ["6\xa0mètres"]),
        ("At 240 kilometers an hour.", "pt", "A 240 quilômetros por hora.", []),
        ("It is 20 dollars.", "de", "Es sind 20 Euro.", ["20 Dollar"]),
        ("Eighty seats.", "de", "Vierundachtzig Sitze.", ["80"]),
        ("Eighty seats.", "de", "80 Sitze.", []),
        ("Three times.", "de", "Dreimal.", []),
        ("Forty guests.", "ja", "四十人の客。", []),
        ("Open at 4 a.m.", "de", "Ab 16 Uhr geöffnet.", ["04:00"]),
        ("Open at 5 p.m.", "de", "Ab 5 Uhr nachmittags geöffnet.", []),
        ("Open at 5:30 PM.", "fr", "Ouvert à 17h30.", []),
        ("Shut at 12 a.m.", "de", "Um 12.00 Uhr zu.", ["Mitternacht"]),
        ("Shut at 12 a.m.", "de", "Um 24 Uhr zu.", []),
    ],
)
def test_a_changed_quantity_is_found_and_a_kept_one_is_not(source, language, target, right):
    changed = Quantities("en", language, language).changed(source, target, [])
    assert [quantity.right for quantity in changed] == right


@pytest.mark.parametrize(
    ("language", "text"), [("pt", "Cerca de 100 mil."), ("es", "Unas 100 mil.")]
)
def test_thousands_may_be_half_in_words(language, text):
    assert numerals(language).mentions(text, 100_000)
    assert not numerals(language).mentions(text, 200_000)
