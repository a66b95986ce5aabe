"""The names of days and months, from CLDR."""

from contextlib import suppress
from functools import lru_cache
from itertools import product

from babel import Locale, UnknownLocaleError

Series = tuple[str, str]  # days or months, and a width

_LEAST_LETTERS = 3  # a shorter abbreviation stands for many other things


@lru_cache(maxsize=64)
def calendar_names(language: str) -> dict[Series, list[str]]:
    """In their order, as they are written alone. Empty for a language that CLDR lacks."""
    found = {}
    with suppress(UnknownLocaleError, ValueError):
        locale = Locale.parse(language, sep="-")
        for unit, width in product(("days", "months"), ("narrow", "short", "abbreviated", "wide")):
            if (unit, width) != ("months", "short"):
                names = getattr(locale, unit)["stand-alone"][width]
                found[unit, width] = [names[index] for index in sorted(names)]
    return found


def bare(name: str) -> str:
    return name.strip().removesuffix(".").lower()


def translated_abbreviation(word: str, source: str, target: str) -> str:
    """Such as "qua" for "Wed". Empty unless the word is short for exactly one day or month."""
    own, other, short = calendar_names(source), calendar_names(target), bare(word)
    found = [
        other[unit, width][index]
        for (unit, width), names in own.items()
        if width == "abbreviated" and other and len(short) >= _LEAST_LETTERS
        for index, name in enumerate(names)
        if bare(name) == short != bare(own[unit, "wide"][index])
    ]
    return found[0].removesuffix(".") + "." * word.endswith(".") if len(found) == 1 else ""
