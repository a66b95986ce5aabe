"""Finds the numbers, units and times of day that a translation has changed."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal

import regex

from wordferry.base.boundaries import occurrences
from wordferry.base.results import Span
from wordferry.text.measures import Measures, measures
from wordferry.text.numerals import numerals

_LEAST_CHECKED = 3  # "one" and "two" have many other uses, and become "a" and "both"
_ALWAYS_NAMED = 11  # a smaller one may have an irregular form, or melt into another word
_DIGIT = re.compile(r"\d")
_DIGITS = re.compile(r"\d+")
_SEPARATED = re.compile(r"\d[.,]\d")
_AMOUNT = regex.compile(r"(?<=\p{Sc} ?)|\d{1,3}(?:[.,]\d{3})++(?:[.,]\d\d?)?(?![.,]?\d)")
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

    def with_separators(self, source: str, target: str, settled: Sequence[Span]) -> str:
        """A figure that was copied gets the target's separators, if it is surely an amount.

        3.5 may be a version and 10.30 a time, so those need a unit. The text keeps its length.
        """
        if not _SEPARATED.search(target):
            return target
        read, written = map(measures, (self.source_language, self.target_language))
        if not (read and written) or read.separators == written.separators:
            return target
        table = str.maketrans(read.separators[:2], written.separators[:2])
        kept = {value for _, value in written.figures(target)}
        for (start, end), value in read.figures(source):
            figure = source[start:end]
            if value in kept or not _SEPARATED.search(figure) or _is_foreign(figure, read):
                continue
            measured = read.unit_at(source, end) or read.scaled(source, end)[0] > 1
            if measured or _AMOUNT.match(source, start) or source[end : end + 1] == "%":
                for at in occurrences(target, figure):
                    if not any(a <= at < b for a, b in settled):
                        target = target[:at] + figure.translate(table) + target[at + len(figure) :]
        return target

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
        if scaled := [each for each in stated if read.scaled(source, each[0][1])[0] > 1]:
            wrong += _scaled(source, scaled, target, (read, written, final))
            stated = [each for each in stated if each not in scaled]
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


def _scaled(
    source: str, stated: _Numbers, target: str, languages: tuple[Measures, Measures, Measures]
) -> Iterator[Quantity]:
    """Those such as "3 billion" whose figure has come back with another scale."""
    read, written, final = languages
    figures = [(v, written.scaled(target, b)[0]) for (_, b), v in written.figures(target)]
    for (start, end), value in stated:
        factor, end = read.scaled(source, end)
        same = any(own * scale == value * factor for own, scale in figures)
        if not same and any(own == value and scale > 1 for own, scale in figures):
            yield Quantity((start, end), final.written_scale(Decimal(value * factor)))


def _is_foreign(figure: str, read: Measures) -> bool:
    """Nobody writes three zeros as decimals, so such a writer follows another convention."""
    return figure.endswith(read.separators[-1] + "000")
