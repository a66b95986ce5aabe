"""Keeps the datastore entries that a model has made of a memory's sentences."""

from collections.abc import Sequence
from pathlib import Path

from wordferry.base.recent import Recent
from wordferry.base.results import Match
from wordferry.models.routing import Route

_KEPT_BYTES, _KEY_BYTES = 100_000_000, 400


class EntryCache:
    def __init__(self, folder: Path | None) -> None:
        self.recent = Recent[tuple[str, str, str], bytes](
            _KEPT_BYTES, lambda own: len(own) + _KEY_BYTES
        )

    def forget(self, owner: str, name: str) -> None:
        pass


class Known:
    def __init__(self, cache: EntryCache, route: Route, owner: str) -> None:
        self._cache, model = cache, route.model
        self._scope = (
            f"{owner} {model.digest} {model.precision} {route.source_tag} {route.target_tag}"
        )

    def get(self, matches: Sequence[Match]) -> list[bytes | None]:
        return [self._cache.recent.get((self._scope, *match[:2])) for match in matches]

    def put(self, match: Match, entries: bytes) -> None:
        self._cache.recent.put((self._scope, *match[:2]), entries)
