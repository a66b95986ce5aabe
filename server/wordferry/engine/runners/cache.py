"""The key-value cache: fixed buffers on the device, and which sentence has which part of them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from wordferry.base.manifest import CacheShape
from wordferry.engine.backend import MAX_BEAM_SIZE
from wordferry.engine.device import Device
from wordferry.engine.graph import Array, Binding
from wordferry.engine.runners.buckets import power_of_two
from wordferry.engine.step import Arrival, Budget, Demand, Total

LATEST = 1 << 20  # more than any position


def buffer_names(side: str, layers: int) -> list[str]:
    return [f"{side}_{kind}.{layer}" for layer in range(layers) for kind in ("keys", "values")]


class Pool:
    """A key and a value buffer for each layer, seen as [entry, head, slot, head size]."""

    def __init__(
        self,
        side: str,
        budget: Budget,
        shape: CacheShape,
        dtype: np.dtype[Any],
        device: Device,
    ) -> None:
        self.slots = slots = budget.source_slots if side == "source" else budget.target_slots
        self.capacity = slots  # slots in each entry
        self.vector_count = slots * shape.heads
        self._heads, self._pads = shape.heads, device.pads
        self._usual = power_of_two(slots // budget.rows + 1) // 2  # of a full batch
        size = self.vector_count * shape.head_size * dtype.itemsize
        layers = 0 if shape.recurrent and side == "target" else shape.layers
        self.buffers = {name: device.allocate(size) for name in buffer_names(side, layers)}

    @property
    def entries(self) -> int:
        return self.slots // self.capacity

    def capacity_for(self, slots: int) -> int:
        """Attention wants room for the widest beam past any sentence's end."""
        least = -(-(slots + MAX_BEAM_SIZE) // 16) * 16
        if not self._pads:
            return least
        return max(least, min(max(power_of_two(least), self._usual), self.slots // 16 * 16))

    def vectors(self, entries: Array, slots: Array) -> Array:
        """Where these entries' slots lie in the flat view, one index for each slot and head."""
        heads = entries[:, None] * self._heads + np.arange(self._heads)
        indices: Array = (heads * self.capacity + slots[:, None]).ravel()
        return indices

    def move(self, graph: Binding, old: Array, new: Array) -> None:
        """Copies vectors within each buffer, as if all at once."""
        if not np.array_equal(old, new):
            for buffer in self.buffers.values():
                graph.hold({"buffer": buffer})
                graph.run({"old": old, "new": new[:, None]}, stored=self.vector_count)


class Cache:
    """Gives each sentence an entry, which it shares between its beams.

    The buffers never grow. All entries of a pool are equally long, so the cache holds many short
    sentences or a few long ones, and is rearranged in place when a newcomer does not fit.
    """

    def __init__(
        self, shape: CacheShape, dtype: np.dtype[Any], budget: Budget, device: Device, move: Binding
    ) -> None:
        self.source = Pool("source", budget, shape, dtype, device)
        self.target = Pool("target", budget, shape, dtype, device)
        self.demands: dict[int, Demand] = {}  # of the running sentences, by place, as are these:
        self.entry, self.source_used, self.target_used, self.target_slots = np.zeros(
            (4, budget.rows), np.int64
        )
        self.room = 0  # slots past the end of every sentence's demand
        self._move, self._beams = move, 0 if shape.recurrent else MAX_BEAM_SIZE
        # [entry, beam, slot]: 0 where the slot is not one of the beam's own tokens, otherwise
        # LATEST − the token's position. Beams swap these rows; keys and values stay put.
        self.written = self._nothing_written()

    def fits(self, total: Total) -> bool:
        return self._share(total) <= 1

    @property
    def used(self) -> float:
        return self._share(Total.of(self.demands.values()))

    def admit(self, arrivals: Mapping[int, Arrival]) -> None:
        demands = [arrival.demand for arrival in arrivals.values()]
        total = Total.of([*self.demands.values(), *demands])
        source = self.source.capacity_for(total.most_source_slots)
        target = self.target.capacity_for(total.most_target_slots)
        if (
            source > self.source.capacity
            or target > self.target.capacity
            or total.sentences > min(self.source.entries, self.target.entries)
            or (not self.demands and (source, target) != self.capacities)
        ):
            self._rearrange(source, target)
        self.room = min(
            self.source.capacity - total.most_source_slots,
            self.target.capacity - total.most_target_slots,
        )
        free = np.ones(len(self.entry), bool)
        free[self.entry[[*self.demands]]] = False
        places, entries = [*arrivals], np.flatnonzero(free)[: len(arrivals)]
        self.demands.update(zip(places, demands, strict=True))
        self.entry[places], self.target_used[places], self.written[entries] = entries, 0, 0
        self.source_used[places] = [len(arrival.source) for arrival in arrivals.values()]
        self.target_slots[places] = [demand.target_slots for demand in demands]

    @property
    def capacities(self) -> tuple[int, int]:
        return self.source.capacity, self.target.capacity

    def sweep(self, places: Array, beams: Array, parents: Array) -> None:
        """Fills the slots that these rows have abandoned from the end, so attention reads less."""
        starts, entries = np.flatnonzero(beams == 0), self.entry[places]
        live = np.logical_or.reduceat(self.written[entries, parents] > 0, starts)
        self.target_used[places[starts]] = kept = live.sum(axis=1)
        within, entries = np.arange(live.shape[1]) < kept[:, None], entries[starts]
        (owners, holes), (_, movers) = (within & ~live).nonzero(), (live & ~within).nonzero()
        owners = entries[owners]
        self.written[owners, :, holes] = self.written[owners, :, movers]
        self.written[entries] *= within[:, None]
        old, new = (self.target.vectors(owners, slots) for slots in (movers, holes))
        self.target.move(self._move, old, new)

    def _share(self, total: Total) -> float:
        """Of the pool that these sentences would fill further."""
        source, target = self.source, self.target
        return total.sentences * max(
            source.capacity_for(total.most_source_slots) / source.slots,
            target.capacity_for(total.most_target_slots) / target.slots,
        )

    def _rearrange(self, source_capacity: int, target_capacity: int) -> None:
        places, moves = np.array([*self.demands], np.int64), []
        entries = self.entry[places]
        for pool, capacity, used in (
            (self.source, source_capacity, self.source_used[places]),
            (self.target, target_capacity, self.target_used[places]),
        ):
            owners, slots = (np.arange(used.max(initial=0)) < used[:, None]).nonzero()
            before = pool.vectors(entries[owners], slots)
            pool.capacity = capacity
            moves.append((pool, before, pool.vectors(owners, slots)))
        old, self.written = self.written, self._nothing_written()
        width = min(old.shape[2], self.written.shape[2])
        self.written[: len(places), :, :width] = old[entries, :, :width]
        self.entry[places] = range(len(places))
        for pool, before, after in moves:  # last, since the device may have no memory for them
            pool.move(self._move, before, after)

    def _nothing_written(self) -> Array:
        return np.zeros((self.target.entries, self._beams, self.target.capacity), np.int32)
