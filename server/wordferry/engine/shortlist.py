"""A lexical shortlist: the target tokens that a sentence is likely to need."""

import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wordferry.engine.graph import Array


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

    @property
    def vocabulary(self) -> int:
        return len(self.always)

    def of(self, source: Sequence[int]) -> Array:
        """In ascending order. It depends on this sentence alone."""
        chosen, starts = self.always.copy(), self.starts.data
        chosen[np.concatenate([self.tokens[starts[t] : starts[t + 1]] for t in source])] = True
        return np.flatnonzero(chosen)
