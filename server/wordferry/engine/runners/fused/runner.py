"""Drives a Transformer's graphs of interface 2. docs/bundle-format.md lists their inputs."""

import math
from array import array
from collections.abc import Mapping
from ctypes import addressof
from typing import Any

import numpy as np

from wordferry.base.bundle import Bundle
from wordferry.base.manifest import Manifest, Variant
from wordferry.engine.device import Device
from wordferry.engine.graph import Array
from wordferry.engine.kernels.c_api import ApiFunction
from wordferry.engine.kernels.layout import LANES, Field, attention_width, padded
from wordferry.engine.kernels.records import Call, Step
from wordferry.engine.kernels.slots import GROUP
from wordferry.engine.rows import Rows
from wordferry.engine.runners.fused.api import Runtime
from wordferry.engine.runners.fused.session import Session
from wordferry.engine.runners.fused.slots import Slots
from wordferry.engine.runners.tap import with_states
from wordferry.engine.shortlist import Lister, Shortlist
from wordferry.engine.step import Arrival, Budget, Total
from wordferry.engine.threads import PROCESS

SEARCH_OUTPUTS = ("best_tokens", "best_scores", "probe_scores")
_FIELDS = len(Field)
_BOUND = {
    "banned": Step.BANNED,
    "probes": Step.PROBED,
    "attention": Step.ATTENTION,
    "best_tokens": Step.BEST_TOKENS,
    "best_scores": Step.BEST_SCORES,
    "probe_scores": Step.PROBE_SCORES,
}


def search_input_names(shortlist: bool) -> list[str]:
    return ["candidates", "banned", "probes", "attention", *["shortlists"] * shortlist]


def numbered(name: str, layers: int) -> list[str]:
    return [f"{name}.{layer}" for layer in range(layers)]


class FusedRunner:
    """A StepModel."""

    watches_cheaply = repeatable = True

    def __init__(
        self,
        bundle: Bundle[Manifest],
        variant: Variant,
        device: Device,
        budget: Budget,
        runtime: Runtime,
    ) -> None:
        assert bundle.manifest.cache
        self._shape = shape = bundle.manifest.cache
        limits = bundle.manifest.limits
        self._positions = max(limits.source_tokens, limits.target_tokens)
        self._device, self._code = device, runtime.library
        sizes = (shape.layers, shape.heads, padded(bundle.manifest.width))
        self.rows = Rows(budget.rows, bundle.manifest.decoding, *sizes)
        self.rows.look_ahead(budget.rows)  # all rows store their keys before any of them attends
        self._places = budget.rows
        self._capacity = budget.source_slots + budget.target_slots
        shared = ["table", "paths", *numbered("cache", shape.layers)]
        stored = numbered("stored", shape.layers)
        encoder, step = bundle.graphs(variant.encoder, variant.step)
        own = max(device.threads, PROCESS.spare)
        # The pool has all of the process's threads, so a lower number gets none of it.
        threads = (None if own >= PROCESS.most else 1) if device.shares_threads else own
        self._encoder = Session(runtime, encoder, threads, shared, stored)
        listed = bundle.manifest.shortlist
        self._lister = Lister(self._code, Shortlist.load(bundle.read(listed))) if listed else None
        inputs = [*shared, *search_input_names(bool(listed))]
        self._bound = _BOUND | {(step := with_states(step)).states: Step.STATES}
        self._step = Session(runtime, step, threads, inputs, [*SEARCH_OUTPUTS, step.states])
        self._runtime, self._call = runtime, array("q", [0] * len(Call))
        self._call[Call.RUN] = runtime.address(ApiFunction.Run)
        self._call[Call.ARGUMENTS] = addressof(self._step.arguments)
        self.compiled_step: tuple[int, int] | None
        self.compiled_step = self._code.address("take_step"), self._call.buffer_info()[0]
        for name in stored:
            self._encoder.bind(name, np.zeros(0, np.float32))
        self.rest()

    def fits(self, total: Total) -> bool:
        return total.slots <= self._capacity

    def used(self) -> float:
        return self._slots.reserved / self._capacity

    def release(self, place: int) -> None:
        self._slots.release(place)

    def rest(self) -> None:
        self.rows.rest()
        self._sizes: tuple[int, ...] = ()  # of the arrays that are bound
        self._slots = Slots(self._code, self._capacity, self._places, self._positions)
        width = attention_width(self._shape.heads, self._shape.head_size)
        shape = (padded(self._capacity, GROUP), 2, width)
        arrays = {"paths": self._slots.paths}
        for name in numbered("cache", self._shape.layers):
            arrays[name] = self._zeros(shape, np.float16)
        for name, shared in arrays.items():
            self._encoder.bind(name, shared)
            self._step.bind(name, shared)
        if self._lister:
            lists = self._zeros((self._places, 1 + self._lister.vocabulary + LANES), np.int32)
            self._step.bind("shortlists", lists)
            self._lists = (lists.ctypes.data, lists.strides[0], lists[:, 0])

    def admit(self, arrivals: Mapping[int, Arrival]) -> None:
        try:
            self._encode(arrivals)
        except Exception:
            self.rest()  # so that no later job takes these sources for encoded
            raise

    def _encode(self, arrivals: Mapping[int, Arrival]) -> None:
        table, rows = self._slots.table, self._slots.admit(arrivals)
        if table is not self._slots.table:
            self._sizes = ()
        if self._lister:
            start, stride, counts = self._lists
            for place, arrival in arrivals.items():
                if arrival.shortlist:
                    self._lister.write(arrival.source, start + place * stride)
                else:
                    counts[place] = 0
        if rows:
            self._encoder.bind_start("table", self._slots.table, (rows, _FIELDS))
            self._encoder.run()

    def step(self) -> int | None:
        if status := self._call[Call.STATUS]:  # of a compiled step
            self._call[Call.STATUS] = 0
            self._runtime.fail(status)
        if (crowded := self._slots.extend(self.rows)) is not None:
            return crowded
        if (sizes := self.rows.sizes()) != self._sizes:
            self._sizes, shapes, memory = sizes, self.rows.shapes(), self.rows.memory
            for name, own in self._bound.items():
                self._step.bind_start(name, memory[own], shapes[own])
            self._step.bind_start("table", self._slots.table, (sizes[Step.ROWS], _FIELDS))
            self._step.bind_start("candidates", memory[Step.BEST_TOKENS], (sizes[Step.BEST],))
            self._call[Call.CACHE : Call.RUN] = self._slots.addresses(self.rows)
        self._step.run()
        return None

    def _zeros(self, shape: tuple[int, ...], dtype: Any) -> Array:
        memory: Any = self._device.allocate(np.dtype(dtype).itemsize * math.prod(shape)).owner
        return np.ndarray(shape, dtype, memory)
