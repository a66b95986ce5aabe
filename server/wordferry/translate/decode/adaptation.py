"""Makes the datastore of a sentence from its near matches, which the model reads once each."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from wordferry.base.errors import CacheTooSmallError
from wordferry.base.recent import Recent
from wordferry.base.results import Match
from wordferry.engine.backend import Datastore, Job
from wordferry.models.routing import Route
from wordferry.translate.prepare.examples import Examples
from wordferry.translate.prepare.segments import SourceSegment
from wordferry.translate.request import Request
from wordferry.translate.steps import Steps

_MARGIN = 3.0  # so that a text on another subject keeps the model's words where they are as good
_KEPT_BYTES, _KEY_BYTES = 100_000_000, 400


class KnownEntries(Recent[tuple[str, str, str], bytes]):
    """Those that models have made in this process, by a scope and a match's two sides."""

    def __init__(self) -> None:
        super().__init__(_KEPT_BYTES, lambda entries: len(entries) + _KEY_BYTES)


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
    margin = _MARGIN * found.strangeness if (found := segment.sentence.matches) else 0.0
    own = Datastore(
        (*[entries for _, entries in useful],), (*[m.similarity for m in matches],), margin
    )
    return SourceSegment(
        segment.sentence, segment.clause_of, False, own if useful else None, matches
    )


class Adapter:
    """For one call, whose sentences share the job of a match that several of them have."""

    def __init__(self, route: Route, known: KnownEntries, owner: str) -> None:
        self._examples, self._known, model = Examples(route), known, route.model
        self._scope = (
            f"{owner} {model.digest} {model.precision} {route.source_tag} {route.target_tag}"
        )
        self._running: dict[tuple[str, str], Job | None] = {}

    def entries(self, matches: Sequence[Match]) -> Steps[list[bytes]]:
        """They are empty for a pair that the model cannot read."""
        keys = [(self._scope, match.source, match.target) for match in matches]
        found = [*map(self._known.get, keys)]
        missing = {at: self._job(matches[at]) for at, own in enumerate(found) if own is None}
        answers = iter((yield [*filter(None, missing.values())]) if missing else ())
        for at, job in missing.items():
            found[at] = made = (
                self._examples.completed(job, next(answers)[0].entries) if job else b""
            )
            self._known.put(keys[at], made)
            self._running.pop((matches[at].source, matches[at].target), None)
        return [entries or b"" for entries in found]

    def _job(self, match: Match) -> Job | None:
        if (key := (match.source, match.target)) not in self._running:
            self._running[key] = self._examples.job(*key)
        return self._running[key]
