"""The units, currencies and times of day of each language, from CLDR."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import time
from decimal import Decimal
from functools import cache
from itertools import product
from typing import Literal

from babel import Locale, UnknownLocaleError, dates, numbers, units

from wordferry.base.results import Span

# Those that models put in each other's place. The first of a name's units is the one meant.
_UNITS = [
    *(f"length-{unit}" for unit in ("millimeter", "centimeter", "meter", "kilometer")),
    *(f"length-{unit}" for unit in ("inch", "foot", "yard", "mile")),
    *(f"area-{unit}" for unit in ("acre", "hectare")),
    *(f"area-square-{unit}" for unit in ("foot", "meter", "mile", "kilometer")),
    *(f"mass-{unit}" for unit in ("gram", "kilogram", "ounce", "pound")),
    *(f"volume-{unit}" for unit in ("milliliter", "liter", "gallon", "pint")),
    *(f"speed-{unit}-per-hour" for unit in ("kilometer", "mile")),
    *(f"temperature-{unit}" for unit in ("celsius", "fahrenheit")),
]
_CURRENCIES = {"USD": "CAD", "EUR": "EUR"}  # each with another of its name
_LENGTHS: tuple[Literal["long", "short"], ...] = ("long", "short")
_COUNTS = (1, 2, 5)  # between them, every plural form of a whole number that is in common use
_FIGURE = re.compile(r"(?<![\w.,:/])(?!0\d)\d{1,12}(?:[.,]\d{1,12}|[ \xa0\u202f]\d{3}(?!\d)){0,4}")
_LARGEST_SCALE = 10**9
_LAST_DIGIT = re.compile(r"\d(?!\d)")
_CLOCK = re.compile(r"(?<![\w.,:])(\d\d?)(?:(?:[:.]| ?h ?)(\d\d))?(?!\d)")


@dataclass(frozen=True, slots=True)
class Unit:
    name: str  # CLDR's, or a currency's code
    end: int  # in the text

    def is_like(self, other: "Unit") -> bool:
        """Of "miles an hour", only the miles are read."""
        own, theirs = (
            u.name.partition("-")[2].removesuffix("-per-hour") or u.name for u in (self, other)
        )
        return own == theirs


class Measures:
    def __init__(self, locale: Locale) -> None:
        self._locale = locale
        self._units: dict[str, str] = {}
        for own in [locale, *[Locale("en", "GB")] * (locale.language == "en")]:  # for its metres
            for unit, count, length in product(_UNITS, _COUNTS, _LENGTHS):
                name = units.format_unit(count, unit, length, locale=own)
                self._units.setdefault(_bare(re.sub(r"\d", "", name)), unit)
        self._units.pop("in", None)  # which is seldom the inch
        self._units |= {_bare(self._money(c, n)): c for c, n in product(_CURRENCIES, _COUNTS)}
        self._units.pop("", None)
        names = (r"\s?".join(map(re.escape, n)) for n in sorted(self._units, key=len, reverse=True))
        # A name that is no abbreviation may have an ending, as in "Metern".
        self._unit = re.compile(
            rf"[ \xa0\u202f-]?({'|'.join(names)})(?:(?<=\w{{5}})\w\w?)?(?![\w/])", re.I
        )
        periods = [dates.get_period_names(w, "format", locale) for w in ("abbreviated", "wide")]
        # German has AM too, but its "am" is a word, so only a language of 12 hours counts.
        twelve = "h" in re.sub("'.*?'", "", dates.get_time_format("short", locale).pattern)
        halves = ((p.get(half), half) for p in periods for half in ("am", "pm") if twelve)
        self._halves = {_bare(name): half for name, half in halves if name}
        spaced = (r"\.?\s?".join(map(re.escape, name)) for name in self._halves)
        self._half = re.compile(rf"\s?({'|'.join(spaced)})(?!\w)(?:\.(?=,| [^\W\dA-Z]))?", re.I)
        self._periods = periods[-1]
        self._scales = dict(_scales(locale))
        longest_first = sorted(map(re.escape, self._scales), key=len, reverse=True)
        scales = "|".join(longest_first) or "(?!)"
        self._scale = re.compile(rf"[ \xa0\u202f-]?({scales})(?![^\W\d_\u3000-\uffff])", re.I)
        self.separators = numbers.get_group_symbol(locale) + numbers.get_decimal_symbol(locale)

    def may_measure(self, text: str) -> bool:
        """A quick test of whether a unit, "million" or a half of the day follows any digit."""
        ends = (found.end() for found in _LAST_DIGIT.finditer(text))
        return any(
            own.match(text, at) for at in ends for own in (self._unit, self._half, self._scale)
        )

    def figures(self, text: str) -> Iterator[tuple[Span, Decimal]]:
        """The numbers in digits that this language can read in only one way."""
        for found in _FIGURE.finditer(text):
            digits = re.sub(r"\s", "", found[0])
            with suppress(numbers.NumberFormatError):
                yield found.span(), numbers.parse_decimal(digits, self._locale, strict=True)

    def scaled(self, text: str, end: int) -> tuple[int, int]:
        """The factor of words such as "million" after a figure, and where they end."""
        factor = 1
        while (found := self._scale.match(text, end)) and factor < _LARGEST_SCALE:
            factor, end = factor * self._scales.get(found[1].lower(), 1), found.end()
        return factor, end

    def written_scale(self, value: Decimal) -> str:
        """As "3 billion", if that is exact."""
        digits = len(value.normalize().as_tuple().digits)
        if value < 10**6 or digits > 4:
            return self.written(value)
        return numbers.format_compact_decimal(
            value, format_type="long", locale=self._locale, fraction_digits=4
        )

    def unit_at(self, text: str, start: int) -> Unit | None:
        found = self._unit.match(text, start)
        name = found and self._units.get(_bare(found[1]))
        return Unit(name, found.end()) if found and name else None

    def times(self, text: str) -> Iterator[tuple[Span, time]]:
        """Those of the 12-hour clock."""
        for found in _CLOCK.finditer(text) if self._halves else ():
            hour, minute = int(found[1]), int(found[2] or 0)
            if (half := self._half.match(text, found.end())) and 0 < hour <= 12 and minute < 60:
                hour = hour % 12 + 12 * (self._halves.get(_bare(half[1])) == "pm")
                yield (found.start(), half.end()), time(hour, minute)

    def tells(self, text: str, moment: time) -> bool:
        """Whether a text has that time, in a way that its readers cannot take for another."""
        if moment in (own for _, own in self.times(text)) or self._name(moment) in text.lower():
            return True
        hours = {int(f[1]) for f in _CLOCK.finditer(text) if int(f[2] or 0) == moment.minute}
        near = (moment.replace(hour=(moment.hour + step) % 24, minute=1) for step in (-2, 0, 2))
        periods = (self._periods.get(dates.get_period_id(t, locale=self._locale)) for t in near)
        named = any(
            name and name.split()[-1].lower().rstrip("s") in text.lower() for name in periods
        )
        return bool(hours & {moment.hour, moment.hour or 24}) or (
            named and (moment.hour % 12 or 12) in hours
        )

    def written(self, value: Decimal | int, unit: str = "") -> str:
        grouped = value >= 10_000  # a smaller one may be a year
        figure = numbers.format_decimal(value, None, self._locale, False, grouped)
        if unit in _CURRENCIES:
            return f"{figure} {self._money(unit, value)}"
        pattern = "#,##0.######" if grouped else "0.######"
        return units.format_unit(value, unit, "long", pattern, self._locale) if unit else figure

    def written_time(self, moment: time) -> str:
        name = self._periods.get("midnight") if moment == time() else None
        return name or dates.format_time(moment, "short", locale=self._locale)

    def _money(self, code: str, count: Decimal | int) -> str:
        """Without its country: "dollars" are what US dollars and Canadian dollars share."""
        own, other = (
            numbers.get_currency_name(c, count, self._locale) for c in (code, _CURRENCIES[code])
        )
        return " ".join(word for word in re.split(r"[\s-]", own) if word in other) or own

    def _name(self, moment: time) -> str:
        """Of midnight or noon. No text has the name of another time."""
        name = {time(): "midnight", time(12): "noon"}.get(moment, "")
        return str(self._periods.get(name, "\0")).lower()


def _scales(locale: Locale) -> Iterator[tuple[str, int]]:
    """Each word by which the language shortens a number, such as "Milliarden" and "Mrd"."""
    for length, forms in locale.compact_decimal_formats.items():
        for size, pattern in (each for sizes in forms.values() for each in sizes.items()):
            word = pattern.pattern.partition(";")[0].strip("0 \xa0'.").lower()
            zeros = pattern.pattern.count("0")
            if (
                word
                and zeros
                and "0" not in word
                and (length == "long" or len(word) > 2 or not word.isascii())
            ):
                yield word, int(size) // 10 ** (zeros - 1)


@cache
def measures(language: str) -> Measures | None:
    """None for a language that CLDR lacks."""
    with suppress(UnknownLocaleError, ValueError):
        return Measures(Locale.parse(language, sep="-"))
    return None


def _bare(name: str) -> str:
    return re.sub(r"[\s.]", "", name.lower())
