"""Makes the datastore of a sentence from its near matches, which the model reads once each."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Protocol

from wordferry.base.errors import CacheTooSmallError
from wordferry.base.results import Match
from wordferry.engine.backend import Datastore, Job
from wordferry.models.routing import Route
from wordferry.translate.prepare.examples import Examples
from wordferry.translate.prepare.segments import SourceSegment
from wordferry.translate.request import Request
from wordferry.translate.steps import Steps


class KnownEntries(Protocol):
    """Those that one model has made for one caller's matches. Any may have been forgotten."""

    def get(self, matches: Sequence[Match]) -> list[bytes | None]: ...
    def put(self, match: Match, entries: bytes) -> None: ...


def with_datastore(request: Request, segment: SourceSegment) -> Steps[SourceSegment]:
    adapter, matches = request.memories and request.memories.adapter, segment.sentence.matches
    if not (adapter and matches) or segment.datastore:
        return segment
    with suppress(CacheTooSmallError):
        entries = yield from adapter.entries(matches.near)
        return leaning_on(segment, zip(matches.near, entries, strict=True))
    return segment


def leaning_on(segment: SourceSegment, examples: Iterable[tuple[Match, bytes]]) -> SourceSegment:
    useful = [each for each in examples if each[1]]
    matches = [match for match, _ in useful]
    own = Datastore((*[entries for _, entries in useful],), (*[m.similarity for m in matches],))
    return SourceSegment(
        segment.sentence, segment.clause_of, False, own if useful else None, matches
    )


class Adapter:
    """For one call, whose sentences share the job of a match that several of them have."""

    def __init__(self, route: Route, known: KnownEntries) -> None:
        self.examples, self._known = Examples(route), known
        self._running: dict[tuple[str, str], Job | None] = {}

    def entries(self, matches: Sequence[Match]) -> Steps[list[bytes]]:
        """They are empty for a pair that the model cannot read."""
        found = self._known.get(matches)
        missing = {at: self._job(matches[at]) for at, own in enumerate(found) if own is None}
        answers = iter((yield [*filter(None, missing.values())]) if missing else ())
        for at, job in missing.items():
            found[at] = made = (
                self.examples.completed(job, next(answers)[0].entries) if job else b""
            )
            self._known.put(matches[at], made)
            self._running.pop((matches[at].source, matches[at].target), None)
        return [entries or b"" for entries in found]

    def _job(self, match: Match) -> Job | None:
        if (key := (match.source, match.target)) not in self._running:
            self._running[key] = self.examples.job(*key)
        return self._running[key]
