"""What the searches and a model say to each other at one step, as arrays for the whole batch."""

import math
from collections.abc import Mapping
from struct import Struct
from typing import Protocol

import numpy as np

from wordferry.base.manifest import Decoding
from wordferry.engine.backend import MAX_BEAM_SIZE
from wordferry.engine.graph import Array
from wordferry.engine.kernels.records import NO_ROWS, Line, Step
from wordferry.engine.step import MOST_PROBES, Arrival, Total

_SIZES = Struct(f"{Step.LINES}q")
_NO_ROWS = _SIZES.pack(*NO_ROWS)


class Rows:
    """The arrays stay where they are, and each step uses their beginnings. See `Step` and `Line`.

    Scores are natural logarithms, and a row's best come first.
    """

    def __init__(
        self, most: int, decoding: Decoding, layers: int, heads: int, features: int = 0
    ) -> None:
        """`features` is the size of a row's state, if the model tells those."""
        self.layers, self.heads, self.features = layers, heads, features
        bans = 1 + len(decoding.suppressed) + len(decoding.suppressed_first)
        self.cells = np.zeros(len(Step), np.int64)
        self.address: int = self.cells.ctypes.data
        self.memory: dict[Step, Array] = {}
        self._bytes = self.cells.data.cast("B")
        for name, dtype, width in (
            (Step.LINES, np.int32, len(Line)),
            (Step.BANNED, np.int32, 2 * bans),
            (Step.PROBED, np.int32, 2 * MOST_PROBES),
            (Step.BEST_TOKENS, np.int32, 2 * MAX_BEAM_SIZE),
            (Step.BEST_SCORES, np.float32, 2 * MAX_BEAM_SIZE),
            (Step.PROBE_SCORES, np.float32, MOST_PROBES),
            (Step.STATES, np.float32, features),
        ):
            self._keep(name, np.zeros(most * width, dtype))
        self.rest()
        self.look_ahead(1)

    def look_ahead(self, positions: int) -> None:
        """A step may have so many of a hypothesis whose tokens are known, if rows are to spare."""
        self.cells[Step.WIDEST] = positions

    def clear(self) -> None:
        self._bytes[: len(_NO_ROWS)] = _NO_ROWS

    def rest(self) -> None:
        self._keep(Step.ATTENTION, np.zeros(1, np.float32))

    def sizes(self) -> tuple[int, ...]:
        return _SIZES.unpack_from(self._bytes)

    def shapes(self) -> dict[Step, tuple[int, ...]]:
        """Of the arrays at this step. It makes room for the attention."""
        rows, best, bans, probes, observed, longest = self.sizes()
        attention = (observed, self.layers, self.heads, longest)
        if (size := math.prod(attention)) > len(self.memory[Step.ATTENTION]):
            self._keep(Step.ATTENTION, np.zeros(2 * size, np.float32))
        return {
            Step.LINES: (rows, len(Line)),
            Step.BANNED: (bans, 2),
            Step.PROBED: (probes, 2),
            Step.BEST_TOKENS: (rows, best),
            Step.BEST_SCORES: (rows, best),
            Step.PROBE_SCORES: (probes,),
            Step.ATTENTION: attention,
            Step.STATES: (rows, self.features),
        }

    def arrays(self) -> dict[Step, Array]:
        shapes = self.shapes().items()
        return {name: self.memory[name][: math.prod(own)].reshape(own) for name, own in shapes}

    def _keep(self, name: Step, array: Array) -> None:
        self.memory[name], self.cells[name] = array, array.ctypes.data


class StepModel(Protocol):
    """A model that holds the state of the running sentences and advances them together.

    A sentence is known by its place, which is a number below the budget's rows.
    """

    rows: Rows
    repeatable: bool  # whether a sentence's result is the same in any batch
    watches_cheaply: bool  # whether a row's attention costs next to nothing
    # Two addresses, if it has compiled code for a step with the last one's sizes: that of a
    # function which returns whether it has taken the step, and that of its argument.
    compiled_step: tuple[int, int] | None

    def fits(self, total: Total) -> bool:
        """Whether the cache can hold so much at once."""

    def used(self) -> float:
        """The share of the cache that the running sentences have reserved."""

    def admit(self, arrivals: Mapping[int, Arrival]) -> None:
        """Encodes new sentences, given by place, which must fit beside the running ones."""

    def step(self) -> int | None:
        """Answers the rows, which have every running sentence.

        If one of them would outgrow its demand, it only returns that one's place.
        """

    def release(self, place: int) -> None:
        """Forgets a sentence, if it is known."""

    def rest(self) -> None:
        """Gives back memory while no sentence runs."""
