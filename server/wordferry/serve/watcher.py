"""Keeps the served models equal to a model list, without failing a call."""

import asyncio
import logging
import math
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

from wordferry.base.errors import WordferryError
from wordferry.models.families import open_bundle
from wordferry.serve.model_list import ListedModel, read_model_list
from wordferry.service.catalog import Catalog, LiveCatalog, Offered
from wordferry.service.loading import Found, Loader, unused_name
from wordferry.service.service import Service

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
_RETRY_SECONDS = 60.0  # the cause may have been a lack of memory

_Key = tuple[str, Path, str]  # name, folder and digest


class Watcher:
    """A changed list takes effect whole, once all its models are warm, or not at all."""

    def __init__(self, path: Path, loader: Loader) -> None:
        self._path = path
        self._loader = loader
        self._serving: dict[_Key, Offered] = {}
        self._tried: object = None

    def find(self) -> list[Found]:
        """The bundles of the first list, which are only to be described."""
        listed = read_model_list(self._path)
        return [("", open_bundle(entry.folder, hashed=False)) for entry in listed]

    def first_catalog(self) -> Catalog:
        self._tried = self._state()
        self._serving = self._load(read_model_list(self._path))
        return Catalog(list(self._serving.values()), self._loader.model_cache, self._loader.llms)

    async def watch(self, live: LiveCatalog, tell: Callable[[Catalog | None], None]) -> None:
        """Runs until the loader is abandoned. `tell` gets each new catalog; None is a failure."""
        seen, retry_at = self._tried, math.inf
        while not await asyncio.to_thread(self._loader.abandoned.wait, _POLL_SECONDS):
            before, seen = seen, await asyncio.to_thread(self._state)
            # A file that is still being written looks different at each poll.
            if seen != before or (seen == self._tried and time.monotonic() < retry_at):
                continue
            self._tried, retry_at = seen, math.inf
            try:
                if catalog := await self._reload():
                    tell(catalog)
                    live.replace(catalog)
                    names = (f"{model.name}, {model.digest}" for model in catalog.entries)
                    logger.info("The model list is in effect: %s.", "; ".join(names))
            except Exception as error:
                if self._loader.abandoned.is_set():
                    return
                retry_at = time.monotonic() + _RETRY_SECONDS
                tell(None)
                bug = not isinstance(error, WordferryError)
                logger.error("The models stay as they were. %s", error, exc_info=bug)

    async def _reload(self) -> Catalog | None:
        wanted = await asyncio.to_thread(lambda: self._load(read_model_list(self._path)))
        if list(wanted) == list(self._serving):
            return None
        new = Catalog([model for key, model in wanted.items() if key not in self._serving])
        try:
            await Service(new).warm_up()
        except BaseException:
            await asyncio.to_thread(new.close)
            raise
        self._serving = wanted
        return Catalog(list(wanted.values()), self._loader.model_cache, self._loader.llms)

    def _load(self, entries: Sequence[ListedModel]) -> dict[_Key, Offered]:
        bundles = [open_bundle(entry.folder) for entry in entries]
        taken = {entry.name for entry in entries if entry.name}
        models = {}
        with ExitStack() as on_failure:
            for entry, bundle in zip(entries, bundles, strict=True):
                taken.add(name := entry.name or unused_name(bundle.manifest.name, taken))
                key = (name, bundle.folder, bundle.digest)
                if key in self._serving:
                    models[key] = self._serving[key]
                else:
                    models[key] = self._loader.offer(name, bundle)
                    on_failure.callback(models[key].close)
            on_failure.pop_all()
        return models

    def _state(self) -> object:
        """Changes when the list does, or a file of a bundle in it."""
        try:
            return [(entry, _files(entry.folder)) for entry in read_model_list(self._path)]
        except (WordferryError, OSError) as error:
            return str(error)


def _files(folder: Path) -> list[tuple[str, int, int, int]]:
    """A bundle is two levels deep, and a wrong folder could be far deeper."""
    found = [(str(path), path.stat()) for path in (*folder.glob("*"), *folder.glob("*/*"))]
    return sorted((name, s.st_ino, s.st_size, s.st_mtime_ns) for name, s in found)
