"""Hands out the entries of a recurrent decoder's buffer, one for each hypothesis."""

from collections.abc import Mapping

import numpy as np

from wordferry.engine.backend import MAX_BEAM_SIZE
from wordferry.engine.graph import Array
from wordferry.engine.runners.step_io import Columns
from wordferry.engine.step import Arrival


class States:
    """A step reads each row's parent's entry, and writes the row's own."""

    def __init__(self, rows: int) -> None:
        self.entries = np.full((rows, MAX_BEAM_SIZE), -1, np.int64)  # by place and beam
        self._free = list(range(rows))

    def admit(self, arrivals: Mapping[int, Arrival]) -> None:
        for place, arrival in arrivals.items():
            own = [self._free.pop() for _ in range(arrival.demand.rows)]
            self.entries[place, : len(own)] = own

    def release(self, place: int) -> None:
        self._free += [entry for entry in self.entries[place].tolist() if entry >= 0]
        self.entries[place] = -1

    def lacks_room(self, rows: Columns) -> Array:
        return self.entries[rows.place, rows.beam] < 0

    def inputs(self, rows: Columns) -> dict[str, Array]:
        children = self.entries[rows.place, rows.beam]
        return {"parents": self.entries[rows.place, rows.parent], "children": children[:, None]}
