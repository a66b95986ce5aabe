"""Hands out the cache one slot at a time, and keeps the path of slots that each row may see."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from heapq import heappop, heappush

import numpy as np

from wordferry.engine.step import Arrival, Demand


@dataclass(slots=True)
class Tenant:
    """A running sentence's part of the cache."""

    demand: Demand
    source_path: int
    source_length: int
    paths: list[int]  # of the rows of its last step
    slots: list[int] = field(default_factory=list)  # of its targets, abandoned ones included
    position: int = 0  # steps taken


class _Numbers:
    """Gives the lowest free one, so that the memory at higher ones is never touched."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._fresh = 0
        self._returned: list[int] = []

    def take(self) -> int:
        if self._returned:
            return heappop(self._returned)
        if self._fresh == self._count:
            raise OverflowError("More was asked of the cache than was reserved.")
        self._fresh += 1
        return self._fresh - 1

    def give_back(self, numbers: Sequence[int]) -> None:
        for number in numbers:
            heappush(self._returned, number)


class Slots:
    def __init__(self, slots: int, rows: int, positions: int) -> None:
        self.tenants: dict[int, Tenant] = {}
        self.reserved = 0
        self.paths = np.zeros((2 * rows, positions), np.int32)  # a row's, and its source's
        self._slots, self._paths = _Numbers(slots), _Numbers(len(self.paths))

    def admit(self, arrival: Arrival) -> Tenant:
        length = len(arrival.source)
        if not 0 < length <= self.paths.shape[1]:
            raise ValueError(f"A source of {length} tokens is outside the model's limit.")
        tenant = Tenant(arrival.demand, self._paths.take(), length, [self._paths.take()])
        self.paths[tenant.source_path, :length] = [self._slots.take() for _ in range(length)]
        self.tenants[arrival.key] = tenant
        self.reserved += arrival.demand.slots
        return tenant

    def release(self, key: int) -> None:
        if tenant := self.tenants.pop(key, None):
            source = self.paths[tenant.source_path, : tenant.source_length].tolist()
            self._slots.give_back(source + tenant.slots)
            self._paths.give_back([tenant.source_path, *tenant.paths])
            self.reserved -= tenant.demand.slots

    def make_room(self, tenant: Tenant, rows: int) -> bool:
        """Takes back the slots of abandoned beams, if the sentence needs them."""
        if len(tenant.slots) + rows > tenant.demand.target_slots:
            live = set(self.paths[tenant.paths, : tenant.position].ravel().tolist())
            self._slots.give_back([slot for slot in tenant.slots if slot not in live])
            tenant.slots = list(live)
        return len(tenant.slots) + rows <= tenant.demand.target_slots

    def extend(self, tenant: Tenant, parents: Sequence[int]) -> list[int]:
        """The paths of a step's rows: each is its parent's, and a new slot."""
        old, position = tenant.paths, tenant.position
        if len(old) > 1 or len(parents) > 1:
            self._paths.give_back([path for row, path in enumerate(old) if row not in parents])
            tenant.paths = []
            for parent in parents:
                path = old[parent]
                if path in tenant.paths:  # a sibling has it
                    path = self._paths.take()
                    self.paths[path, :position] = self.paths[old[parent], :position]
                tenant.paths.append(path)
        for path in tenant.paths:
            tenant.slots.append(slot := self._slots.take())
            self.paths[path, position] = slot
        tenant.position += 1
        return tenant.paths
