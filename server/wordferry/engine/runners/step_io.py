"""The inputs and outputs that every family's portable step graph has, from and into the rows."""

from typing import NamedTuple

import numpy as np

from wordferry.engine.graph import Array, Sizes
from wordferry.engine.kernels.records import Line, Step
from wordferry.engine.rows import Rows
from wordferry.engine.runners.buckets import candidate_bucket, list_bucket, row_bucket


class Columns(NamedTuple):
    """Those of `Line`, each with a number for every row, and then the row's own number."""

    place: Array
    beam: Array
    parent: Array
    token: Array
    position: Array
    candidates: Array
    observed: Array
    row: Array


class StepIo:
    """At each step, `read`, then `write` a frame's inputs, and `answer` from its outputs.

    With padding, the last row is repeated. Its copies compute and store what it does.
    """

    def __init__(self, rows: Rows, most: int, pads: bool) -> None:
        self._rows, self._most, self._pads = rows, most, pads
        self._lines = rows.memory[Step.LINES].reshape(most, len(Line))
        self._banned = rows.memory[Step.BANNED].reshape(-1, 2)
        self._probed = rows.memory[Step.PROBED].reshape(-1, 2)
        self._answers = [rows.memory[name] for name in (Step.BEST_TOKENS, Step.BEST_SCORES)]
        self.numbers = np.arange(most)
        self.count = 0  # of the rows, without the copies
        self.watched = self._none = self.numbers[:0]  # the rows whose attention is wanted

    def read(self) -> tuple[Columns, Sizes]:
        count, best, bans, probes, observed, _ = self._sizes = self._rows.sizes()
        self.count, penalties = count, 0
        if bans:
            banned = self._banned[:bans, 0]  # in the order of the rows
            self._ranks = np.arange(bans) - banned.searchsorted(banned)
            penalties = 1 + largest(self._ranks)
        if self._pads:
            count, best = row_bucket(count, self._most), candidate_bucket(best)
            penalties, probes = list_bucket(penalties), probes and max(list_bucket(probes), count)
            observed = observed and row_bucket(observed, self._most)
        own = np.minimum(self.numbers[:count], self.count - 1)
        columns = Columns(*self._lines.take(own, 0).T.astype(np.int64, order="C"), own)  # type: ignore[call-arg]
        self.watched = self._none
        if observed:
            found = np.flatnonzero(columns.observed[: self.count] >= 0)
            self.watched = found.take(self.numbers[:observed], mode="clip")
        sizes = {"rows": count, "best": best, "penalties": penalties, "probed": probes}
        return columns, sizes | {"observed": observed}

    def write(self, columns: Columns, arrays: dict[str, Array]) -> None:
        _, _, bans, probes, observed, _ = self._sizes
        arrays["tokens"][:] = columns.token
        if bans:
            penalized, penalties = arrays["penalized"], arrays["penalties"]
            penalized.fill(0)
            penalties.fill(0)
            cells = (self._banned[:bans, 0], self._ranks)
            penalized[cells], penalties[cells] = self._banned[:bans, 1], -np.inf
        if probes:
            arrays["probes"][:probes], arrays["probes"][probes:] = self._probed[:probes], 0
        if observed:
            arrays["observed_rows"][:] = self.watched

    def answer(self, arrays: dict[str, Array]) -> None:
        count, best, _, probes, _, _ = self._sizes
        for memory, name in zip(self._answers, ("best_tokens", "best_scores"), strict=True):
            memory[: count * best].reshape(count, best)[:] = arrays[name][:count, :best]
        if probes:
            self._rows.memory[Step.PROBE_SCORES][:probes] = arrays["probe_scores"][:probes]

    def attention(self) -> Array:
        """Where that of the watched rows goes: [row, layer, head, source token]."""
        return self._rows.arrays()[Step.ATTENTION]


def largest(numbers: Array) -> int:
    """Several times as fast as `max` on a few."""
    return int(numbers[numbers.argmax()])
