"""Drives a Transformer's encoder and step graphs. docs/bundle-format.md lists their inputs."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

import numpy as np

from wordferry.base.bundle import Bundle
from wordferry.base.manifest import Manifest, Variant
from wordferry.engine.device import Device
from wordferry.engine.graph import Array, Graph
from wordferry.engine.rows import Rows
from wordferry.engine.runners.cache import Cache
from wordferry.engine.runners.grid import MIN_WIDTH, layout, pack
from wordferry.engine.runners.states import States
from wordferry.engine.runners.step_io import Columns, StepArrays
from wordferry.engine.step import Arrival, Budget, Total


class _Runner(ABC):
    """A StepModel.

    Matrix products see packed rows, with no padding. Only attention sees a grid of
    [sentence, query]: `layout` fills the grid from the rows, and `places` reads them back.
    """

    looks_ahead = watches_cheaply = False
    compiled_step: tuple[int, int] | None = None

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
        self.rows = Rows(
            budget.rows, bundle.manifest.decoding, self._shape.layers, self._shape.heads
        )
        self._allocate()

    def fits(self, total: Total) -> bool:
        return self._cache.fits(total)

    def used(self) -> float:
        return self._cache.used

    def release(self, place: int) -> None:
        self._cache.demands.pop(place, None)

    def rest(self) -> None:
        self.rows.rest()
        if self._device.frees_when_idle:
            self._allocate()

    def admit(self, arrivals: Mapping[int, Arrival]) -> None:
        (cache := self._cache).admit(arrivals)
        inputs, present = pack([arrival.source for arrival in arrivals.values()])
        columns = np.arange(present.shape[1], dtype=np.int32)
        offsets = columns - columns[:, None] + np.int32(self._longest_source)  # [query, key]
        sentences, slots = present.nonzero()
        inputs["distances"] = offsets * present[:, None, :]
        inputs["vectors"] = cache.source.vectors(cache.entry[[*arrivals]][sentences], slots)[
            :, None
        ]
        self._encoder.run(inputs, {})

    def step(self) -> int | None:
        arrays, cache = StepArrays(self.rows), self._cache
        rows = arrays.columns
        if len(crowded := rows.place[self._lacks_room(rows)]):
            return int(crowded[0])
        inputs = self._source_inputs(rows) | arrays.inputs()
        inputs |= self._target_inputs(rows, inputs["layout"].shape)
        watched = rows.place[inputs["observed_rows"]]
        inputs["observed_lanes"] = cache.entry[watched]
        logits = np.empty((*arrays.attention.shape[:3], int(inputs["source_total"])), np.float32)
        self._step.run(inputs, arrays.outputs | {"attention": logits})
        arrays.answer()
        if len(watched):
            _softmax(logits, cache.source_used[watched], arrays.attention)
        return None

    def _allocate(self) -> None:
        self._cache = Cache(self._shape, self._dtype, self._budget, self._device, self._move)
        self._cache.source.bind_flat(self._encoder)
        self._bound_view: tuple[int, int, int] | None = None

    @abstractmethod
    def _lacks_room(self, rows: Columns) -> Array:
        """Whether each row is past its sentence's demand."""

    @abstractmethod
    def _target_inputs(self, rows: Columns, grid: tuple[int, ...]) -> dict[str, Array]:
        """Says what each row has of its hypothesis so far, and where this step's part goes."""

    def _source_inputs(self, rows: Columns) -> dict[str, Array]:
        """Says where each row sits in the grid and which of the source's slots it may see."""
        cache = self._cache
        entry = cache.entry[rows.place]
        entries = 1 + int(entry.max())
        view = (entries, cache.source.capacity, cache.target.capacity)
        if view != self._bound_view:
            cache.source.bind_entries(self._step, entries)
            cache.target.bind_entries(self._step, entries)
            self._bound_view = view
        # A free entry has no queries, and claims one slot since an entry may not be empty.
        widths, used = np.bincount(entry).astype(np.int32), np.ones(entries, np.int32)
        used[entry] = cache.source_used[rows.place]
        width = max(MIN_WIDTH, int(widths.max()))
        total = max(width, int((used + widths).max()))
        if rows.observed.max() >= 0:
            # The last few slots of a ragged length would be rounded differently from the rest.
            total = min(-(-total // 16) * 16, cache.source.capacity)
        places = entry * width + rows.beam
        return {
            "positions": rows.position,
            "layout": layout(places, entries, width),
            "places": places,
            "widths": widths,
            "source_visible": np.arange(total) < used[:, None],
            "source_last": used + widths - 1,
            "source_total": np.array(total, np.int32),
        }


class AttendingRunner(_Runner):
    """For a decoder with self-attention, whose beams share their sentence's slots."""

    def _lacks_room(self, rows: Columns) -> Array:
        cache = self._cache
        return cache.target_used[rows.place] + rows.beam >= cache.target_slots[rows.place]

    def _target_inputs(self, rows: Columns, grid: tuple[int, ...]) -> dict[str, Array]:
        cache, (entries, width), beam = self._cache, grid, rows.beam
        cache.sweep(rows)
        entry, slot = cache.entry[rows.place], cache.target_used[rows.place] + beam
        np.add.at(cache.target_used, rows.place, 1)
        ends = np.ones(entries, np.int32)
        ends[entry] = cache.target_used[rows.place]
        total = max(width, int(ends.max()))
        distances = cache.distances[entry, rows.parent, :total]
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

    def admit(self, arrivals: Mapping[int, Arrival]) -> None:
        self._states.admit(arrivals)
        super().admit(arrivals)

    def release(self, place: int) -> None:
        super().release(place)
        self._states.release(place)

    def _lacks_room(self, rows: Columns) -> Array:
        return self._states.lacks_room(rows)

    def _allocate(self) -> None:
        super()._allocate()
        self._states = States(self._budget.rows)
        shape, dtype = (self._budget.rows, self._shape.heads * self._shape.head_size), np.dtype("f")
        self._cells = {
            f"cells.{layer}": self._device.allocate(shape[0] * shape[1] * dtype.itemsize)
            for layer in range(self._shape.layers)
        }
        self._step.bind(self._cells.items(), dtype, shape)

    def _target_inputs(self, rows: Columns, grid: tuple[int, ...]) -> dict[str, Array]:
        return self._states.inputs(rows)


def _softmax(logits: Array, lengths: Array, result: Array) -> None:
    """[row, layer, head, slot]. The sum goes in order, so that no padding changes it."""
    visible = np.arange(result.shape[-1]) < lengths[:, None, None, None]
    logits = np.where(visible, logits[..., : result.shape[-1]], -np.inf)
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
    np.divide(weights, weights.cumsum(axis=-1)[..., -1:], out=result)
