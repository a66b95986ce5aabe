"""All that one server offers, and its replacement while calls are in flight."""

import asyncio
import logging
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, nullcontext
from typing import cast

from wordferry.align.aligner import Aligner
from wordferry.models.model import AlignerModel, Loaded, Model
from wordferry.models.router import Router
from wordferry.models.routing import Hop, Route
from wordferry.service.language_models import LanguageModels
from wordferry.service.model_cache import ModelCache, OnDemand

logger = logging.getLogger(__name__)


Offered = Loaded | OnDemand


class Catalog:
    """`translating` and `aligner` have only the models that are always loaded."""

    def __init__(
        self,
        entries: Sequence[Offered],
        model_cache: ModelCache | None = None,
        llms: LanguageModels | None = None,
    ) -> None:
        self.llms, self.second = llms, llms.second if llms else None
        self.entries, self.model_cache = tuple(entries), model_cache
        self.router = Router([entry.info() for entry in entries])
        self.translating = [model for model in entries if isinstance(model, Model)]
        self._named = {entry.name: entry for entry in entries}
        self._aligning = [model for model in entries if isinstance(model, AlignerModel)]
        self._aligning += [model.aligner for model in self.translating if model.aligner]
        self.aligner = Aligner(self.translating, self._aligning)

    @property
    def models(self) -> list[Loaded]:
        """Those that are in memory now."""
        return in_memory(self.held)

    @property
    def held(self) -> list[Offered]:
        """With the model for second opinions, which no caller can name unless it is offered."""
        return [*dict.fromkeys([*self.entries, *filter(None, [self.second])])]

    def named(self, names: Sequence[str]) -> list[Offered]:
        return [self._named[name] for name in names]

    @asynccontextmanager
    async def holding(
        self, hops: Sequence[Hop], characters: int, patient: bool = True
    ) -> AsyncIterator[list[Route]]:
        """Keeps the hops' models in memory, for a call with so much text."""
        entries = [self._named[hop.model] for hop in hops]
        wanted = [entry for entry in dict.fromkeys(entries) if isinstance(entry, OnDemand)]
        async with (
            self.model_cache.holding(wanted, characters, patient)
            if self.model_cache and wanted
            else nullcontext()
        ):
            models = cast(list[Model], in_memory(entries))
            yield [*map(Route.of, models, hops, range(len(hops)))]

    def aligner_with(self, routes: Sequence[Route]) -> Aligner:
        held = [route.model for route in routes if route.model not in self.translating]
        return Aligner([*held, *self.translating], self._aligning) if held else self.aligner

    def close(self) -> None:
        for entry in self.entries:
            entry.close()


class LiveCatalog:
    """A call keeps the catalog that it began with. A model closes once no catalog in use has it.

    Only the event loop's thread changes it.
    """

    def __init__(self, catalog: Catalog) -> None:
        self.current = catalog
        self._calls: Counter[Catalog] = Counter()

    def lease(self) -> Catalog:
        self._calls[self.current] += 1
        return self.current

    def release(self, catalog: Catalog) -> None:
        self._calls[catalog] -= 1
        if not self._calls[catalog]:
            del self._calls[catalog]
            if catalog is not self.current:
                self._retire(catalog)

    def replace(self, catalog: Catalog) -> None:
        old, self.current = self.current, catalog
        if old not in self._calls:
            self._retire(old)

    @property
    def calls(self) -> int:
        return sum(tuple(self._calls.values()))

    def models(self) -> list[Loaded]:
        """The current ones, and those on which calls are finishing."""
        return in_memory(self._entries())

    def close(self) -> None:
        for entry in self._entries():
            entry.close()

    def _entries(self) -> list[Offered]:
        return [*{e: None for catalog in (self.current, *self._calls) for e in catalog.held}]

    def _retire(self, catalog: Catalog) -> None:
        for model in {*catalog.entries} - {*self._entries()}:
            asyncio.get_running_loop().run_in_executor(None, _unload, model)


def in_memory(entries: Sequence[Offered]) -> list[Loaded]:
    models = (entry.model if isinstance(entry, OnDemand) else entry for entry in entries)
    return [model for model in models if model]


def _unload(model: Offered) -> None:
    model.close()
    logger.info("Unloaded %s, %s.", model.name, model.digest)
