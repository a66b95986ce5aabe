"""Drives a Transformer's graphs of interface 2. docs/bundle-format.md lists their inputs."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from wordferry.base.bundle import Bundle
from wordferry.base.machine import available_cores
from wordferry.base.manifest import Manifest, Variant
from wordferry.engine.device import Device
from wordferry.engine.graph import Array
from wordferry.engine.kernels.layout import LANES, Field, attention_width
from wordferry.engine.runners.fused.api import Runtime
from wordferry.engine.runners.fused.session import Session
from wordferry.engine.runners.fused.slots import Slots
from wordferry.engine.runners.questions import answers
from wordferry.engine.shortlist import Shortlist
from wordferry.engine.step import Arrival, Budget, Demand, Feed, Scores

ANSWERS = ("best_tokens", "best_scores", "probe_scores")


def questions(shortlist: bool) -> list[str]:
    return ["candidates", "banned", "probes", "attention", *["shortlists"] * shortlist]


def numbered(name: str, layers: int) -> list[str]:
    return [f"{name}.{layer}" for layer in range(layers)]


class FusedRunner:
    """A StepModel."""

    looks_ahead = True  # all rows of a step store their keys before any of them attends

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
        self._device = device
        self._rows = budget.rows
        self._capacity = budget.source_slots + budget.target_slots
        shared = ["table", "paths", *numbered("cache", shape.layers)]
        stored = numbered("stored", shape.layers)
        encoder, step = bundle.graphs(variant.encoder, variant.step)
        threads: int | None = device.threads
        if device.shares_threads:  # the pool has every core, so a lower number gets none of it
            threads = None if device.threads >= available_cores() else 1
        self._encoder = Session(runtime, encoder, threads, shared, stored)
        listed = bundle.manifest.shortlist
        self._shortlist = Shortlist.load(bundle.read(listed)) if listed else None
        asked = [*shared, *questions(bool(listed))]
        self._step = Session(runtime, step, threads, asked, ANSWERS)
        for name in stored:
            self._encoder.sized(name, np.float32, 0)
        self.rest()

    def fits(self, demands: Sequence[Demand]) -> bool:
        return sum(demand.slots for demand in demands) <= self._capacity

    def used(self) -> float:
        return self._slots.reserved / self._capacity

    def has_room(self, key: int, rows: int) -> bool:
        return self._slots.make_room(key, rows)

    def release(self, key: int) -> None:
        self._slots.release(key)

    def rest(self) -> None:
        self._slots = Slots(self._capacity, self._rows, self._positions)
        shape = (self._capacity, 2, attention_width(self._shape.heads, self._shape.head_size))
        arrays = {"paths": self._slots.paths}
        for name in numbered("cache", self._shape.layers):
            arrays[name] = self._zeros(shape, np.float16)
        for name, array in arrays.items():
            self._encoder.bind(name, array)
            self._step.bind(name, array)
        if self._shortlist:
            lists = (len(self._slots.paths), 1 + self._shortlist.vocabulary + LANES)
            self._step.bind("shortlists", self._zeros(lists, np.int32))

    def admit(self, arrivals: Sequence[Arrival]) -> None:
        rows = sum(len(arrival.source) for arrival in arrivals)
        table, start = self._encoder.sized("table", np.int32, rows, len(Field)), 0
        for arrival in arrivals:
            allocation = self._slots.admit(arrival)
            lines = table[start : (start := start + allocation.source_length)]
            lines[:, Field.TOKEN] = arrival.source
            lines[:, Field.POSITION] = range(allocation.source_length)
            lines[:, Field.PATH] = allocation.source_path
            lines[:, Field.LENGTH] = allocation.source_length
            if self._shortlist:
                listed = self._shortlist.of(arrival.source) if arrival.shortlist else ()
                line = self._step.arrays["shortlists"][allocation.source_path]
                line[0], line[1 : 1 + len(listed)] = len(listed), listed
        self._encoder.run()

    def step(self, feeds: dict[int, Feed]) -> list[Scores]:
        batch = [(key, each) for key, feed in feeds.items() for each in (feed, *feed.following)]
        scores = self._run(batch)
        if len(batch) > len(feeds):
            for index, feed in enumerate(feeds.values()):
                later = slice(index + 1, index + 1 + len(feed.following))
                scores[index].following = scores[later]
                del scores[later]
        return scores

    def _zeros(self, shape: tuple[int, ...], dtype: Any) -> Array:
        memory: Any = self._device.allocate(np.dtype(dtype).itemsize * math.prod(shape)).owner
        return np.ndarray(shape, dtype, memory)

    def _run(self, batch: list[tuple[int, Feed]]) -> list[Scores]:
        table: list[int] = []
        banned: list[int] = []
        probes: list[int] = []
        observed: list[tuple[Feed, int]] = []
        rows, best = 0, 1
        for key, feed in batch:
            allocation = self._slots.allocations[key]
            position, source, length = (
                allocation.position,
                allocation.source_path,
                allocation.source_length,
            )
            place, wanted = len(observed) if feed.heads else -1, feed.candidates
            paths = self._slots.extend(allocation, feed.parents)
            for token, path in zip(feed.tokens, paths, strict=True):
                table += (token, position, path, position + 1, source, length, place, wanted)
                place = -1
            for row, token in feed.banned:
                banned += (rows + row, token)
            for row, token in feed.probes:
                probes += (rows + row, token)
            if feed.heads:
                observed.append((feed, length))
            rows, best = rows + len(paths), max(best, wanted)
        graph = self._step
        graph.sized("table", np.int32, rows, len(Field)).ravel()[:] = table
        for name, pairs in (("banned", banned), ("probes", probes)):
            listed = graph.sized(name, np.int32, len(pairs) // 2, 2)
            if pairs:
                listed.ravel()[:] = pairs
        graph.sized("candidates", np.int32, best)
        graph.sized("best_tokens", np.int32, rows, best)
        graph.sized("best_scores", np.float32, rows, best)
        graph.sized("probe_scores", np.float32, len(probes) // 2)
        longest = max(length for _, length in observed) if observed else 0
        shape = (len(observed), self._shape.layers, self._shape.heads, longest)
        attention = graph.sized("attention", np.float32, *shape)
        graph.run()
        maps = (
            attention[place, :, :, :length][tuple(zip(*feed.heads, strict=True))]
            for place, (feed, length) in enumerate(observed)
        )
        return answers([feed for _, feed in batch], graph.arrays, maps)
