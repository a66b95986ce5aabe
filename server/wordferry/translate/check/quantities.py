"""Finds the numbers, units and times of day that a translation has changed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

from wordferry.base.results import Span
from wordferry.text.measures import Measures, measures
from wordferry.text.numerals import numerals

_LEAST_CHECKED = 3  # "one" and "two" have many other uses, and become "a" and "both"
_ALWAYS_NAMED = 11  # a smaller one may have an irregular form, or melt into another word
_DIGIT = re.compile(r"\d")
_DIGITS = re.compile(r"\d+")
_ALONE = re.compile(r"[.,;:!?)]?(?:\s|\Z)")

_Numbers = list[tuple[Span, Decimal | int]]


@dataclass(frozen=True, slots=True)
class Quantity:
    span: Span  # in the source
    right: str  # as the final translation should have it


@dataclass(frozen=True, slots=True)
class Quantities:
    source_language: str
    target_language: str
    final_language: str  # which differs from the target in a pivot's first hop

    def changed(self, source: str, target: str, missing: list[str]) -> list[Quantity]:
        """In order. `missing` has the source's figures that the translation lacks."""
        spelled = list(numerals(self.source_language).find(source))
        if not spelled and not _DIGIT.search(source):
            return []
        tags = self.source_language, self.target_language, self.final_language
        read, written, final = map(measures, tags)
        if not (read and written and final):
            return []
        if not (spelled or missing or read.may_measure(source)):
            return []
        times, wrong = list(read.times(source)), list[Quantity]()
        for span, moment in times:
            if not written.tells(target, moment):
                wrong.append(Quantity(span, final.written_time(moment)))
        found: _Numbers = [*spelled, *read.figures(source)]
        clocks = [span for span, _ in times]
        stated = [(span, n) for span, n in found if not any(a <= span[0] < b for a, b in clocks)]
        wrong += self._numbers(source, stated, target, missing, (read, written, final))
        return sorted(wrong, key=lambda quantity: quantity.span)

    def _numbers(
        self,
        source: str,
        stated: _Numbers,
        target: str,
        missing: list[str],
        languages: tuple[Measures, Measures, Measures],
    ) -> Iterator[Quantity]:
        read, written, final = languages
        words, given = numerals(self.target_language), _Numbers()
        for (start, end), value in stated:
            unit, in_words = read.unit_at(source, end), isinstance(value, int)
            absent = source[start:end] in missing
            if not (unit or absent or (in_words and value >= _LEAST_CHECKED)):
                continue
            given = given or [*words.find(target), *written.figures(target)]
            ends = [span[1] for span, own in given if own == value]
            if in_words and not ends and value >= _LEAST_CHECKED:
                strange = {own for _, own in given if own >= _LEAST_CHECKED} - {
                    v for _, v in stated
                }
                named = str(value) in _DIGITS.findall(target) or words.mentions(target, int(value))
                absent = bool(strange) if named or value < _ALWAYS_NAMED else True
            found = [written.unit_at(target, at) for at in ends]
            swapped = unit and found and all(own and not own.is_like(unit) for own in found)
            if unit and (swapped or (absent and _ALONE.match(source, unit.end))):
                yield Quantity((start, unit.end), final.written(value, unit.name))
            elif absent and _ALONE.match(source, end):
                yield Quantity((start, end), final.written(value))
