"""Hands out the entries of a recurrent decoder's buffer, two for each hypothesis."""

from collections.abc import Mapping

import numpy as np

from wordferry.engine.backend import MAX_BEAM_SIZE
from wordferry.engine.graph import Array
from wordferry.engine.runners.step_io import Columns
from wordferry.engine.step import Arrival


class States:
    """A step reads each row's parent's entry, and writes the row's own.

    It reads one half of the buffer and writes the other, so that it can be taken twice.
    """

    def __init__(self, rows: int) -> None:
        self.zero, self.unread, self.count = 2 * rows, 2 * rows + 1, 2 * rows + 2  # entries
        self._entries = np.full((rows, MAX_BEAM_SIZE), -1, np.int64)  # by place and beam
        self._free = list(range(rows))
        self._read, self._written = 0, rows  # where the halves start

    def admit(self, arrivals: Mapping[int, Arrival]) -> None:
        for place, arrival in arrivals.items():
            own = [self._free.pop() for _ in range(arrival.demand.rows)]
            self._entries[place, : len(own)] = own

    def first(self, place: int) -> int:
        """The entry that a new sentence's first step reads."""
        return int(self._entries[place, 0]) + self._read

    def release(self, place: int) -> None:
        self._free += [entry for entry in self._entries[place].tolist() if entry >= 0]
        self._entries[place] = -1

    def lacks_room(self, rows: Columns) -> Array:
        return self._entries[rows.place, rows.beam] < 0

    def write(self, rows: Columns, arrays: dict[str, Array]) -> None:
        """Once for each step."""
        np.add(self._entries[rows.place, rows.parent], self._read, out=arrays["parents"])
        np.add(self._entries[rows.place, rows.beam], self._written, out=arrays["children"][:, 0])
        self._read, self._written = self._written, self._read
