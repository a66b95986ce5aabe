"""Drives an RNN's encoder and step graphs. docs/bundles.md lists their inputs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from wordferry.bundle import Bundle
from wordferry.engine.device import Device
from wordferry.engine.graph import Array, Graph
from wordferry.engine.questions import answers, empty_answers, questions
from wordferry.engine.step import Arrival, Budget, Demand, Feed, Scores
from wordferry.manifest import Manifest, StateShape, Variant

_VECTOR = 16  # floats; padded to a multiple, a source is summed alike beside any neighbour
_FLOAT = np.dtype(np.float32)


def buffer_widths(shape: StateShape) -> dict[str, int]:
    keys = {"keys": shape.attention} if shape.attention else {}
    return {"states": shape.hidden, "annotations": shape.context} | keys


@dataclass(frozen=True, slots=True)
class _Tenant:
    demand: Demand
    states: list[int]  # an entry for each beam
    slots: Array  # an entry for each source token, or one for a fixed context


class RnnRunner:
    """A StepModel. A hypothesis is one vector, so a step reads its parent's and writes its own."""

    looks_ahead = False

    def __init__(
        self, bundle: Bundle[Manifest], variant: Variant, device: Device, budget: Budget
    ) -> None:
        assert bundle.manifest.state
        files = bundle.graphs(variant.encoder, variant.step)
        self._encoder, self._step = (Graph(device, file) for file in files)
        self._attends = bool(bundle.manifest.heads)
        self._budget = budget
        self._tenants: dict[int, _Tenant] = {}
        slots = budget.source_slots if self._attends else budget.rows
        self._free_states, self._free_slots = list(range(budget.rows)), list(range(slots))
        self._buffers = []
        for name, width in buffer_widths(bundle.manifest.state).items():
            entries = budget.rows if name == "states" else slots
            self._buffers.append(device.allocate(entries * width * _FLOAT.itemsize))
            for graph in (self._encoder, self._step):
                graph.bind([(name, self._buffers[-1])], _FLOAT, (entries, width))

    def fits(self, demands: Sequence[Demand]) -> bool:
        return self._share(demands) <= 1

    def used(self) -> float:
        return self._share([tenant.demand for tenant in self._tenants.values()])

    def has_room(self, key: int, rows: int) -> bool:
        return rows <= len(self._tenants[key].states)

    def release(self, key: int) -> None:
        if tenant := self._tenants.pop(key, None):
            self._free_states += tenant.states
            self._free_slots += tenant.slots.tolist()

    def rest(self) -> None:
        """The buffers are too small to be worth giving back."""

    def admit(self, arrivals: Sequence[Arrival]) -> None:
        """One at a time: the GRU operator is not int8, and its rounding depends on the batch."""
        for arrival in arrivals:
            states = [self._free_states.pop() for _ in range(arrival.demand.rows)]
            count = len(arrival.source) if self._attends else 1
            slots = np.array([self._free_slots.pop() for _ in range(count)], np.int64)
            self._tenants[arrival.key] = _Tenant(arrival.demand, states, slots)
            inputs = {
                "tokens": np.array(arrival.source, np.int64),
                "slots": slots[:, None],
                "children": np.array([states[:1]], np.int64),
            }
            self._encoder.run(inputs, {})

    def step(self, feeds: dict[int, Feed]) -> list[Scores]:
        tenants, batch = [self._tenants[key] for key in feeds], list(feeds.values())
        inputs = questions(batch)
        outputs = empty_answers(inputs)
        width = _padded(len(tenant.slots) for tenant in tenants) if self._attends else 1
        slots = np.full((len(inputs["tokens"]), width), -1, np.int64)
        parents: list[int] = []
        children: list[int] = []
        for tenant, feed in zip(tenants, batch, strict=True):
            rows = len(feed.tokens)
            slots[len(parents) : len(parents) + rows, : len(tenant.slots)] = tenant.slots
            parents += [tenant.states[parent] for parent in feed.parents]
            children += tenant.states[:rows]
        inputs["slots"] = slots
        inputs["parents"] = np.array(parents, np.int64)
        inputs["children"] = np.array(children, np.int64)[:, None]
        outputs["attention"] = np.empty((len(inputs["observed_rows"]), width), np.float32)
        self._step.run(inputs, outputs)
        watched = ((t, feed) for t, feed in zip(tenants, batch, strict=True) if feed.heads)
        attention = (
            np.tile(weights[: len(tenant.slots)], (len(feed.heads), 1))
            for weights, (tenant, feed) in zip(outputs["attention"], watched, strict=True)
        )
        return answers(batch, outputs, attention)

    def _share(self, demands: Sequence[Demand]) -> float:
        """Attention pads each source to the longest, so that is what each one costs."""
        rows = sum(demand.rows for demand in demands) / self._budget.rows
        if not self._attends:
            return rows
        slots = len(demands) * _padded(demand.source_slots for demand in demands)
        return max(rows, slots / self._budget.source_slots)


def _padded(lengths: Iterable[int]) -> int:
    return -(-max(lengths) // _VECTOR) * _VECTOR
