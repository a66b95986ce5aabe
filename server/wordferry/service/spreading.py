"""Spreads the sentences of a long text over other workers, a portion at a time."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator, Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace
from itertools import islice
from typing import TypeVar

from wordferry.base.errors import WordferryError
from wordferry.base.threads import compute
from wordferry.engine.backend import Progress
from wordferry.models.routing import Hop, Route
from wordferry.text.glossary import Glossary
from wordferry.translate.batch import run_segments
from wordferry.translate.options import Settings
from wordferry.translate.prepare.segments import SourceSegment
from wordferry.translate.request import Memories, Request, TextOptions, TmOptions, make_request
from wordferry.translate.restore.assembly import TranslatedSegment

LEAST_SENTENCES = 8  # that are worth spreading
_PORTION = 128  # segments: a full batch. A worker has two, so that its batch never runs dry.
_MOST_PORTIONS = 8  # for each worker, since each portion takes its whole text along
_ITEM_COST = 30

_Key = TypeVar("_Key")
Translated = Sequence[TranslatedSegment | WordferryError] | None  # None, for want of memory


@dataclass(frozen=True, slots=True)
class Portion:
    hops: Sequence[Hop]
    settings: Sequence[Settings]
    reading: TextOptions
    terms: Glossary
    segments: Sequence[SourceSegment]  # with their matches

    @property
    def cost(self) -> int:
        return sum([each.sentence.end - each.sentence.start + _ITEM_COST for each in self.segments])

    async def translate(
        self, routes: Sequence[Route], memories: Memories | None
    ) -> list[TranslatedSegment | WordferryError]:
        request = make_request(routes, self.settings, self.reading, self.terms, False, memories)
        async with aclosing(run_segments(request, self.segments)) as run:
            done = {
                at: got async for news in run for at, got in news if not isinstance(got, Progress)
            }
        return [done[at] for at in range(len(self.segments))]


@dataclass(frozen=True, slots=True)
class Spreader:
    request: Request
    hops: Sequence[Hop]
    helpers: int
    ask: Callable[[Portion], Awaitable[Translated]]

    async def __call__(
        self, works: Iterator[tuple[_Key, SourceSegment]], count: int, characters: int
    ) -> AsyncGenerator[list[tuple[_Key, TranslatedSegment | WordferryError]], None]:
        """Yields the results of about `count` works, in any order. A stream's first come soon."""
        share = -(-count // self.helpers)
        largest = max(min(share, _PORTION), share // _MOST_PORTIONS, 1)
        size = 1 if self.request.last.stream else largest
        keys: dict[asyncio.Task[Sequence[TranslatedSegment | WordferryError]], list[_Key]] = {}
        try:
            while True:
                while sum(map(len, keys.values())) + size <= 2 * largest * self.helpers:
                    if not (taken := await compute(lambda: [*islice(works, size)], characters)):  # noqa: B023
                        break
                    own, segments = map(list, zip(*taken, strict=True))
                    keys[asyncio.create_task(self._translated(segments))] = own
                    size = min(2 * size, largest)
                if not keys:
                    return
                for task in (await asyncio.wait(keys, return_when=asyncio.FIRST_COMPLETED))[0]:
                    yield [*zip(keys.pop(task), task.result(), strict=True)]
        finally:
            for task in keys:
                if not task.cancel() and not task.cancelled():
                    task.exception()  # the call has failed already

    async def _translated(
        self, segments: Sequence[SourceSegment]
    ) -> Sequence[TranslatedSegment | WordferryError]:
        """A segment has its terms already, unless they are inside an ICU message."""
        request = self.request
        hops = [request, *filter(None, [request.onward])]
        nested = any(kept.branches for each in segments for kept in each.sentence.kept)
        adapts = bool(request.memories and request.memories.adapter)
        reading = replace(request.options, glossary=(), tm=TmOptions(adapt=adapts))
        terms = request.glossary if nested else Glossary()
        portion = Portion(self.hops, [hop.settings for hop in hops], reading, terms, segments)
        routes = [hop.route for hop in hops]
        return await self.ask(portion) or await portion.translate(routes, request.memories)
