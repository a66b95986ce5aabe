"""Drives a Transformer's graphs of interface 2. docs/bundle-format.md lists their inputs."""

import math
import struct
from collections.abc import Iterator, Sequence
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
from wordferry.engine.runners.step_io import read_scores
from wordferry.engine.shortlist import Shortlist
from wordferry.engine.step import Arrival, Budget, Feed, Scores, Total

SEARCH_OUTPUTS = ("best_tokens", "best_scores", "probe_scores")
_FIELDS = len(Field)
_Watched = tuple[Sequence[tuple[int, int]], range, int]  # heads, rows and the source's length


def search_input_names(shortlist: bool) -> list[str]:
    return ["candidates", "banned", "probes", "attention", *["shortlists"] * shortlist]


def numbered(name: str, layers: int) -> list[str]:
    return [f"{name}.{layer}" for layer in range(layers)]


class FusedRunner:
    """A StepModel."""

    looks_ahead = True  # all rows of a step store their keys before any of them attends
    watches_cheaply = True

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
        inputs = [*shared, *search_input_names(bool(listed))]
        self._step = Session(runtime, step, threads, inputs, SEARCH_OUTPUTS)
        for name in stored:
            self._encoder.sized(name, np.float32, 0)
        self._sizes: tuple[int, ...] = ()  # of the step's arrays
        self.rest()

    def fits(self, total: Total) -> bool:
        return total.slots <= self._capacity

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
        columns: list[list[int]] = [[] for _ in range(Field.LENGTH + 1)]
        for arrival in arrivals:
            allocation = self._slots.admit(arrival)
            path, length = allocation.source_path, allocation.source_length
            columns[Field.TOKEN] += arrival.source
            columns[Field.POSITION] += range(length)
            columns[Field.PATH] += [path] * length
            columns[Field.LENGTH] += [length] * length
            if self._shortlist:
                listed = self._shortlist.of(arrival.source) if arrival.shortlist else ()
                line = self._step.arrays["shortlists"][path]
                line[0], line[1 : 1 + len(listed)] = len(listed), listed
        table = self._encoder.sized("table", np.int32, len(columns[0]), _FIELDS)
        table.T[: len(columns)] = columns
        self._encoder.run()

    def step(self, feeds: dict[int, Feed]) -> list[Scores]:
        table: list[int] = []
        banned: list[int] = []
        probes: list[int] = []
        watched: list[_Watched] = []
        allocations, extend = self._slots.allocations, self._slots.extend
        rows, best = 0, 1
        for key, feed in feeds.items():
            own, wanted, first = allocations[key], feed.candidates, rows
            source, length, at = own.source_path, own.source_length, own.position
            paths = extend(own, feed.parents)
            for token in feed.tokens:
                table += (token, at, paths[rows - first], at + 1, source, length, -1, wanted)
                rows += 1
            for token in feed.following:
                at, [path] = own.position, extend(own, (0,))
                table += (token, at, path, at + 1, source, length, -1, wanted)
                rows += 1
            for row, token in feed.banned:
                banned += (first + row, token)
            for row, token in feed.probes:
                probes += (first + row, token)
            if feed.heads:
                watched.append((feed.heads, range(first, rows), length))
            if wanted > best:
                best = wanted
        self._ask(table, banned, probes, watched, best)
        self._step.run()
        return read_scores(feeds.values(), self._step.arrays, self._maps(watched))

    def _ask(
        self,
        table: list[int],
        banned: list[int],
        probes: list[int],
        watched: list[_Watched],
        best: int,
    ) -> None:
        graph, rows = self._step, len(table) // _FIELDS
        observed = longest = 0
        for _, own, length in watched:
            longest = max(longest, length)
            for row in own:
                table[row * _FIELDS + Field.OBSERVED], observed = observed, observed + 1
        if (sizes := (rows, best, len(banned), len(probes), observed, longest)) != self._sizes:
            self._sizes = sizes
            graph.sized("table", np.int32, rows, _FIELDS)
            graph.sized("banned", np.int32, len(banned) // 2, 2)
            graph.sized("probes", np.int32, len(probes) // 2, 2)
            graph.sized("candidates", np.int32, best)
            graph.sized("best_tokens", np.int32, rows, best)
            graph.sized("best_scores", np.float32, rows, best)
            graph.sized("probe_scores", np.float32, len(probes) // 2)
            layers, heads = self._shape.layers, self._shape.heads
            graph.sized("attention", np.float32, observed, layers, heads, longest)
        for name, numbers in (("table", table), ("banned", banned), ("probes", probes)):
            if numbers:
                struct.pack_into(f"{len(numbers)}i", graph.arrays[name].data, 0, *numbers)

    def _maps(self, watched: list[_Watched]) -> Iterator[Array]:
        picked: dict[Sequence[tuple[int, int]], Array] = {}  # most rows watch the same heads
        end = 0
        for pairs, rows, length in watched:
            if (own := picked.get(pairs)) is None:
                layers, heads = zip(*pairs, strict=True)
                own = picked[pairs] = self._step.arrays["attention"][:, layers, heads]
            yield own[end : (end := end + len(rows)), :, :length].copy()

    def _zeros(self, shape: tuple[int, ...], dtype: Any) -> Array:
        memory: Any = self._device.allocate(np.dtype(dtype).itemsize * math.prod(shape)).owner
        return np.ndarray(shape, dtype, memory)
