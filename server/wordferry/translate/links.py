"""Tells which words of a translation came from which words of its source.

Tags, terms and the checks ask a `LinkSource`, and do not know what kind it is.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Protocol

import numpy as np
import regex
from numpy.typing import NDArray

from wordferry.align.attention import AttentionTask, looks
from wordferry.base.boundaries import WORD_CHARACTER
from wordferry.base.results import PhrasePair, Segment, Span
from wordferry.engine.backend import Decoded, Job
from wordferry.engine.graph import Array
from wordferry.models.links.posteriors import Pair
from wordferry.models.phrase.links import linked
from wordferry.models.routing import Route
from wordferry.text.flow import Mark
from wordferry.translate.steps import Steps

_WORD = regex.compile(rf"\d+(?:[.,]\d+)*|[{WORD_CHARACTER}--\d]+|\S\p{{M}}*", regex.V1)

Links = NDArray[np.float32]  # [source word, target word]


@dataclass(frozen=True, slots=True)
class TokenLinks:
    weights: Array  # [source token, target token]
    score: float | None = None  # the translation's log-probability, if that came with them
    listed_score: float | None = None  # or else the same over a shortlist, which is higher


class LinkSource(Protocol):
    @property
    def guessing(self) -> str:
        """The name of the model, if the links only follow the order of the words."""

    def words(self, pair: Pair) -> Steps[Links]: ...

    def tokens(
        self, source: Sequence[int], target: Sequence[int], scored: bool
    ) -> Steps[TokenLinks | None]:
        """Between the model's own tokens, if it knows those. `scored` asks for the score too."""


def link_source(
    route: Route, phrases: Sequence[PhrasePair], search: tuple[Job, Decoded] | None = None
) -> LinkSource:
    """The best that a model has. `search` is the job that found the translation, and its answer."""
    if phrases:
        return _Phrases(phrases)
    return _Attention(route, search) if route.model.heads else Positions(route.model.name)


@dataclass(frozen=True, slots=True)
class _Attention:
    route: Route
    search: tuple[Job, Decoded] | None
    guessing: str = ""

    def words(self, pair: Pair) -> Steps[Links]:
        task = AttentionTask(self.route, pair)
        if len(task.parts) == 1 and (known := self._watched(task.parts[0])):
            return task.result([known]).confidence()
        answers = yield task.parts
        return task.result([answer[0] for answer in answers]).confidence()

    def tokens(
        self, source: Sequence[int], target: Sequence[int], scored: bool
    ) -> Steps[TokenLinks | None]:
        job = self.route.watching_job(source, target)
        if self.search and (own := self._watched(job)):
            listed = self.search[0].shortlist and self.route.model.manifest.shortlist
            total = sum(own.log_probabilities)
            return TokenLinks(looks(self.route, own), *((None, total) if listed else (total, None)))
        datastore = self.search[0].datastore if self.search and scored else None
        [[forced]] = yield [job.but(scored=scored, datastore=datastore)]
        return TokenLinks(
            looks(self.route, forced), sum(forced.log_probabilities) if scored else None
        )

    def _watched(self, watching: Job) -> Decoded | None:
        """The search's own attention, if it kept that and took the way that this job would."""
        if not self.search:
            return None
        job, best = self.search
        same = watching.source == job.source and watching.prefix == best.tokens
        return best if same and best.complete and len(best.attention) == len(best.tokens) else None


class OnlyWords:
    def tokens(self, source: Sequence[int], target: Sequence[int], scored: bool) -> Steps[None]:
        yield []


@dataclass(frozen=True)
class _Phrases(OnlyWords):
    phrases: Sequence[PhrasePair]
    guessing: str = ""

    def words(self, pair: Pair) -> Steps[Links]:
        yield []
        return linked(self.phrases, *pair)


@dataclass(frozen=True)
class Positions(OnlyWords):
    guessing: str

    def words(self, pair: Pair) -> Steps[Links]:
        yield []
        return diagonal(*pair)


@dataclass(frozen=True)
class ThroughPivot(OnlyWords):
    first: LinkSource
    middle: Segment
    second: LinkSource

    @property
    def guessing(self) -> str:
        return self.first.guessing or self.second.guessing

    def words(self, pair: Pair) -> Steps[Links]:
        before = yield from self.first.words((pair[0], self.middle))
        after = yield from self.second.words((self.middle, pair[1]))
        both: Links = np.minimum(before @ after, np.float32(1))
        return both


def word_pair(
    source: str, target: str, marks: Sequence[Mark], whole: Sequence[Span]
) -> tuple[Segment, Segment]:
    """The words of both sides. A word with a tag inside is cut there, in its copies too.

    The target's `whole` spans count as one word each.
    """
    offsets = sorted({mark.at for mark in marks})
    cuts: dict[str, list[int]] = {}
    source_spans: list[Span] = []
    for word in _WORD.finditer(source):
        inner = offsets[bisect_right(offsets, word.start()) : bisect_left(offsets, word.end())]
        if inner:
            cuts[word[0]] = [offset - word.start() for offset in inner]
        source_spans += pairwise([word.start(), *inner, word.end()])
    target_spans: list[Span] = []
    done = 0
    for start, end in [*whole, (len(target), len(target))]:
        for word in _WORD.finditer(target, done, start):
            inner = [word.start() + offset for offset in cuts.get(word[0], ())]
            target_spans += pairwise([word.start(), *inner, word.end()])
        target_spans += [(start, end)] if start < end else []
        done = end
    return Segment(source, source_spans), Segment(target, target_spans)


def diagonal(source: Segment, target: Segment) -> Links:
    """Links by position alone: how much of each target word's share of its sentence overlaps."""
    rows, columns = (np.linspace(0, 1, len(side.spans) + 1) for side in (source, target))
    overlap = np.minimum.outer(rows[1:], columns[1:]) - np.maximum.outer(rows[:-1], columns[:-1])
    links: Links = (overlap.clip(min=0) * len(target.spans)).astype(np.float32)
    return links
