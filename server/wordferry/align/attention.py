"""Aligns by taking a translation model through the target, and watching where it looks."""

import math
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import replace
from functools import partial

import numpy as np

from wordferry.base.errors import WordferryError
from wordferry.base.results import Segment
from wordferry.engine.backend import Backend, Decoded, Finished, Job
from wordferry.engine.graph import Array
from wordferry.engine.intake import updates
from wordferry.models.links.path import mutual, near_path
from wordferry.models.links.posteriors import Pair, Posteriors
from wordferry.models.links.tokens import Tokens, to_words
from wordferry.models.links.windowed import align_in_parts, window_around
from wordferry.models.routing import Route
from wordferry.models.tokenizer import TextCodec

_NULL = 0.05  # attention below this is more likely no link at all
_RUN_BONUS = 1.0  # in nats, for a link that continues a diagonal run
# Models that were trained on sentences lose their place in more tokens than this. The window
# grows a little with the text, since a longer one strays further from the diagonal.
_WINDOW, _WINDOW_GROWTH = 192, 1 / 32


class AttentionAligner:
    """A WordAligner whose jobs share the model's queue and batch with translations."""

    def __init__(self, route: Route) -> None:
        self._route = replace(route, hop=0)  # its jobs go to this model alone

    async def align(self, pairs: Sequence[Pair]) -> list[Posteriors | WordferryError]:
        make_task = partial(AttentionTask, self._route)
        return await align_in_parts(pairs, make_task, partial(_decode, self._route.model.backend))


async def _decode(
    backend: Backend, jobs: Sequence[Job]
) -> AsyncGenerator[tuple[int, Decoded | WordferryError], None]:
    """Yields each job's index and best hypothesis."""
    async with aclosing(updates(backend, jobs)) as ends:
        async for update in ends:
            assert isinstance(update, Finished)
            outcome = update.outcome
            yield update.index, outcome if isinstance(outcome, WordferryError) else outcome[0]


def sentence_attention(route: Route, decoded: Decoded) -> Array:
    """[step, head, source token], without the prompt and the control tokens around the source."""
    attention = np.asarray(decoded.attention)
    start = len(route.target.prompt) + len(route.source.before)
    return attention[:, :, start : attention.shape[2] - len(route.source.after)]


def looks(route: Route, decoded: Decoded) -> Array:
    """[source token, target token], by the model's aligning heads, which the job has watched."""
    heads, steps = route.model.heads, sentence_attention(route, decoded)
    total = sum([head.weight for head in heads])
    mixed: Array = np.zeros((steps.shape[2], len(steps) - 1), np.float32)
    for index, head in enumerate(heads):
        # The step that writes a token comes just before the one that reads it.
        own = steps[1:, index] if head.step == "input" else steps[:-1, index]
        mixed += own.T * np.float32(head.weight / total)
    return mixed


class AttentionTask:
    """One pair, as jobs for the model and the links that their answers give."""

    def __init__(self, route: Route, pair: Pair) -> None:
        self._route = route
        model = route.model
        self._source = _tokens(model.source_tokenizer, pair[0])
        self._target = _tokens(model.target_tokenizer, pair[1])
        lengths = (len(self._source.ids), len(self._target.ids))
        self.cells = math.prod(lengths)
        window = _WINDOW + int(max(lengths) * _WINDOW_GROWTH)
        self._windows = _windows(
            *lengths,
            min(window, route.longest_source),
            min(window, model.longest_target - 1),
        )
        self.parts = [
            route.watching_job(self._source.ids[rows], self._target.ids[read])
            for rows, read, _ in self._windows
        ]

    def result(self, answers: Sequence[Decoded]) -> Posteriors:
        seen = np.zeros((len(self._source.ids), len(self._target.ids)), np.float32)
        for (rows, read, kept), decoded in zip(self._windows, answers, strict=True):
            mixed = looks(self._route, decoded)
            seen[rows, kept] = mixed[:, kept.start - read.start : kept.stop - read.start]
        weights = _favour_runs(np.square(seen, out=seen))  # a mean of heads is too flat
        weights = near_path(weights, _NULL**2)
        sides = (self._source, self._target)
        return to_words(weights, _NULL**2, *sides, self._route.model.name, len(answers) > 1)


def _tokens(tokenizer: TextCodec, side: Segment) -> Tokens:
    ids = tokenizer.encode(side.text)
    return Tokens(side, ids, tokenizer.spans(side.text), tokenizer.lost(side.text, ids))


def _windows(
    sources: int, targets: int, most_sources: int, most_targets: int
) -> list[tuple[slice, slice, slice]]:
    """For each job: its source tokens, its target tokens, and those that it answers for.

    A long pair is cut along its diagonal. Each part has twice the target that it answers for, to
    find its place in, and more source than that, since the two sides drift apart.
    """
    if not sources or not targets:
        return []
    if sources <= most_sources and targets <= most_targets:
        return [(slice(0, sources), slice(0, targets), slice(0, targets))]
    count = min(targets, math.ceil(max(4 * sources / most_sources, 3 * targets / most_targets)))
    windows = []
    for part in range(count):
        start, end = part * targets // count, (part + 1) * targets // count
        rows = window_around(
            start * sources // targets, end * sources // targets, sources, most_sources
        )
        read = window_around(start, end, targets, min(2 * (end - start), most_targets))
        windows.append((rows, read, slice(start, end)))
    return windows


def _favour_runs(weights: Array) -> Array:
    """Tells repeated words apart by whether their neighbours are linked too."""
    linked = np.zeros((len(weights) + 2, weights.shape[1] + 2), weights.dtype)
    linked[1:-1, 1:-1] = mutual(weights, 1e-12)
    linked[0, 0] = linked[-1, -1] = 1  # the sentences start and end together
    bonus = linked[:-2, :-2] + linked[2:, 2:]
    bonus *= _RUN_BONUS
    weights *= np.exp(bonus, out=bonus)
    return weights
