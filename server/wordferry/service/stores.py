"""What a server keeps for its callers, and the part of it that one call asks for."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from wordferry.base.caller import current_caller
from wordferry.base.threads import compute
from wordferry.models.routing import Direction, Hop, Route
from wordferry.service.config import Config
from wordferry.service.files import Job
from wordferry.service.glossaries import Glossaries
from wordferry.service.tms import Tms
from wordferry.text.glossary import Glossary
from wordferry.text.memory.index import Index
from wordferry.translate.decode.adaptation import Adapter, KnownEntries
from wordferry.translate.request import Memories, TextOptions, TmOptions

_PAIR_CHARACTERS = 40  # indexing one takes as long as reading so many


@dataclass(frozen=True, slots=True)
class Wording:
    """A call's terms and memories, for its two languages."""

    terms: Glossary
    indexes: Sequence[Index] = ()

    async def with_catalogue(self, job: Job) -> "Wording":
        """What people have translated in a file comes last, and so counts the most."""
        indexes, pairs = [*self.indexes], job.file.pairs
        if pairs and job.characters:
            build = partial(Index, job.file.source.name, pairs)
            indexes.append(await compute(build, _PAIR_CHARACTERS * len(pairs)))
        if indexes:
            job.tell_keys_apart()
        return replace(self, indexes=indexes)


class Stores:
    """Each process has its own. They meet on the disk."""

    def __init__(self, config: Config) -> None:
        self.glossaries, self.tms = Glossaries(config.glossaries), Tms(config.tms)
        self._entries = KnownEntries()

    async def wording(
        self,
        terms: Glossary,
        reading: TextOptions,
        hops: Sequence[Hop],
        direction: Direction,
        detected: bool,
    ) -> Wording:
        """`terms` are the request's own."""
        if not (reading.stored or reading.tm.given):
            return Wording(terms)
        owner, source = current_caller().key, hops[0].source

        def read() -> Wording:
            asked = (owner, source, hops[-1].target, detected)
            stored = [self.glossaries.compiled(name, *asked) for name in reading.stored]
            indexes = self.tms.indexes(reading.tm, owner, (source, direction.target_tag), detected)
            return Wording(terms.over(stored), indexes)

        return await asyncio.to_thread(read)

    def memories(
        self, routes: Sequence[Route], wording: Wording, asked: TmOptions
    ) -> Memories | None:
        if not wording.indexes:
            return None
        return Memories(wording.indexes, asked.threshold, self.adapter(routes, asked))

    def adapter(self, routes: Sequence[Route], asked: TmOptions) -> Adapter | None:
        """None through a pivot, for which a memory has no pairs."""
        if not (asked.leans and len(routes) == 1 and routes[0].model.adapts):
            return None
        return Adapter(routes[0], self._entries, current_caller().key)
