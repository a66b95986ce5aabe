"""Drives a Transformer's encoder and step graphs. docs/bundle-format.md lists their inputs."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from wordferry.base.manifest import Manifest
from wordferry.engine.device import Buffer
from wordferry.engine.graph import Array, Binding, Graph, Sizes
from wordferry.engine.kernels.layout import padded
from wordferry.engine.kernels.records import Step
from wordferry.engine.rows import Rows
from wordferry.engine.runners.buckets import WIDTHS, row_bucket, slot_bucket, width_bucket
from wordferry.engine.runners.cache import LATEST, Cache
from wordferry.engine.runners.grid import MIN_WIDTH, pack
from wordferry.engine.runners.states import States
from wordferry.engine.runners.step_io import Columns, StepIo, largest
from wordferry.engine.step import Arrival, Budget, Total

_SWEEP_STEPS = 6
_CELLS_PER_ROW = 4  # of the budget; the grid is widened no further to look ahead


class _Runner(ABC):
    """A StepModel.

    Matrix products see packed rows. Only attention sees a grid of [sentence, query]: `layout`
    fills the grid from the rows, and `places` reads them back. A row's rank is its place among
    its sentence's rows, which are its beams or else the positions of a known translation.
    """

    watches_cheaply = False
    compiled_step: tuple[int, int] | None = None

    def __init__(self, manifest: Manifest, graphs: Sequence[Graph], budget: Budget) -> None:
        assert manifest.cache
        self._graphs, self._shape, self._budget = graphs, manifest.cache, budget
        self._longest_source = manifest.limits.source_tokens
        self._device, self._pads = graphs[0].device, graphs[0].device.pads
        self.repeatable = not self._pads
        self._tapped, self._features = graphs[1].states, manifest.width
        sizes = (self._shape.layers, self._shape.heads, padded(self._features) * bool(self._tapped))
        self.rows = Rows(budget.rows, manifest.decoding, *sizes)
        self._told = self.rows.memory[Step.STATES].reshape(budget.rows, -1)[:, : self._features]
        self._io = StepIo(self.rows, budget.rows, self._pads)
        self._firsts = np.zeros(budget.rows, np.int64)  # each sentence's first row, by place
        self._slots = np.arange(budget.source_slots, dtype=np.int32)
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
        if self._looks_ahead():
            entries = 1 + largest(cache.entry[[*cache.demands]])
            most = min(cache.room, _CELLS_PER_ROW * self._budget.rows // entries)
            self.rows.look_ahead(max(width for width in WIDTHS if width <= most))
        for places in _groups(arrivals, 2 * self._budget.encoded_tokens):
            inputs, present = pack([arrivals[place].source for place in places])
            columns = np.arange(width := present.shape[1], dtype=np.int32)
            offsets = columns - columns[:, None] + np.int32(self._longest_source)  # [query, key]
            sentences, slots = present.nonzero()
            inputs["distances"] = offsets * present[:, None, :]
            inputs["vectors"] = cache.source.vectors(cache.entry[places][sentences], slots)[:, None]
            self._encoder.run(inputs, total=width, stored=cache.source.vector_count)

    def step(self) -> int | None:
        io, cache = self._io, self._cache
        rows, sizes = io.read()
        self._firsts[rows.place[::-1]] = rows.row[::-1]
        entry, rank = cache.entry[rows.place], rows.row - self._firsts[rows.place]
        if (lacking := self._lacks_room(rows, rank)).any():
            return int(rows.place[lacking.argmax()])
        lengths = cache.source_used[rows.place]
        entries, width, total = self._grid(entry, rank, lengths, sizes)
        self._target_sizes(rows, rank, sizes)
        arrays, run = self._step.frame(sizes)

        io.write(rows, arrays)
        arrays["positions"][:] = rows.position
        np.add(entry * width, rank, out=arrays["places"])
        # Cells that have no row repeat row 0. A free entry claims one slot, as none may be empty.
        layout, widths, used = arrays["layout"], arrays["widths"], np.ones(entries, np.int32)
        layout.fill(0)
        widths.fill(0)
        layout[entry, rank], widths[entry], used[entry] = rows.row, rank + 1, lengths
        np.less(self._slots[:total], used[:, None], out=arrays["source_visible"])
        np.add(used - 1, widths, out=arrays["source_last"])
        self._write_target(rows, entry, rank, arrays)
        if watching := len(io.watched):
            arrays["observed_lanes"][:] = entry[io.watched]

        run()
        io.answer(arrays)
        if self._tapped:
            self._told[: io.count] = arrays[self._tapped]
        if watching:
            count = len(result := io.attention())
            _softmax(arrays["attention"][:count], lengths[io.watched[:count]], result)
        return None

    def _allocate(self) -> None:
        encoder, step, move = self._graphs
        dtype = encoder.inputs["source_keys.0"].dtype
        self._cache = cache = Cache(self._shape, dtype, self._budget, self._device, Binding(move))
        self._encoder = Binding(encoder, cache.source.buffers)
        self._step = Binding(step, cache.source.buffers | self._target_buffers())

    def _grid(
        self, entry: Array, rank: Array, lengths: Array, sizes: Sizes
    ) -> tuple[int, int, int]:
        """Its entries and width, and the source slots that it reads. They are added to `sizes`."""
        source, target = self._cache.source, self._cache.target
        entries, width = 1 + largest(entry), 1 + largest(rank)
        if self._pads:
            most = min(source.entries, target.entries, self._budget.rows)
            entries, width = row_bucket(entries, most), width_bucket(width)
            total = slot_bucket(largest(lengths) + width, source.capacity)
        else:
            width = max(MIN_WIDTH, width)
            total = max(width, 1 + largest(lengths + rank))
            if sizes["observed"]:
                # The last few slots of a ragged length would be rounded differently from the rest.
                total = min(-(-total // 16) * 16, source.capacity)
        sizes.update(sentences=entries, width=width, source_slots=total, source_total=total)
        sizes.update(source_capacity=source.capacity, features=self._features)
        return entries, width, total

    def _looks_ahead(self) -> bool:
        """Never on the CPU, where the width of the grid would change a sentence's rounding."""
        return self._pads

    @abstractmethod
    def _target_buffers(self) -> dict[str, Buffer]: ...

    @abstractmethod
    def _lacks_room(self, rows: Columns, rank: Array) -> Array:
        """Whether each row is past its sentence's demand."""

    @abstractmethod
    def _target_sizes(self, rows: Columns, rank: Array, sizes: Sizes) -> None: ...

    @abstractmethod
    def _write_target(
        self, rows: Columns, entry: Array, rank: Array, arrays: dict[str, Array]
    ) -> None:
        """Says what each row has of its hypothesis so far, and where this step's part goes."""


class AttendingRunner(_Runner):
    """For a decoder with self-attention, whose beams share their sentence's slots."""

    def _target_buffers(self) -> dict[str, Buffer]:
        return self._cache.target.buffers

    def _lacks_room(self, rows: Columns, rank: Array) -> Array:
        """With padding, abandoned slots are reclaimed only now, as that cannot be replayed."""
        cache = self._cache
        lacking: Array = cache.target_used[rows.place] + rank >= cache.target_slots[rows.place]
        if self._pads and lacking.any():
            self._sweep(rows, rank == rows.beam)
            lacking = cache.target_used[rows.place] + rank >= cache.target_slots[rows.place]
        return lacking

    def _target_sizes(self, rows: Columns, rank: Array, sizes: Sizes) -> None:
        cache = self._cache
        if not self._pads:
            # The order of slots affects rounding, so nothing but a sentence's position decides.
            self._sweep(rows, rows.position % _SWEEP_STEPS == 0)
        total = max(sizes["width"], 1 + largest(cache.target_used[rows.place] + rank))
        if self._pads:
            total = slot_bucket(total, cache.target.capacity)
        sizes.update(target_slots=total, target_total=total, target_capacity=cache.target.capacity)

    def _write_target(
        self, rows: Columns, entry: Array, rank: Array, arrays: dict[str, Array]
    ) -> None:
        cache, distances = self._cache, arrays["distances"]
        slot = cache.target_used[rows.place] + rank
        cache.target_used[rows.place] = slot + 1
        arrays["target_last"].fill(0)
        arrays["target_last"][entry] = slot
        written = cache.written[:, :, : distances.shape[2]]
        if len(moved := np.flatnonzero(rows.parent != rows.beam)):
            written[entry[moved], rows.beam[moved]] = written[entry[moved], rows.parent[moved]]
        written[entry, rows.beam, slot] = LATEST - rows.position
        own = written[entry, rows.beam]
        own += (rows.position + (1 - LATEST)).astype(np.int32)[:, None]
        np.maximum(own, 0, out=own)  # which also hides the later positions of this step
        own.take(arrays["layout"], 0, distances, "clip")

    def _sweep(self, rows: Columns, due: Array) -> None:
        due &= self._cache.target_used[rows.place] != rows.position
        if len(chosen := np.flatnonzero(due[: self._io.count])):
            self._cache.sweep(rows.place[chosen], rows.beam[chosen], rows.parent[chosen])


class RecurrentRunner(_Runner):
    """For an SSRU decoder. A hypothesis has one cell in each layer, which its child reads."""

    def admit(self, arrivals: Mapping[int, Arrival]) -> None:
        self._states.admit(arrivals)
        super().admit(arrivals)

    def release(self, place: int) -> None:
        super().release(place)
        self._states.release(place)

    def _looks_ahead(self) -> bool:
        return self._pads and "history" in self._graphs[1].inputs

    def _target_buffers(self) -> dict[str, Buffer]:
        self._states, shape = States(self._budget.rows), self._shape
        size = self._states.count * shape.heads * shape.head_size * np.dtype(np.float32).itemsize
        return {f"cells.{layer}": self._device.allocate(size) for layer in range(shape.layers)}

    def _lacks_room(self, rows: Columns, rank: Array) -> Array:
        return self._states.lacks_room(rows)

    def _target_sizes(self, rows: Columns, rank: Array, sizes: Sizes) -> None:
        chained = sizes["width"] > 1 and (rank > rows.beam).any()
        sizes.update(hypotheses=self._states.count, chained=sizes["rows"] * int(chained))
        sizes.update(chain=sizes["width"] if chained else 1)

    def _write_target(
        self, rows: Columns, entry: Array, rank: Array, arrays: dict[str, Array]
    ) -> None:
        """Later positions of a hypothesis start from zero, and the graph adds what they keep."""
        self._states.write(rows, arrays)
        if len(history := arrays.get("history", rank[:0])):
            ahead, back = rank - rows.beam, np.arange(history.shape[1])
            history[:] = np.where(back <= ahead[:, None], rows.row[:, None] - back, -1)
            history[:, 0] = self._io.numbers[: len(history)]
            arrays["parents"][ahead > 0] = self._states.zero
            arrays["children"][rows.row[ahead > 0] - 1] = self._states.unread


def _groups(arrivals: Mapping[int, Arrival], cells: int) -> Iterator[list[int]]:
    """The encoder's grid is as wide as its longest source, so it takes like lengths together."""
    places = sorted(arrivals, key=lambda place: -len(arrivals[place].source))
    while places:
        count = max(1, cells // len(arrivals[places[0]].source))
        yield places[:count]
        places = places[count:]


def _softmax(logits: Array, lengths: Array, result: Array) -> None:
    """[row, layer, head, slot]. The sum goes in order, so that no padding changes it."""
    visible = np.arange(result.shape[-1]) < lengths[:, None, None, None]
    logits = np.where(visible, logits[..., : result.shape[-1]], -np.inf)
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
    np.divide(weights, weights.cumsum(axis=-1)[..., -1:], out=result)
