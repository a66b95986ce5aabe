"""Reads gold links, and scores alignments against them as Och and Ney defined it."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from wordferry.base.errors import InputError, quoted
from wordferry.text.reading import read_lines

_LINK = re.compile(r"(\d{1,9})([-sSpP?])(\d{1,9})")
_ROW = re.compile(r"\s*(\d{1,18})\s+(\d{1,9})\s+(\d{1,9})(?:\s+([SP]))?(?:\s+[\d.]+)?\s*")


@dataclass(frozen=True, slots=True)
class Predicted:
    number: int | None  # the one that the input gives the pair, if any
    source_words: int
    target_words: int
    links: Collection[tuple[int, int]]


@dataclass(frozen=True, slots=True)
class Scores:
    pairs: int
    base: int
    precision: float
    recall: float
    error_rate: float
    skipped: list[str]  # what was wrong with each gold link that was left out


@dataclass(frozen=True, slots=True)
class _Link:
    line: int
    source: int
    target: int
    sure: bool


class Gold:
    """A line of `0-0 1p2` for each pair, or a line of `pair source target [S|P]` for each link.

    The second is the format of the 2003 and 2005 shared tasks. It counts from 1, and 0 is NULL.
    """

    def __init__(self, path: str, encoding: str | None, start: int = 1) -> None:
        """`start` is the line of the input that has the first gold pair."""
        self._path = path
        self._start = start
        self._links: defaultdict[int, list[_Link]] = defaultdict(list)
        try:
            lines = list(read_lines(path))
        except InputError:  # --encoding is mainly for the text; links are ASCII
            lines = list(read_lines(path, encoding))
        self._by_rows = bool(_ROW.fullmatch(next((line for line in lines if line.strip()), "")))
        self._lines = len(lines)
        for number, line in enumerate(lines, 1):
            if line.strip():
                (self._read_row if self._by_rows else self._read_links)(number, line)
        if not self._links:
            raise InputError(f"{path} has no gold links.")

    def check_length(self, pairs: int, blank_at_end: int) -> None:
        """Blank lines at the end of either file need no partner."""
        covered = max(0, pairs - self._start + 1)
        if not self._by_rows and (
            max(self._links) > covered or self._lines < covered - blank_at_end
        ):
            onward = f" from line {self._start} on" if self._start > 1 else ""
            raise InputError(
                f"{self._path} has {self._lines:,} lines and the input has {covered:,}{onward}; "
                "gold links need one line for each pair. If they are for the end of the input, "
                "give --gold-start."
            )

    def score(self, predicted: Sequence[Predicted], base: int | None) -> Scores:
        """Takes the pairs from `start` on. An unknown base is the one that more links fit.

        If both fit, no index is 0, so it is 1. Of the second format, only named pairs are scored.
        """
        numbers = range(1, len(predicted) + 1)
        pairs = {
            pair.number if self._by_rows and pair.number is not None else number: pair
            for number, pair in zip(numbers, predicted, strict=True)
        }
        if self._by_rows:
            base = 1 if base is None else base
            pairs = {number: pair for number, pair in pairs.items() if number in self._links}
        bases = (1, 0) if base is None else (base,)
        return min((self._score(pairs, b) for b in bases), key=lambda scores: len(scores.skipped))

    def _score(self, pairs: dict[int, Predicted], base: int) -> Scores:
        found = sure_links = sure_found = possible_found = 0
        skipped = [
            f"line {link.line} of {self._path}: the input has no pair {number}"
            for number, links in self._links.items()
            if number not in pairs
            for link in links
        ]
        for number, pair in pairs.items():
            sure, possible = set(), set()
            for link in self._links.get(number, ()):
                i, j = link.source - base, link.target - base
                if 0 <= i < pair.source_words and 0 <= j < pair.target_words:
                    possible.add((i, j))
                    if link.sure:
                        sure.add((i, j))
                elif not (self._by_rows and -1 in (i, j)):
                    skipped.append(
                        f"line {link.line} of {self._path}: the link {link.source}-{link.target} "
                        f"is out of range for {pair.source_words} and {pair.target_words} words"
                    )
            found += len(pair.links)
            sure_links += len(sure)
            sure_found += len(sure.intersection(pair.links))
            possible_found += len(possible.intersection(pair.links))
        precision, recall = possible_found / max(found, 1), sure_found / max(sure_links, 1)
        error_rate = 1 - (sure_found + possible_found) / max(found + sure_links, 1)
        return Scores(len(pairs), base, precision, recall, error_rate, skipped)

    def _read_links(self, number: int, line: str) -> None:
        for text in line.split():
            if not (link := _LINK.fullmatch(text)):
                raise InputError(
                    f"There is {quoted(text)} in line {number} of {self._path}, which is not a "
                    "link such as 0-1, or 0p1 for a possible one."
                )
            self._links[number].append(_Link(number, int(link[1]), int(link[3]), link[2] in "-sS"))

    def _read_row(self, number: int, line: str) -> None:
        if not (row := _ROW.fullmatch(line)):
            raise InputError(
                f"There is {quoted(line)} in line {number} of {self._path}, which is not a pair's "
                "number and two words' numbers, as its first line is."
            )
        self._links[int(row[1])].append(_Link(number, int(row[2]), int(row[3]), row[4] != "P"))
