"""Drives a Transformer's encoder and step graphs. docs/bundle-format.md lists their inputs."""

from collections.abc import Sequence

import numpy as np

from wordferry.base.bundle import Bundle
from wordferry.base.manifest import Manifest, Variant
from wordferry.engine.device import Device
from wordferry.engine.graph import Array, Graph
from wordferry.engine.runners.cache import Allocation, Cache
from wordferry.engine.runners.grid import MIN_WIDTH, layout, pack
from wordferry.engine.runners.questions import answers, empty_answers, questions
from wordferry.engine.step import Arrival, Budget, Demand, Feed, Scores


class TransformerRunner:
    """A StepModel.

    Matrix products see packed rows, with no padding. Only attention sees a grid of
    [sentence, query]: `layout` fills the grid from the rows, and `places` reads them back.
    """

    looks_ahead = False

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

    def fits(self, demands: Sequence[Demand]) -> bool:
        return self._cache.fits(demands)

    def used(self) -> float:
        return self._cache.used

    def has_room(self, key: int, rows: int) -> bool:
        allocation = self._cache.allocations[key]
        return allocation.target_used + rows <= allocation.demand.target_slots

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
        self._cache.sweep(zip(allocations, (feed.parents for feed in batch), strict=True))
        inputs = self._attention_inputs(allocations, batch) | questions(batch)
        watched = [
            allocation for allocation, feed in zip(allocations, batch, strict=True) if feed.heads
        ]
        inputs["observed_lanes"] = np.array([allocation.entry for allocation in watched], np.int64)
        outputs = empty_answers(inputs)
        shape = (len(watched), self._shape.layers, self._shape.heads, int(inputs["source_total"]))
        outputs["attention"] = np.empty(shape, np.float32)
        self._step.run(inputs, outputs)
        for allocation, feed in zip(allocations, batch, strict=True):
            allocation.position += 1
            allocation.target_used += len(feed.tokens)
        heads = (feed.heads for feed in batch if feed.heads)
        return answers(batch, outputs, map(_attention, outputs["attention"], heads, watched))

    def _allocate(self) -> None:
        self._cache = Cache(self._shape, self._dtype, self._budget, self._device, self._move)
        self._cache.source.bind_flat(self._encoder)
        self._bound_view: tuple[int, int, int] | None = None

    def _attention_inputs(
        self, allocations: list[Allocation], batch: list[Feed]
    ) -> dict[str, Array]:
        """Says where each row sits in the grid and which cache slots it may see."""
        cache = self._cache
        entries = 1 + max(allocation.entry for allocation in allocations)
        view = (entries, cache.source.capacity, cache.target.capacity)
        if view != self._bound_view:
            cache.source.bind_entries(self._step, entries)
            cache.target.bind_entries(self._step, entries)
            self._bound_view = view

        # A free entry has no queries, and claims one slot since an entry may not be empty.
        by_entry = [(0, 1, 1)] * entries
        by_row: list[tuple[int, int, int, int, int]] = []
        for t, feed in zip(allocations, batch, strict=True):
            by_entry[t.entry] = (len(feed.tokens), t.source_used, t.target_used)
            by_row += [
                (t.entry, beam, parent, t.target_used + beam, t.position)
                for beam, parent in enumerate(feed.parents)
            ]
        widths, source_used, target_used = np.array(by_entry, np.int32).T.copy()
        entry, beam, parent, slot, position = np.array(by_row, np.int64).T.copy()
        width = max(MIN_WIDTH, int(widths.max()))
        source_end, target_end = source_used + widths, target_used + widths
        source_total = max(width, int(source_end.max()))
        if any(feed.heads for feed in batch):
            # The last few slots of a ragged length would be rounded differently from the rest.
            source_total = min(-(-source_total // 16) * 16, cache.source.capacity)
        target_total = max(width, int(target_end.max()))

        distances = cache.distances[entry, parent, :target_total]
        distances += distances > 0
        distances[np.arange(len(slot)), slot] = 1
        cache.distances[entry, beam, :target_total] = distances

        places = entry * width + beam
        return {
            "positions": position,
            "layout": layout(places, entries, width),
            "places": places,
            "widths": widths,
            "distances": cache.distances[:entries, :width, :target_total].copy(),
            "target_last": target_end - 1,
            "target_total": np.array(target_total, np.int32),
            "source_visible": np.arange(source_total) < source_used[:, None],
            "source_last": source_end - 1,
            "source_total": np.array(source_total, np.int32),
        }


def _attention(observed: Array, wanted: Sequence[tuple[int, int]], allocation: Allocation) -> Array:
    layers, heads = zip(*wanted, strict=True)
    logits = observed[layers, heads, : allocation.source_used]
    weights: Array = np.exp(logits - logits.max(axis=-1, keepdims=True))
    weights /= weights.sum(axis=-1, keepdims=True)
    return weights
