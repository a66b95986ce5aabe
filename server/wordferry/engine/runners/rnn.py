"""Drives an RNN's encoder and step graphs. docs/bundle-format.md lists their inputs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wordferry.base.bundle import Bundle
from wordferry.base.manifest import Manifest, StateShape, Variant
from wordferry.engine.device import Device
from wordferry.engine.graph import Array, Graph
from wordferry.engine.runners.step_io import empty_outputs, read_scores, search_inputs
from wordferry.engine.step import Arrival, Budget, Demand, Feed, Scores, Total

_VECTOR = 16  # floats; padded to a multiple, a source is summed alike beside any neighbour
_FLOAT = np.dtype(np.float32)


def buffer_widths(shape: StateShape) -> dict[str, int]:
    keys = {"keys": shape.attention} if shape.attention else {}
    return {"states": shape.hidden, "annotations": shape.context} | keys


@dataclass(frozen=True, slots=True)
class _Allocation:
    demand: Demand
    states: list[int]  # an entry for each beam
    slots: Array  # an entry for each source token, or one for a fixed context


class RnnRunner:
    """A StepModel. A hypothesis is one vector, so a step reads its parent's and writes its own."""

    looks_ahead = watches_cheaply = False

    def __init__(
        self, bundle: Bundle[Manifest], variant: Variant, device: Device, budget: Budget
    ) -> None:
        assert bundle.manifest.state
        files = bundle.graphs(variant.encoder, variant.step)
        self._encoder, self._step = (Graph(device, file) for file in files)
        self._attends = bool(bundle.manifest.heads)
        self._budget = budget
        self._allocations: dict[int, _Allocation] = {}
        slots = budget.source_slots if self._attends else budget.rows
        self._free_states, self._free_slots = list(range(budget.rows)), list(range(slots))
        self._buffers = []
        for name, width in buffer_widths(bundle.manifest.state).items():
            entries = budget.rows if name == "states" else slots
            self._buffers.append(device.allocate(entries * width * _FLOAT.itemsize))
            for graph in (self._encoder, self._step):
                graph.bind([(name, self._buffers[-1])], _FLOAT, (entries, width))

    def fits(self, total: Total) -> bool:
        return self._share(total) <= 1

    def used(self) -> float:
        return self._share(Total.of([each.demand for each in self._allocations.values()]))

    def has_room(self, key: int, rows: int) -> bool:
        return rows <= len(self._allocations[key].states)

    def release(self, key: int) -> None:
        if allocation := self._allocations.pop(key, None):
            self._free_states += allocation.states
            self._free_slots += allocation.slots.tolist()

    def rest(self) -> None:
        """The buffers are too small to be worth giving back."""

    def admit(self, arrivals: Sequence[Arrival]) -> None:
        """One at a time: the GRU operator is not int8, and its rounding depends on the batch."""
        for arrival in arrivals:
            states = [self._free_states.pop() for _ in range(arrival.demand.rows)]
            count = len(arrival.source) if self._attends else 1
            slots = np.array([self._free_slots.pop() for _ in range(count)], np.int64)
            self._allocations[arrival.key] = _Allocation(arrival.demand, states, slots)
            inputs = {
                "tokens": np.array(arrival.source, np.int64),
                "slots": slots[:, None],
                "children": np.array([states[:1]], np.int64),
            }
            self._encoder.run(inputs, {})

    def step(self, feeds: dict[int, Feed]) -> list[Scores]:
        allocations, batch = [self._allocations[key] for key in feeds], list(feeds.values())
        inputs = search_inputs(batch)
        outputs = empty_outputs(inputs)
        width = _padded(max(len(each.slots) for each in allocations)) if self._attends else 1
        slots = np.full((len(inputs["tokens"]), width), -1, np.int64)
        parents: list[int] = []
        children: list[int] = []
        for allocation, feed in zip(allocations, batch, strict=True):
            rows = len(feed.tokens)
            slots[len(parents) : len(parents) + rows, : len(allocation.slots)] = allocation.slots
            parents += [allocation.states[parent] for parent in feed.parents]
            children += allocation.states[:rows]
        inputs["slots"] = slots
        inputs["parents"] = np.array(parents, np.int64)
        inputs["children"] = np.array(children, np.int64)[:, None]
        outputs["attention"] = np.empty((len(inputs["observed_rows"]), width), np.float32)
        self._step.run(inputs, outputs)
        watched = ((t, feed) for t, feed in zip(allocations, batch, strict=True) if feed.heads)
        attention = (
            np.tile(weights[: len(allocation.slots)], (1, len(feed.heads), 1))
            for weights, (allocation, feed) in zip(outputs["attention"], watched, strict=True)
        )
        return read_scores(batch, outputs, attention)

    def _share(self, total: Total) -> float:
        """Attention pads each source to the longest, so that is what each one costs."""
        rows = total.rows / self._budget.rows
        if not self._attends:
            return rows
        slots = total.sentences * _padded(total.most_source_slots)
        return max(rows, slots / self._budget.source_slots)


def _padded(length: int) -> int:
    return -(-length // _VECTOR) * _VECTOR
