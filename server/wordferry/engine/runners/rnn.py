"""Drives an RNN's encoder and step graphs. docs/bundle-format.md lists their inputs."""

from collections.abc import Mapping, Sequence

import numpy as np

from wordferry.base.manifest import Manifest, StateShape
from wordferry.engine.graph import Binding, Graph
from wordferry.engine.rows import Rows
from wordferry.engine.runners.buckets import slot_bucket
from wordferry.engine.runners.states import States
from wordferry.engine.runners.step_io import StepIo, largest
from wordferry.engine.step import Arrival, Budget, Demand, Total

_VECTOR = 16  # floats; padded to a multiple, a source is summed alike beside any neighbour
_FLOAT = np.dtype(np.float32)


def buffer_widths(shape: StateShape) -> dict[str, int]:
    keys = {"keys": shape.attention} if shape.attention else {}
    return {"states": shape.hidden, "annotations": shape.context} | keys


class RnnRunner:
    """A StepModel. A hypothesis is one vector, so a step reads its parent's and writes its own."""

    watches_cheaply = False
    compiled_step: tuple[int, int] | None = None

    def __init__(self, manifest: Manifest, graphs: Sequence[Graph], budget: Budget) -> None:
        assert manifest.state
        device = graphs[0].device
        self._attends, self._budget, self._pads = bool(manifest.heads), budget, device.pads
        self.repeatable = not device.pads
        self.rows = Rows(budget.rows, manifest.decoding, 1, 1)
        self._io = StepIo(self.rows, budget.rows, device.pads)
        self._demands: dict[int, Demand] = {}
        self._states = States(budget.rows)
        # By place: an entry for each source token, or one for a fixed context, and then −1.
        widest = _padded(manifest.limits.source_tokens) if self._attends else 1
        self._slots = np.zeros((budget.rows, widest), np.int64)
        self._counts = np.zeros(budget.rows, np.int64)
        slots = budget.source_slots if self._attends else budget.rows
        self._free_slots = list(range(slots))
        self._stored, buffers = {}, {}
        for name, width in buffer_widths(manifest.state).items():
            self._stored[f"stored_{name}"] = count = (
                self._states.count if name == "states" else slots
            )
            buffers[name] = device.allocate(count * width * _FLOAT.itemsize)
        self._encoder, self._step = (Binding(graph, buffers) for graph in graphs)

    def fits(self, total: Total) -> bool:
        return self._share(total) <= 1

    def used(self) -> float:
        return self._share(Total.of(self._demands.values()))

    def release(self, place: int) -> None:
        self._states.release(place)
        if self._demands.pop(place, None):
            self._free_slots += self._slots[place, : self._counts[place]].tolist()

    def rest(self) -> None:
        """The buffers are too small to be worth giving back."""

    def admit(self, arrivals: Mapping[int, Arrival]) -> None:
        """One at a time: the GRU operator is not int8, and its rounding depends on the batch."""
        self._states.admit(arrivals)
        for place, arrival in arrivals.items():
            count, own = len(arrival.source) if self._attends else 1, self._slots[place]
            own[:count], own[count:] = self._free_slots[-count:], -1
            del self._free_slots[-count:]
            self._demands[place], self._counts[place] = arrival.demand, count
            inputs = {
                "tokens": np.array(arrival.source, np.int64),
                "slots": own[:count, None],
                "children": np.array([[self._states.first(place)]]),
            }
            self._encoder.run(inputs, **self._stored)

    def step(self) -> int | None:
        io = self._io
        rows, sizes = io.read()
        if (lacking := self._states.lacks_room(rows)).any():
            return int(rows.place[lacking.argmax()])
        width = _padded(largest(self._counts[rows.place])) if self._attends else 1
        if self._pads:
            width = slot_bucket(width, self._slots.shape[1])
        arrays, run = self._step.frame(sizes | self._stored | {"width": width})
        io.write(rows, arrays)
        self._states.write(rows, arrays)
        arrays["slots"][:] = self._slots[rows.place, :width]
        run()
        io.answer(arrays)
        if len(io.watched):
            count, *_, longest = (result := io.attention()).shape
            result[:, 0, 0] = arrays["attention"][:count, :longest]
        return None

    def _share(self, total: Total) -> float:
        """Attention pads each source to the longest, so that is what each one costs."""
        rows = total.rows / self._budget.rows
        if not self._attends:
            return rows
        slots = total.sentences * _padded(total.most_source_slots)
        return max(rows, slots / self._budget.source_slots)


def _padded(length: int) -> int:
    return -(-length // _VECTOR) * _VECTOR
