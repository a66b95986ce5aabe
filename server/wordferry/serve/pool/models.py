"""Offers the front a catalog whose models are in the workers, and answers what those ask of it."""

import asyncio
import itertools
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

from wordferry.base.bundle import Bundle
from wordferry.base.caller import Account
from wordferry.base.errors import ModelUnavailableError, ShuttingDownError
from wordferry.base.results import ModelInfo, ModelState
from wordferry.models.families import FAMILIES
from wordferry.models.gate import Gate
from wordferry.models.model import Footprint, RemoteModel
from wordferry.serve.pool import process
from wordferry.serve.pool.hosted import Hosted
from wordferry.serve.pool.link import Take
from wordferry.serve.pool.messages import HEARTBEAT_SECONDS, Report
from wordferry.serve.pool.process import WorkerProcess
from wordferry.serve.pool.workers import Workers
from wordferry.service.catalog import Catalog, Offered
from wordferry.service.config import Config
from wordferry.service.loading import Loader, log_loaded
from wordferry.service.model_cache import OnDemand


class Models:
    """A Loader's `Elsewhere`. That calls it from other threads than the event loop's."""

    def __init__(self, config: Config, loader: Loader) -> None:
        self.workers = Workers(config, loader.device, partial(_Asked, self))
        self.workers.on_change = self._changed
        self._limits, self._loader, self._loop = config.limits, loader, asyncio.get_running_loop()
        self.llms = loader.llms
        self._hosted: dict[Offered, Hosted] = {}
        self._on_demand: dict[int, OnDemand] = {}
        self._counter = itertools.count()
        self._numbers: WeakKeyDictionary[Catalog, int] = WeakKeyDictionary()
        self._catalogs: WeakValueDictionary[int, Catalog] = WeakValueDictionary()

    def load(self, name: str, bundle: Bundle[Any], source: object) -> RemoteModel:
        hosted = self._host(name, lambda: (bundle, source), pinned=True)
        info = asyncio.run_coroutine_threadsafe(self.workers.load(hosted), self._loop).result()
        self._hosted[model := self._remote(hosted, info)] = hosted
        return model

    def offer(self, entry: OnDemand) -> None:
        def opened() -> tuple[Bundle[Any], object]:
            assert entry.stored
            assert entry.stored.open
            return entry.stored.open()

        hosted = self._hosted[entry] = self._host(entry.name, opened, pinned=False)
        entry.on_close = partial(self._close, hosted)
        self._loop.call_soon_threadsafe(self._add, hosted, entry)

    def hosted(self, entry: Offered) -> Hosted | None:
        """None for a language model."""
        return self._hosted.get(entry)

    def number(self, catalog: Catalog) -> int:
        if (number := self._numbers.get(catalog)) is None:
            number = self._numbers[catalog] = next(self._counter)
            self._catalogs[number] = catalog
        return number

    async def call(
        self,
        order: tuple[Any, ...],
        method: str,
        request: Any,
        take: Take | None,
        worker: WorkerProcess,
    ) -> tuple[Any, Account]:
        """`order` has the fields of an Order."""
        if (number := order[0]) not in worker.catalogs:
            entries = self._catalogs[number].entries
            keys = [hosted and hosted.key for hosted in map(self.hosted, entries)]
            worker.link.tell(
                "offer", number, [*zip(keys, (e.info() for e in entries), strict=True)]
            )
            worker.catalogs.add(number)
        answer: tuple[Any, Account] = await worker.link.ask(
            "call", order, method, request, take=take
        )
        return answer

    async def share_memory(self) -> None:
        """Tells the workers, over and over, how much of the memory none of them counts."""
        while True:
            if self._on_demand:
                copies = sum([model.size for model in self.workers.models.values()])
                self.workers.tell("share_memory", self._loader.resident_bytes() + copies)
            await asyncio.sleep(HEARTBEAT_SECONDS)

    async def store(self, key: int) -> tuple[ModelInfo, Footprint]:
        """So that one process downloads and exports a model."""
        try:
            stored = await self._loader.model_cache.store(self._on_demand[key])
        except ModelUnavailableError as error:
            raise error.args[1] from None
        return stored.info, stored.footprint

    def hear(self, worker: WorkerProcess, report: Report) -> None:
        before = worker.last_report
        worker.hear(report)
        for key in report.keys() ^ before.keys():
            self._update(key)
        for key, own in report.items():
            if hosted := self.workers.models.get(key):
                hosted.changed()
                if own.tally and hosted.meter.tally:
                    hosted.meter.tally.add(own.tally)

    def _host(
        self, name: str, opened: Callable[[], tuple[Bundle[Any], object]], pinned: bool
    ) -> Hosted:
        def with_files() -> tuple[Bundle[Any], Sequence[str], object]:
            bundle, source = opened()
            return bundle, self._loader.needed_files(bundle), source

        return Hosted(name, with_files, self.workers.ready, self.workers.is_down, pinned)

    def _remote(self, hosted: Hosted, info: ModelInfo) -> RemoteModel:
        close = partial(self._close, hosted) if hosted.pinned else lambda: None
        where = (info.device, info.precision, Gate(hosted, self._limits), close)
        return RemoteModel(hosted.name, FAMILIES[info.family], info.digest, *where, info)

    def _add(self, hosted: Hosted, entry: OnDemand) -> None:
        self.workers.models[hosted.key], self._on_demand[hosted.key] = hosted, entry

    def _close(self, hosted: Hosted) -> None:
        def close() -> None:
            self.workers.unload(hosted)
            self._on_demand.pop(hosted.key, None)
            for entry in [entry for entry, own in tuple(self._hosted.items()) if own is hosted]:
                del self._hosted[entry]

        with suppress(RuntimeError):  # the loop has closed, and the workers with it
            self._loop.call_soon_threadsafe(close)

    def _changed(self) -> None:
        for key in tuple(self.workers.models):
            self._update(key)

    def _update(self, key: int) -> None:
        """A model on demand counts as loaded while any worker has it."""
        if hosted := self.workers.models.get(key):
            hosted.changed()
        if not (hosted and (entry := self._on_demand.get(key)) and entry.stored):
            return
        if not any(key in worker.last_report for worker in self.workers.ready):
            entry.model = None
        elif not entry.model:
            entry.model = self._remote(hosted, replace(entry.stored.info, state=ModelState.LOADED))
            log_loaded(entry.model.info())
            self._loader.model_cache.on_load(entry.model)


class _Asked:
    """The methods that one worker may call."""

    log = staticmethod(process.log)

    def __init__(self, models: Models, worker: WorkerProcess) -> None:
        self._models, self._workers, self._worker = models, models.workers, worker
        self.report, self.store = partial(models.hear, worker), models.store
        self.ask, self.choose = models.llms.ask, models.llms.choose

    async def borrow(self, key: int) -> tuple[Bundle[Any], object]:
        if not (model := self._workers.models.get(key)):
            raise ShuttingDownError()
        return await model.lend(self._worker)

    def give_back(self, key: int) -> None:
        if model := self._workers.models.get(key):
            model.take_back(self._worker)

    async def spread(self, order: tuple[Any, ...], cost: int, portion: bytes) -> object:
        work = partial(self._models.call, order, "translate_portion", portion, None)
        return await self._workers.run(work, cost)
