"""Which sentence has which slots of the cache. `kernels/slots.py` does the work of each step."""

from array import array
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from struct import Struct

import numpy as np

from wordferry.engine.kernels.layout import LANES, Field, padded
from wordferry.engine.kernels.library import Library
from wordferry.engine.kernels.records import Holder
from wordferry.engine.kernels.slots import FITS, GROUP, TOO_LONG
from wordferry.engine.rows import Rows
from wordferry.engine.step import Arrival

_HOLDER, _LINE = Struct(f"2q{8 * (Holder.PATHS - 2)}x"), 4 * len(Field)
_MOST_IDLE = 48  # sources


@dataclass(slots=True)
class _Source:
    key: tuple[Hashable, Sequence[int]]
    slots: "array[int]"
    users: int = 0


class Slots:
    """The jobs of one call share an encoded source, which stays a little after the last of them.

    So a check or a retry of a sentence need not encode it again. No other call gains by that.
    """

    def __init__(self, code: Library, slots: int, rows: int, positions: int) -> None:
        self.reserved = 0
        self.paths = np.zeros((2 * rows, positions), np.int32)  # the sources', and the rows'
        self.table = np.zeros(max(rows, positions) * len(Field), np.int32)
        self._capacity, self._positions = slots, positions
        self._extend, self._release = code.routine("extend", 3), code.routine("release", 2)
        self._take, self._give_back = code.routine("take_source", 5), code.routine("give_back", 3)
        self._holders = np.zeros(rows * Holder.CELLS, np.int64)
        free = np.arange(2 * rows - 1, rows - 1, -1, dtype=np.int32)
        groups = padded(slots, GROUP) // GROUP
        taken, users = np.zeros(groups + 2 * LANES, np.int16), np.zeros(groups * GROUP, np.int32)
        self._arrays = (free, self.paths, taken, users, self._holders)
        self._cache = array(
            "q", [positions, groups, rows, *(each.ctypes.data for each in self._arrays)]
        )
        self._address, self._table_address = self._cache.buffer_info()[0], self.table.ctypes.data
        self._lines, self._holder_bytes = self.paths.ravel().data, self._holders.data.cast("B")
        self._running: dict[int, tuple[_Source, int]] = {}  # by place, with what it has reserved
        self._sources: dict[tuple[Hashable, Sequence[int]], _Source] = {}
        self._idle: dict[tuple[Hashable, Sequence[int]], _Source] = {}  # the oldest first
        self._idle_slots = 0

    def admit(self, arrivals: Mapping[int, Arrival]) -> int:
        """Writes the encoder's table, and returns the number of its rows."""
        tokens = sum([len(arrival.source) for arrival in arrivals.values()])
        if tokens * len(Field) > len(self.table):
            self.table = np.zeros(2 * tokens * len(Field), np.int32)
            self._table_address = self.table.ctypes.data
        if not self._running:
            calls = {arrival.call for arrival in arrivals.values()}
            for key in [key for key in self._idle if key[0] not in calls]:
                self._forget(key)
        rows = 0
        for place, arrival in arrivals.items():
            rows += self._admit(place, arrival, self._table_address + rows * _LINE)
        return rows

    def extend(self, rows: Rows) -> int | None:
        """Writes a step's table, or returns the place of a sentence that is out of slots."""
        if (verdict := self._extend(self._address, rows.address, self._table_address)) == TOO_LONG:
            raise ValueError("A hypothesis is longer than the model's limit.")
        return None if verdict == FITS else verdict

    def addresses(self, rows: Rows) -> "array[int]":
        """The arguments of `extend`, for compiled code."""
        return array("q", (self._address, rows.address, self._table_address))

    def release(self, place: int) -> None:
        if held := self._running.pop(place, None):
            source, reserved = held
            self._release(self._address, place)
            self.reserved -= reserved
            source.users -= 1
            if not source.users:
                self._idle[source.key] = source
                self._idle_slots += len(source.slots)

    def _admit(self, place: int, arrival: Arrival, table: int) -> int:
        _, tokens, (_, length, targets), _, _, call = arrival
        if not 0 < length == len(tokens) <= self._positions:
            raise ValueError(f"A source of {len(tokens)} tokens is outside the model's limit.")
        if (room := self._capacity - self.reserved - length - targets) < 0:
            raise ValueError("The cache is full.")
        known = self._sources.get(key := (call, tokens))
        if known and not known.users:
            self._idle_slots -= len(self._idle.pop(key).slots)
        while self._idle_slots > room or len(self._idle) > _MOST_IDLE:
            self._forget(next(iter(self._idle)))
        _HOLDER.pack_into(self._holder_bytes, 8 * Holder.CELLS * place, length, targets)
        line = self._lines[place * self._positions : place * self._positions + length]
        if source := known:
            line[:] = source.slots
        else:
            numbers = array("i", tokens)
            self._take(self._address, place, numbers.buffer_info()[0], length, table)
            source = self._sources[key] = _Source(key, array("i", line.tobytes()))
        source.users += 1
        self._running[place] = (source, length + targets)
        self.reserved += length + targets
        return 0 if known else length

    def _forget(self, key: tuple[Hashable, Sequence[int]]) -> None:
        del self._sources[key]
        address, count = (slots := self._idle.pop(key).slots).buffer_info()
        self._give_back(self._address, address, count)
        self._idle_slots -= len(slots)
