"""Finds the places where a sentence and a near match differ in only a word or two."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from rapidfuzz.distance import Indel

from wordferry.base.results import Match, Span
from wordferry.text.memory.index import words_in_gist, words_of

_LONGEST = 2  # words
_NEAR, _AROUND = 0.7, 7  # a similarity; equal words, which make a match near at that place
_VERY_NEAR, _FAR_AROUND = 0.8, 10
_STAND_IN = re.compile(r"[B-HJ-Z]|X\d+")


@dataclass(frozen=True, slots=True)
class Difference:
    span: Span  # of the sentence
    own: tuple[str, ...]  # its words there, in lower case
    other: tuple[str, ...]  # what some matches have there
    matches: list[Match] = field(default_factory=list, compare=False)  # the nearest first
    around: int = field(default=0, compare=False)  # equal words next to it, in the first

    @property
    def is_very_near(self) -> bool:
        return self.matches[0].similarity >= _VERY_NEAR or self.around >= _FAR_AROUND

    def applied(self, source: str) -> str:
        """The sentence with the other words."""
        (start, end), space = self.span, " " * (" " in source or source.isascii())
        other = space.join(self.other)
        if source[start : start + 1].isupper() and (start < end or not start):
            other = other[:1].upper() + other[1:]
        parts = source[:start], other, source[end:]
        return " ".join((space * (start == end)).join(parts).split())


def words_in(text: str) -> list[str]:
    """In lower case, and without stand-ins."""
    return [text[start:end].lower() for start, end in word_places(text)]


def word_places(text: str) -> list[Span]:
    return [span for span in words_of(text) if not _STAND_IN.fullmatch(text, *span)]


def differences(source: str, written: str, matches: Sequence[Match]) -> list[Difference]:
    """Those with the most words in common around them come first.

    `written` is the sentence before it had stand-ins, whose words a match may still have.
    """
    spans, words = word_places(source), words_in(source)
    hidden = {*words_in_gist(written)} - {*words}
    least = min(max(len(words) + 1, 3), _AROUND)
    found: dict[Difference, Difference] = {}
    ranks: dict[Difference, tuple[int, float]] = {}
    for match in matches if words else ():
        theirs = [word for word in words_in_gist(match.source) if word not in hidden]
        for own, other, around in _edits(words, theirs):
            if match.similarity >= _NEAR or around >= least:
                start = spans[own.start][0] if own.start < len(spans) else spans[-1][1]
                end = spans[own.stop - 1][1] if words[own] else start
                new = Difference((start, end), (*words[own],), (*theirs[other],), around=around)
                found.setdefault(new, new).matches.append(match)
                ranks[new] = max((around, match.similarity), ranks.get(new, (0, 0)))
    return sorted(found, key=ranks.__getitem__, reverse=True)


def _edits(words: Sequence[str], theirs: Sequence[str]) -> Iterator[tuple[slice, slice, int]]:
    """The short runs that differ, each with the number of equal words next to it and of ends."""
    blocks = Indel.opcodes(["^", *words, "$"], ["^", *theirs, "$"]).as_matching_blocks()[:-1]
    for first, second in pairwise(blocks):
        own = slice(first.a + first.size - 1, second.a - 1)
        other = slice(first.b + first.size - 1, second.b - 1)
        if max(own.stop - own.start, other.stop - other.start) <= _LONGEST:
            yield own, other, first.size + second.size
