"""Drives a Transformer's encoder and step graphs. docs/bundle-format.md lists their inputs."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from wordferry.base.bundle import Bundle
from wordferry.base.manifest import Manifest, Variant
from wordferry.engine.device import Device
from wordferry.engine.graph import Array, Graph
from wordferry.engine.runners.cache import Allocation, Cache
from wordferry.engine.runners.grid import MIN_WIDTH, layout, pack
from wordferry.engine.runners.step_io import empty_outputs, read_scores, search_inputs
from wordferry.engine.step import Arrival, Budget, Feed, Scores, Total


class _Runner(ABC):
    """A StepModel.

    Matrix products see packed rows, with no padding. Only attention sees a grid of
    [sentence, query]: `layout` fills the grid from the rows, and `places` reads them back.
    """

    looks_ahead = watches_cheaply = False

    def __init__(
        self, bundle: Bundle[Manifest], variant: Variant, device: Device, budget: Budget
    ) -> None:
        files = bundle.graphs(variant.encoder, variant.step, variant.move)
        self._encoder, self._step, self._move = (Graph(device, file) for file in files)
        assert bundle.manifest.cache
        self._shape = bundle.manifest.cache
        self._longest_source = bundle.manifest.limits.source_tokens
        self._dtype = np.dtype(np.float16 if variant.precision == "fp16" else np.float32)
        self._device = device
        self._budget = budget
        self._allocate()

    def fits(self, total: Total) -> bool:
        return self._cache.fits(total)

    def used(self) -> float:
        return self._cache.used

    def release(self, key: int) -> None:
        self._cache.allocations.pop(key, None)

    def rest(self) -> None:
        if self._device.frees_when_idle:
            self._allocate()

    def admit(self, arrivals: Sequence[Arrival]) -> None:
        allocations = self._cache.admit(arrivals)
        inputs, present = pack([arrival.source for arrival in arrivals])
        columns = np.arange(present.shape[1], dtype=np.int32)
        offsets = columns - columns[:, None] + np.int32(self._longest_source)  # [query, key]
        slots = (
            (allocation.entry, np.arange(allocation.source_used)) for allocation in allocations
        )
        inputs["distances"] = offsets * present[:, None, :]
        inputs["vectors"] = self._cache.source.vectors(slots)[:, None]
        self._encoder.run(inputs, {})

    def step(self, feeds: dict[int, Feed]) -> list[Scores]:
        allocations = [self._cache.allocations[key] for key in feeds]
        batch = list(feeds.values())
        inputs = self._source_inputs(allocations, batch) | search_inputs(batch)
        inputs |= self._target_inputs(feeds, inputs["layout"].shape)
        watched = [
            allocation for allocation, feed in zip(allocations, batch, strict=True) if feed.heads
        ]
        inputs["observed_lanes"] = np.array([allocation.entry for allocation in watched], np.int64)
        outputs = empty_outputs(inputs)
        shape = (len(watched), self._shape.layers, self._shape.heads, int(inputs["source_total"]))
        outputs["attention"] = np.empty(shape, np.float32)
        self._step.run(inputs, outputs)
        for allocation in allocations:
            allocation.position += 1
        heads = (feed.heads for feed in batch if feed.heads)
        return read_scores(batch, outputs, map(_attention, outputs["attention"], heads, watched))

    def _allocate(self) -> None:
        self._cache = Cache(self._shape, self._dtype, self._budget, self._device, self._move)
        self._cache.source.bind_flat(self._encoder)
        self._bound_view: tuple[int, int, int] | None = None

    @abstractmethod
    def _target_inputs(self, feeds: dict[int, Feed], grid: tuple[int, ...]) -> dict[str, Array]:
        """Says what each row has of its hypothesis so far, and where this step's part goes."""

    def _source_inputs(self, allocations: list[Allocation], batch: list[Feed]) -> dict[str, Array]:
        """Says where each row sits in the grid and which of the source's slots it may see."""
        cache = self._cache
        entries = 1 + max(allocation.entry for allocation in allocations)
        view = (entries, cache.source.capacity, cache.target.capacity)
        if view != self._bound_view:
            cache.source.bind_entries(self._step, entries)
            cache.target.bind_entries(self._step, entries)
            self._bound_view = view
        # A free entry has no queries, and claims one slot since an entry may not be empty.
        by_entry = [(0, 1)] * entries
        by_row: list[tuple[int, int, int]] = []
        for t, feed in zip(allocations, batch, strict=True):
            by_entry[t.entry] = (len(feed.tokens), t.source_used)
            by_row += [(t.entry, beam, t.position) for beam in range(len(feed.tokens))]
        widths, used = np.array(by_entry, np.int32).T.copy()
        entry, beam, position = np.array(by_row, np.int64).T.copy()
        width = max(MIN_WIDTH, int(widths.max()))
        total = max(width, int((used + widths).max()))
        if any(feed.heads for feed in batch):
            # The last few slots of a ragged length would be rounded differently from the rest.
            total = min(-(-total // 16) * 16, cache.source.capacity)
        places = entry * width + beam
        return {
            "positions": position,
            "layout": layout(places, entries, width),
            "places": places,
            "widths": widths,
            "source_visible": np.arange(total) < used[:, None],
            "source_last": used + widths - 1,
            "source_total": np.array(total, np.int32),
        }


class AttendingRunner(_Runner):
    """For a decoder with self-attention, whose beams share their sentence's slots."""

    def has_room(self, key: int, rows: int) -> bool:
        allocation = self._cache.allocations[key]
        return allocation.target_used + rows <= allocation.demand.target_slots

    def _target_inputs(self, feeds: dict[int, Feed], grid: tuple[int, ...]) -> dict[str, Array]:
        cache, (entries, width) = self._cache, grid
        survivors = [(cache.allocations[key], feed.parents) for key, feed in feeds.items()]
        cache.sweep(survivors)
        ends = np.ones(entries, np.int32)
        by_row: list[tuple[int, int, int, int]] = []
        for t, parents in survivors:
            by_row += [(t.entry, b, parent, t.target_used + b) for b, parent in enumerate(parents)]
            ends[t.entry] = t.target_used = t.target_used + len(parents)
        entry, beam, parent, slot = np.array(by_row, np.int64).T
        total = max(width, int(ends.max()))
        distances = cache.distances[entry, parent, :total]
        distances += distances > 0
        distances[np.arange(len(slot)), slot] = 1
        cache.distances[entry, beam, :total] = distances
        return {
            "distances": cache.distances[:entries, :width, :total].copy(),
            "target_last": ends - 1,
            "target_total": np.array(total, np.int32),
        }


class RecurrentRunner(_Runner):
    """For an SSRU decoder. A hypothesis has one cell in each layer, which its child reads."""

    def has_room(self, key: int, rows: int) -> bool:
        return rows <= len(self._owned[key])

    def admit(self, arrivals: Sequence[Arrival]) -> None:
        for arrival in arrivals:
            self._owned[arrival.key] = [self._free.pop() for _ in range(arrival.demand.rows)]
        super().admit(arrivals)

    def release(self, key: int) -> None:
        super().release(key)
        self._free += self._owned.pop(key, ())

    def _allocate(self) -> None:
        super()._allocate()
        self._owned: dict[int, list[int]] = {}
        self._free = list(range(self._budget.rows))
        shape, dtype = (self._budget.rows, self._shape.heads * self._shape.head_size), np.dtype("f")
        self._cells = {
            f"cells.{layer}": self._device.allocate(shape[0] * shape[1] * dtype.itemsize)
            for layer in range(self._shape.layers)
        }
        self._step.bind(self._cells.items(), dtype, shape)

    def _target_inputs(self, feeds: dict[int, Feed], grid: tuple[int, ...]) -> dict[str, Array]:
        pairs = [
            (self._owned[key][parent], self._owned[key][beam])
            for key, feed in feeds.items()
            for beam, parent in enumerate(feed.parents)
        ]
        parents, children = np.array(pairs, np.int64).T.copy()
        return {"parents": parents, "children": children[:, None]}


def _attention(observed: Array, wanted: Sequence[tuple[int, int]], allocation: Allocation) -> Array:
    layers, heads = zip(*wanted, strict=True)
    logits = observed[layers, heads, : allocation.source_used]
    weights: Array = np.exp(logits - logits.max(axis=-1, keepdims=True))
    weights /= weights.sum(axis=-1, keepdims=True)
    return weights[None]
