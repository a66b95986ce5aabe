"""The inputs and outputs that every family's portable step graph has, from and into the rows."""

from typing import NamedTuple

import numpy as np

from wordferry.engine.graph import Array
from wordferry.engine.kernels.records import Step
from wordferry.engine.rows import Rows


class Columns(NamedTuple):
    """Those of `Line`, each with a number for every row."""

    place: Array
    beam: Array
    parent: Array
    token: Array
    position: Array
    candidates: Array
    observed: Array


class StepArrays:
    def __init__(self, rows: Rows) -> None:
        self._arrays = arrays = rows.arrays()
        self.columns = Columns(*arrays[Step.LINES].T.astype(np.int64, order="C"))
        self.attention = arrays[Step.ATTENTION]
        self.outputs = {
            "best_tokens": np.empty(arrays[Step.BEST_TOKENS].shape, np.int64),
            "best_scores": arrays[Step.BEST_SCORES],
            "probe_scores": arrays[Step.PROBE_SCORES],
        }

    def inputs(self) -> dict[str, Array]:
        count, best = self.outputs["best_tokens"].shape
        rows, tokens = self._arrays[Step.BANNED].T  # in the order of the rows
        ranks = np.arange(len(rows)) - rows.searchsorted(rows)
        shape = (count, int(ranks.max(initial=-1)) + 1)
        penalized, penalties = np.zeros(shape, np.int64), np.zeros(shape, np.float32)
        penalized[rows, ranks], penalties[rows, ranks] = tokens, -np.inf
        return {
            "tokens": self.columns.token,
            "candidates": np.zeros(best, np.int64),
            "penalized": penalized,
            "penalties": penalties,
            "probes": self._arrays[Step.PROBED].astype(np.int64),
            "observed_rows": np.flatnonzero(self.columns.observed >= 0),
        }

    def answer(self) -> None:
        """Once the graph has run."""
        self._arrays[Step.BEST_TOKENS][:] = self.outputs["best_tokens"]
