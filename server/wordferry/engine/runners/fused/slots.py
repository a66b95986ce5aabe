"""Hands out the cache one slot at a time, and keeps the path of slots that each row may see."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from wordferry.engine.step import Arrival, Demand


@dataclass(slots=True)
class Allocation:
    """A running sentence's part of the cache."""

    demand: Demand
    source_path: int
    source_length: int
    paths: list[int]  # of the rows of its last step
    slots: list[int] = field(default_factory=list)  # of its targets, abandoned ones included
    position: int = 0  # steps taken


class Slots:
    """What was freed last is taken first, so the rest of the memory is never touched."""

    def __init__(self, slots: int, rows: int, positions: int) -> None:
        self.allocations: dict[int, Allocation] = {}
        self.reserved = 0
        self.paths = np.zeros((2 * rows, positions), np.int32)  # a row's, and its source's
        self._lines = [path.data for path in self.paths]  # faster than NumPy for a few numbers
        self._free_slots = array("i", reversed(range(slots)))  # a tenth of a list's size
        self._free_paths = [*reversed(range(len(self.paths)))]

    def admit(self, arrival: Arrival) -> Allocation:
        length = len(arrival.source)
        if not 0 < length <= self.paths.shape[1]:
            raise ValueError(f"A source of {length} tokens is outside the model's limit.")
        allocation = Allocation(
            arrival.demand, self._free_paths.pop(), length, [self._free_paths.pop()]
        )
        self.paths[allocation.source_path, :length] = sorted(self._free_slots[-length:])
        del self._free_slots[-length:]
        self.allocations[arrival.key] = allocation
        self.reserved += arrival.demand.slots
        return allocation

    def release(self, key: int) -> None:
        if allocation := self.allocations.pop(key, None):
            source = self._lines[allocation.source_path][: allocation.source_length]
            self._free_slots.fromlist((source.tolist() + allocation.slots)[::-1])
            self._free_paths += (*allocation.paths, allocation.source_path)
            self.reserved -= allocation.demand.slots

    def make_room(self, key: int, rows: int) -> bool:
        """Takes back the slots of abandoned beams, if the sentence needs them."""
        allocation = self.allocations[key]
        if len(allocation.slots) + rows <= allocation.demand.target_slots:
            return True
        live = set(self.paths[allocation.paths, : allocation.position].ravel().tolist())
        self._free_slots.fromlist([slot for slot in allocation.slots if slot not in live])
        allocation.slots = list(live)
        return len(allocation.slots) + rows <= allocation.demand.target_slots

    def extend(self, allocation: Allocation, parents: Sequence[int]) -> list[int]:
        """The paths of a step's rows: each is its parent's, and a new slot."""
        old, position, lines = allocation.paths, allocation.position, self._lines
        if len(old) > 1 or len(parents) > 1:
            for row, path in enumerate(old):
                if row not in parents:
                    self._free_paths.append(path)
            allocation.paths = new = []
            for parent in parents:
                path = old[parent]
                if path in new:  # a sibling has it
                    path = self._free_paths.pop()
                    lines[path][:position] = lines[old[parent]][:position]
                new.append(path)
        for path in allocation.paths:
            lines[path][position] = slot = self._free_slots.pop()
            allocation.slots.append(slot)
        allocation.position += 1
        return allocation.paths
