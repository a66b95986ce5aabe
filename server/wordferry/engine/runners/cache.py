"""The key-value cache: fixed buffers on the device, and which sentence has which part of them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from wordferry.base.manifest import CacheShape
from wordferry.engine.backend import MAX_BEAM_SIZE
from wordferry.engine.device import Device
from wordferry.engine.graph import Array, Graph
from wordferry.engine.runners.step_io import Columns
from wordferry.engine.step import Arrival, Budget, Demand, Total

_SWEEP_STEPS = 6


def buffer_names(side: str, layers: int) -> list[str]:
    return [f"{side}_{kind}.{layer}" for layer in range(layers) for kind in ("keys", "values")]


def _capacity(need: int) -> int:
    """Slots in an entry. Attention wants room for the widest beam past any sentence's end."""
    return -(-(need + MAX_BEAM_SIZE) // 16) * 16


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

    def vectors(self, entries: Array, slots: Array) -> Array:
        """Where these entries' slots lie in the flat view, one index for each slot and head."""
        heads = entries[:, None] * self._shape.heads + np.arange(self._shape.heads)
        indices: Array = (heads * self.capacity + slots[:, None]).ravel()
        return indices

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
        self.demands: dict[int, Demand] = {}  # of the running sentences, by place, as are these:
        self.entry, self.source_used, self.target_used, self.target_slots = np.zeros(
            (4, budget.rows), np.int64
        )
        self._move = move
        # [entry, beam, slot]: 0 where the slot is not one of the beam's own tokens, otherwise 1 +
        # how many steps ago it was written. Beams swap these rows; keys and values stay put.
        self.distances = self._no_distances()

    def fits(self, total: Total) -> bool:
        return self._share(total) <= 1

    @property
    def used(self) -> float:
        return self._share(Total.of(self.demands.values()))

    def admit(self, arrivals: Mapping[int, Arrival]) -> None:
        total = Total.of([*self.demands.values(), *(each.demand for each in arrivals.values())])
        source, target = _capacity(total.most_source_slots), _capacity(total.most_target_slots)
        if (
            source > self.source.capacity
            or target > self.target.capacity
            or total.sentences > min(self.source.entries, self.target.entries)
        ):
            self._rearrange(source, target)
        taken = set(self.entry[[*self.demands]].tolist())
        free = (entry for entry in range(total.sentences) if entry not in taken)
        for (place, arrival), entry in zip(arrivals.items(), free, strict=False):
            self.demands[place], self.entry[place] = arrival.demand, entry
            self.source_used[place], self.target_used[place] = len(arrival.source), 0
            self.target_slots[place], self.distances[entry] = arrival.demand.target_slots, 0

    def sweep(self, rows: Columns) -> None:
        """Fills the slots of abandoned beams from the end of the entry, so attention reads less.

        The order of slots affects rounding, so when a sentence is swept depends on nothing but its
        own position.
        """
        due = (rows.position % _SWEEP_STEPS == 0) & (self.target_used[rows.place] != rows.position)
        if not due.any():
            return
        starts = np.flatnonzero(rows.beam[due] == 0)
        places, entries = rows.place[due][starts], self.entry[rows.place[due]]
        live = np.logical_or.reduceat(self.distances[entries, rows.parent[due]] > 0, starts)
        self.target_used[places] = kept = live.sum(axis=1)
        within, entries = np.arange(live.shape[1]) < kept[:, None], entries[starts]
        (owners, holes), (_, movers) = (within & ~live).nonzero(), (live & ~within).nonzero()
        owners = entries[owners]
        self.distances[owners, :, holes] = self.distances[owners, :, movers]
        self.distances[entries] *= within[:, None]
        old, new = (self.target.vectors(owners, slots) for slots in (movers, holes))
        self.target.move(self._move, old, new)

    def _share(self, total: Total) -> float:
        """Of the pool that these sentences would fill further."""
        return max(
            total.sentences * _capacity(total.most_source_slots) / self.source.slots,
            total.sentences * _capacity(total.most_target_slots) / self.target.slots,
        )

    def _rearrange(self, source_capacity: int, target_capacity: int) -> None:
        places = np.array([*self.demands], np.int64)
        entries = self.entry[places]
        for pool, capacity, used in (
            (self.source, source_capacity, self.source_used[places]),
            (self.target, target_capacity, self.target_used[places]),
        ):
            owners, slots = (np.arange(used.max(initial=0)) < used[:, None]).nonzero()
            before = pool.vectors(entries[owners], slots)
            pool.capacity = capacity
            pool.move(self._move, before, pool.vectors(owners, slots))
        old, self.distances = self.distances, self._no_distances()
        width = min(old.shape[2], self.distances.shape[2])
        self.distances[: len(places), :, :width] = old[entries, :, :width]
        self.entry[places] = range(len(places))

    def _no_distances(self) -> Array:
        return np.zeros((self.target.entries, MAX_BEAM_SIZE, self.target.capacity), np.int32)
