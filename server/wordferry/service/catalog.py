"""All that one server has loaded, and its replacement while calls are in flight."""

import asyncio
import logging
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache, partial

from wordferry.align.aligner import Aligner
from wordferry.models.model import AlignerModel, Loaded, Model
from wordferry.models.routing import find_route

logger = logging.getLogger(__name__)


class Catalog:
    def __init__(self, models: Sequence[Loaded]) -> None:
        self.models = tuple(models)
        self.translating = [model for model in models if isinstance(model, Model)]
        self.route = lru_cache(maxsize=1024)(partial(find_route, self.translating))
        aligning = [model for model in models if isinstance(model, AlignerModel)]
        aligning += [model.aligner for model in self.translating if model.aligner]
        self.aligner = Aligner(self.translating, aligning)

    def close(self) -> None:
        for model in self.models:
            model.close()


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
        return [*{m: None for catalog in (self.current, *self._calls) for m in catalog.models}]

    def close(self) -> None:
        for model in self.models():
            model.close()

    def _retire(self, catalog: Catalog) -> None:
        for model in {*catalog.models} - {*self.models()}:
            asyncio.get_running_loop().run_in_executor(None, _unload, model)


def _unload(model: Loaded) -> None:
    model.close()
    logger.info("Unloaded %s, %s.", model.name, model.digest)
