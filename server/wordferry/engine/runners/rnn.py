"""Drives an RNN's encoder and step graphs. docs/bundle-format.md lists their inputs."""

from collections.abc import Mapping

import numpy as np

from wordferry.base.bundle import Bundle
from wordferry.base.manifest import Manifest, StateShape, Variant
from wordferry.engine.device import Device
from wordferry.engine.graph import Graph
from wordferry.engine.rows import Rows
from wordferry.engine.runners.states import States
from wordferry.engine.runners.step_io import StepArrays
from wordferry.engine.step import Arrival, Budget, Demand, Total

_VECTOR = 16  # floats; padded to a multiple, a source is summed alike beside any neighbour
_FLOAT = np.dtype(np.float32)


def buffer_widths(shape: StateShape) -> dict[str, int]:
    keys = {"keys": shape.attention} if shape.attention else {}
    return {"states": shape.hidden, "annotations": shape.context} | keys


class RnnRunner:
    """A StepModel. A hypothesis is one vector, so a step reads its parent's and writes its own."""

    looks_ahead = watches_cheaply = False
    compiled_step: tuple[int, int] | None = None

    def __init__(
        self, bundle: Bundle[Manifest], variant: Variant, device: Device, budget: Budget
    ) -> None:
        assert bundle.manifest.state
        files = bundle.graphs(variant.encoder, variant.step)
        self._encoder, self._step = (Graph(device, file) for file in files)
        self._attends = bool(bundle.manifest.heads)
        self._budget = budget
        self.rows = Rows(budget.rows, bundle.manifest.decoding, 1, 1)
        self._demands: dict[int, Demand] = {}
        self._states = States(budget.rows)
        # By place: an entry for each source token, or one for a fixed context, and then −1.
        widest = _padded(bundle.manifest.limits.source_tokens) if self._attends else 1
        self._slots = np.zeros((budget.rows, widest), np.int64)
        self._counts = np.zeros(budget.rows, np.int64)
        slots = budget.source_slots if self._attends else budget.rows
        self._free_slots = list(range(slots))
        self._buffers = []
        for name, width in buffer_widths(bundle.manifest.state).items():
            entries = budget.rows if name == "states" else slots
            self._buffers.append(device.allocate(entries * width * _FLOAT.itemsize))
            for graph in (self._encoder, self._step):
                graph.bind([(name, self._buffers[-1])], _FLOAT, (entries, width))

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
                "children": self._states.entries[place : place + 1, :1],
            }
            self._encoder.run(inputs, {})

    def step(self) -> int | None:
        arrays = StepArrays(self.rows)
        rows = arrays.columns
        if len(crowded := rows.place[self._states.lacks_room(rows)]):
            return int(crowded[0])
        width = _padded(int(self._counts[rows.place].max())) if self._attends else 1
        inputs = arrays.inputs() | self._states.inputs(rows)
        inputs["slots"] = self._slots[rows.place, :width]
        weights = np.empty((len(arrays.attention), width), np.float32)
        self._step.run(inputs, arrays.outputs | {"attention": weights})
        arrays.answer()
        arrays.attention[:, 0, 0] = weights[:, : arrays.attention.shape[-1]]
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
