"""A lexical shortlist: the target tokens that a sentence is likely to need."""

import io
from array import array
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wordferry.engine.graph import Array
from wordferry.engine.kernels.layout import padded
from wordferry.engine.kernels.library import Library


@dataclass(frozen=True, slots=True, eq=False)
class Shortlist:
    starts: Array  # where each source token's part of `tokens` begins, and then the end
    tokens: Array
    always: Array  # a flag for each target token

    @classmethod
    def load(cls, data: bytes) -> "Shortlist":
        with np.load(io.BytesIO(data)) as stored:
            return cls(stored["starts"], stored["tokens"], stored["always"])

    def stored(self) -> bytes:
        np.savez(file := io.BytesIO(), starts=self.starts, tokens=self.tokens, always=self.always)
        return file.getvalue()

    def among(self, source: Sequence[int], target: Sequence[int]) -> list[set[int]]:
        """For each source token, the target's that are listed for it and not for every source."""
        starts, tokens, always = self.starts.data, self.tokens.data, self.always.data
        rare = {token for token in target if not always[token]}
        return [rare.intersection(tokens[starts[each] : starts[each + 1]]) for each in source]


class Lister:
    """Writes out a source's list. That depends on the sentence alone."""

    def __init__(self, code: Library, shortlist: Shortlist) -> None:
        self.vocabulary = len(shortlist.always)
        starts, tokens = (each.astype(np.int32) for each in (shortlist.starts, shortlist.tokens))
        ordered = np.all(np.diff(starts, prepend=0, append=len(tokens)) >= 0)
        if not (ordered and np.all((tokens >= 0) & (tokens < self.vocabulary))):
            raise ValueError("its shortlist is out of order, or outside the vocabulary")
        self._sources, self._list = len(starts) - 1, code.routine("list_tokens", 4)
        always = np.zeros(padded(self.vocabulary), np.bool_)
        always[: self.vocabulary] = shortlist.always
        self._arrays = (starts, tokens, always, always.copy())
        self._parts = array("q", [*(each.ctypes.data for each in self._arrays), len(always)])

    def write(self, source: Sequence[int], line: int) -> None:
        """To the address of a line of the graph's `shortlists`."""
        if source and not 0 <= min(source) <= max(source) < self._sources:
            raise ValueError("A source token is outside the shortlist.")
        numbers = array("i", source)
        self._list(self._parts.buffer_info()[0], *numbers.buffer_info(), line)
