"""The searches of the running sentences, which all take their steps together."""

import logging
from array import array
from collections.abc import Iterator, Mapping

from msgspec import structs

from wordferry.base.errors import SetupError, WordferryError
from wordferry.base.manifest import Decoding
from wordferry.engine.backend import Decoded, Job
from wordferry.engine.kernels.cache import library
from wordferry.engine.kernels.records import Line, Step
from wordferry.engine.rows import Rows, StepModel
from wordferry.engine.search.beam import Search
from wordferry.engine.search.compiled import CompiledSearches
from wordferry.engine.search.constrained import ConstrainedSearch, Spell
from wordferry.engine.step import Feed, Scores

logger = logging.getLogger(__name__)

# A search's hypotheses once it is done, or else the tokens that a streamed one has settled on.
News = tuple[Decoded, ...] | list[int] | WordferryError


class Searches:
    """A search with phrases is a Python object, which is slower. The others are compiled code.

    Where no compiled code may run, all are objects.
    """

    def __init__(self, model: StepModel, decoding: Decoding, places: int, spell: Spell) -> None:
        self._rows, self._decoding, self._spell = model.rows, decoding, spell
        self._compiled_step = model.compiled_step
        self._objects: dict[int, tuple[Search, Job]] = {}
        self._feeds: dict[int, Feed] = {}
        self._compiled: CompiledSearches | None = None
        try:
            self._compiled = CompiledSearches(library("search"), model, decoding, places)
        except SetupError as error:
            logger.warning("The search will be slower. %s", error)
        self.adapts = bool(self._compiled and model.rows.features)

    def add(self, place: int, job: Job) -> None:
        if (job.datastore or job.recorded) and self._compiled and self.adapts:
            self._compiled.datastores.add(place, job)
        if job.phrases:
            self._objects[place] = ConstrainedSearch(job, self._decoding, self._spell), job
        elif self._compiled:
            self._compiled.add(place, job)
        else:
            self._objects[place] = Search(job, self._decoding), job

    def remove(self, place: int) -> None:
        if self._compiled and self._compiled.datastores.held:
            self._compiled.datastores.remove(place)
        if not self._objects.pop(place, None) and self._compiled:
            self._compiled.remove(place)

    def feed(self) -> int:
        """Writes the model's rows, and returns how many there are."""
        self._rows.clear()
        if self._objects:
            self._feeds = {place: search.feed() for place, (search, _) in self._objects.items()}
            write_feeds(self._rows, self._feeds)
        return self._compiled.feed() if self._compiled else self._rows.sizes()[Step.ROWS]

    def advance(self) -> list[tuple[int, News]]:
        """Takes the model's answers, and returns what is new by place."""
        news: list[tuple[int, News]] = []
        if (compiled := self._compiled) and (places := compiled.advance()):
            news = [(place, compiled.news(place)) for place in places]
        return [*self._advance_objects(), *news] if self._objects else news

    def run_on(self, leash: "array[int]") -> list[tuple[int, News]]:
        """After a step with no news, takes more like it if that needs no Python. See `Leash`."""
        if self._objects or not ((compiled := self._compiled) and self._compiled_step):
            return []
        places = compiled.run_on(self._compiled_step, leash)
        return [(place, compiled.news(place)) for place in places]

    def _advance_objects(self) -> Iterator[tuple[int, News]]:
        for place, scores in zip(self._feeds, read_scores(self._rows, self._feeds), strict=True):
            search, job = self._objects[place]
            try:
                search.advance(scores)
            except WordferryError as error:
                yield place, error
                continue
            if search.done and job.datastore and self._compiled and self.adapts:
                _, bits = self._compiled.datastores.outcome(place, job)
                yield place, (*(structs.replace(each, overruled=bits) for each in search.best()),)
            elif search.done or job.stream:
                yield place, search.best() if search.done else [*search.settled()]


def write_feeds(rows: Rows, feeds: Mapping[int, Feed]) -> None:
    """As the first rows of a step."""
    lines: list[int] = []
    banned: list[int] = []
    probed: list[int] = []
    best, observed, longest = 1, 0, 0
    for place, feed in feeds.items():
        first, watched = len(lines) // len(Line), observed if feed.heads else -1
        for beam, (token, parent) in enumerate(zip(feed.tokens, feed.parents, strict=True)):
            lines += (place, beam, parent, token, feed.position, feed.candidates, watched)
        for numbers, pairs in ((banned, feed.banned), (probed, feed.probes)):
            for row, token in pairs:
                numbers += (first + row, token)
        best = max(best, feed.candidates)
        if feed.heads:
            observed, longest = observed + 1, max(longest, feed.source_length)
    for name, numbers in ((Step.LINES, lines), (Step.BANNED, banned), (Step.PROBED, probed)):
        rows.memory[name][: len(numbers)] = numbers
    sizes = (len(lines) // len(Line), best, len(banned) // 2, len(probed) // 2, observed, longest)
    rows.cells[: len(sizes)] = sizes


def read_scores(rows: Rows, feeds: Mapping[int, Feed]) -> Iterator[Scores]:
    arrays, row, probe, observed = rows.arrays(), 0, 0, 0
    for feed in feeds.values():
        own = slice(row, row := row + len(feed.tokens))
        probes = arrays[Step.PROBE_SCORES][probe : (probe := probe + len(feed.probes))].tolist()
        tokens, scores = arrays[Step.BEST_TOKENS][own], arrays[Step.BEST_SCORES][own]
        answer = Scores(tokens.tolist(), scores.tolist(), probes)
        if feed.heads:
            layers, heads = zip(*feed.heads, strict=True)
            answer.attention = arrays[Step.ATTENTION][observed, layers, heads, : feed.source_length]
            observed += 1
        yield answer
