"""The key-value cache: fixed buffers on the device, and which sentence has which part of them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from wordferry.base.manifest import CacheShape
from wordferry.engine.backend import MAX_BEAM_SIZE
from wordferry.engine.device import Device
from wordferry.engine.graph import Array, Graph
from wordferry.engine.step import Arrival, Budget, Demand, Total

_SWEEP_STEPS = 6
_Slots = tuple[int, Array]  # an entry, and slots in it


def buffer_names(side: str, layers: int) -> list[str]:
    return [f"{side}_{kind}.{layer}" for layer in range(layers) for kind in ("keys", "values")]


def _capacity(need: int) -> int:
    """Slots in an entry. Attention wants room for the widest beam past any sentence's end."""
    return -(-(need + MAX_BEAM_SIZE) // 16) * 16


@dataclass(slots=True)
class Allocation:
    """A running sentence's place in the cache."""

    entry: int
    demand: Demand
    source_used: int
    target_used: int = 0
    position: int = 0  # steps taken


class Pool:
    """A key and a value buffer for each layer, seen as [entry, head, slot, head size]."""

    def __init__(
        self, side: str, slots: int, shape: CacheShape, dtype: np.dtype[Any], device: Device
    ) -> None:
        self.slots = slots
        self.capacity = slots  # slots in each entry
        self._shape = shape
        self._dtype = dtype
        size = slots * shape.heads * shape.head_size * dtype.itemsize
        layers = 0 if shape.recurrent and side == "target" else shape.layers
        self._buffers = {name: device.allocate(size) for name in buffer_names(side, layers)}

    @property
    def entries(self) -> int:
        return self.slots // self.capacity

    def vectors(self, places: Iterable[_Slots]) -> Array:
        """Where these slots lie in the flat view, one index for each slot and head."""
        heads = np.arange(self._shape.heads)
        parts = [
            ((entry * len(heads) + heads) * self.capacity + slots[:, None]).ravel()
            for entry, slots in places
        ]
        return np.concatenate(parts).astype(np.int64) if parts else np.empty(0, np.int64)

    def bind_entries(self, graph: Graph, entries: int) -> None:
        shape = (entries, self._shape.heads, self.capacity, self._shape.head_size)
        graph.bind(self._buffers.items(), self._dtype, shape)

    def bind_flat(self, graph: Graph) -> None:
        graph.bind(self._buffers.items(), self._dtype, self._flat_shape)

    def move(self, graph: Graph, old: Array, new: Array) -> None:
        """Copies vectors within each buffer, as if all at once."""
        if not np.array_equal(old, new):
            for buffer in self._buffers.values():
                graph.bind([("buffer", buffer)], self._dtype, self._flat_shape)
                graph.run({"old": old, "new": new[:, None]}, {})

    @property
    def _flat_shape(self) -> tuple[int, int]:
        return self.slots * self._shape.heads, self._shape.head_size


class Cache:
    """Gives each sentence an entry, which it shares between its beams.

    The buffers never grow. All entries of a pool are equally long, so the cache holds many short
    sentences or a few long ones, and is rearranged in place when a newcomer does not fit.
    """

    def __init__(
        self, shape: CacheShape, dtype: np.dtype[Any], budget: Budget, device: Device, move: Graph
    ) -> None:
        self.source = Pool("source", budget.source_slots, shape, dtype, device)
        self.target = Pool("target", budget.target_slots, shape, dtype, device)
        self.allocations: dict[int, Allocation] = {}
        self._move = move
        # [entry, beam, slot]: 0 where the slot is not one of the beam's own tokens, otherwise 1 +
        # how many steps ago it was written. Beams swap these rows; keys and values stay put.
        self.distances = self._no_distances()

    def fits(self, total: Total) -> bool:
        return self._share(total) <= 1

    @property
    def used(self) -> float:
        return self._share(
            Total.of([allocation.demand for allocation in self.allocations.values()])
        )

    def admit(self, arrivals: Sequence[Arrival]) -> list[Allocation]:
        demands = [allocation.demand for allocation in self.allocations.values()]
        total = Total.of([*demands, *(arrival.demand for arrival in arrivals)])
        source, target = _capacity(total.most_source_slots), _capacity(total.most_target_slots)
        if (
            source > self.source.capacity
            or target > self.target.capacity
            or total.sentences > min(self.source.entries, self.target.entries)
        ):
            self._rearrange(source, target)
        taken = {allocation.entry for allocation in self.allocations.values()}
        free = (entry for entry in range(total.sentences) if entry not in taken)
        for arrival, entry in zip(arrivals, free, strict=False):
            self.allocations[arrival.key] = Allocation(entry, arrival.demand, len(arrival.source))
            self.distances[entry] = 0
        return [self.allocations[arrival.key] for arrival in arrivals]

    def sweep(self, survivors: Iterable[tuple[Allocation, Sequence[int]]]) -> None:
        """Fills the slots of abandoned beams from the end of the entry, so attention reads less.

        Each sentence comes with the beams of its last step that go on. The order of slots affects
        rounding, so when a sentence is swept depends on nothing but its own position.
        """
        old: list[_Slots] = []
        new: list[_Slots] = []
        for allocation, beams in survivors:
            if allocation.position % _SWEEP_STEPS or allocation.target_used == allocation.position:
                continue
            distances = self.distances[allocation.entry, :, : allocation.target_used]
            live = distances[list(beams)].max(axis=0) > 0
            allocation.target_used = kept = int(live.sum())
            holes, movers = np.flatnonzero(~live[:kept]), kept + np.flatnonzero(live[kept:])
            distances[:, holes] = distances[:, movers]
            distances[:, kept:] = 0
            old.append((allocation.entry, movers))
            new.append((allocation.entry, holes))
        if old:
            self.target.move(self._move, self.target.vectors(old), self.target.vectors(new))

    def _share(self, total: Total) -> float:
        """Of the pool that these sentences would fill further."""
        return max(
            total.sentences * _capacity(total.most_source_slots) / self.source.slots,
            total.sentences * _capacity(total.most_target_slots) / self.target.slots,
        )

    def _rearrange(self, source_capacity: int, target_capacity: int) -> None:
        allocations = list(self.allocations.values())
        for pool, capacity, slots in (
            (self.source, source_capacity, [np.arange(t.source_used) for t in allocations]),
            (self.target, target_capacity, [np.arange(t.target_used) for t in allocations]),
        ):
            before = pool.vectors(
                zip((allocation.entry for allocation in allocations), slots, strict=True)
            )
            pool.capacity = capacity
            pool.move(self._move, before, pool.vectors(enumerate(slots)))
        old, self.distances = self.distances, self._no_distances()
        for entry, allocation in enumerate(allocations):
            used = allocation.target_used
            self.distances[entry, :, :used] = old[allocation.entry, :, :used]
            allocation.entry = entry

    def _no_distances(self) -> Array:
        return np.zeros((self.target.entries, MAX_BEAM_SIZE, self.target.capacity), np.int32)
