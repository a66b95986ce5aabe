"""A worker's side: it holds the models that the front names, and answers calls with a Service."""

import asyncio
import itertools
import logging
import os
import pickle
import socket
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import psutil

from wordferry.base.bundle import Bundle
from wordferry.base.caller import Account, Caller, current_caller
from wordferry.base.errors import WordferryError
from wordferry.base.meter import Tally
from wordferry.base.results import ModelInfo
from wordferry.engine import threads
from wordferry.engine.device import Device
from wordferry.models.model import Footprint, Loaded
from wordferry.serve.logs import describe_exception
from wordferry.serve.pool.link import Link
from wordferry.serve.pool.messages import (
    BUSY_REPORT_SECONDS,
    HEARTBEAT_SECONDS,
    ModelReport,
    Order,
    Report,
)
from wordferry.serve.protocol.handlers import HANDLERS, REQUESTS
from wordferry.service.calls import CallRecord
from wordferry.service.catalog import Catalog, Offered
from wordferry.service.config import DEFAULT_MEMORY, Config
from wordferry.service.loading import Loader
from wordferry.service.model_cache import ModelCache, OnDemand, Stored
from wordferry.service.service import Service
from wordferry.service.spreading import Portion, Translated
from wordferry.service.stores import Stores

_LEAST_ALLOWANCE = 300_000_000  # bytes for each worker's models on demand, unless there is a limit


class Worker:
    """Its public methods are the front's to call. A key names a model there."""

    def __init__(self, files: socket.socket) -> None:
        self._link, self._loop, self._files = Link(self), asyncio.get_running_loop(), files
        self._borrowing = threading.Lock()
        self._entries: dict[int, Offered] = {}
        self._services: dict[int, Service] = {}  # by the number of their catalog
        self._model_cache: ModelCache | None = None
        self._shared_bytes = 0
        self._draining: asyncio.Future[Any] | None = None

    @classmethod
    async def serve(cls, calls: socket.socket, files: socket.socket) -> None:
        """Until the front has gone."""
        worker = cls(files)
        await worker._link.connect(calls)
        logging.getLogger().addHandler(_Forwarder(worker._link))
        for name in ("calls", "model_cache"):
            logging.getLogger(f"wordferry.service.{name}").setLevel(logging.INFO)
        reported, busy = 0.0, False
        while not worker._link.gone.is_set():
            await asyncio.sleep(BUSY_REPORT_SECONDS)
            was_busy, busy = busy, any(each.catalog.calls for each in worker._services.values())
            if busy or was_busy or time.monotonic() - reported >= HEARTBEAT_SECONDS:
                worker._report()
                reported = time.monotonic()

    async def start(self, config: Config, device: Device, workers: int, spare_threads: int) -> None:
        """`config` is that of this worker alone, but for its memory, which all of them share."""
        self._config, self._workers = config, workers
        self._loader, self._stores = Loader(config, device, self._link.ask), Stores(config)
        threads.PROCESS.limit(config.threads or 1, spare_threads)

    async def load(self, key: int, name: str) -> ModelInfo:
        model: Loaded = await asyncio.to_thread(self._load, key, name, False)
        try:
            await Service(Catalog([model])).warm_up()
        except BaseException:
            await asyncio.to_thread(model.close)
            raise
        self._entries[key] = model
        self._report()
        return model.info()

    def unload(self, key: int) -> None:
        if entry := self._entries.pop(key, None):
            services = self._services.items()
            self._services = {n: s for n, s in services if entry not in s.catalog.current.entries}
            self._loop.run_in_executor(None, entry.close)

    def offer(self, number: int, entries: Sequence[tuple[int | None, ModelInfo]]) -> None:
        """A catalog. Its models that are not loaded are on demand. A language model has no key."""
        llms = self._loader.llms
        for key, info in entries:
            if key is not None and key not in self._entries:
                self._entries[key] = OnDemand(info, partial(self._store, key))
        own = [
            llms.model(info.name) if key is None else self._entries[key] for key, info in entries
        ]
        self._services[number] = Service(Catalog(own, self._cache(), llms), (), self._stores)

    def lend_threads(self, lent: bool) -> None:
        threads.PROCESS.lend(lent)

    def share_memory(self, size: int) -> None:
        """That of the front, with the weights that it holds for all the workers."""
        self._shared_bytes = size
        if self._model_cache:
            self._model_cache.shrink()

    def drain(self, seconds: float) -> None:
        drains = (service.drain(seconds) for service in self._services.values())
        self._draining = asyncio.gather(*drains)

    async def report(self) -> None:
        self._report()

    async def call(self, fields: tuple[Any, ...], method: str, request: Any) -> tuple[Any, Account]:
        """A method of the protocol with its message's bytes, or one of the Service's own."""
        order = Order(*fields)
        service, caller = self._services[order.catalog], Caller(*order[1:])
        caller.ask_helper = partial(self._ask_helper, order)
        try:
            with service.calls.open(CallRecord("", method, {}, caller, time.monotonic()), grace=1):
                answer = await self._answer(service, method, request)
        except WordferryError as error:
            answer = error
        return answer, caller.account()

    async def _answer(self, service: Service, method: str, request: Any) -> object:
        if method == "translate_portion":
            return pickle.dumps(await service.translate_portion(pickle.loads(request)))
        if method not in HANDLERS:
            return await getattr(service, method)(*request)

        numbers = itertools.count()

        async def write(message: Any) -> None:
            await self._link.send_part((next(numbers), message.SerializeToString()))

        response: Any = await HANDLERS[method](service, REQUESTS[method].FromString(request), write)
        return None if response is None else response.SerializeToString()

    async def _ask_helper(self, order: Order, portion: Portion) -> Translated:
        """The front only passes the bytes on."""
        fields = (*order._replace(admitted=True, helpers=1),)
        answer, account = await self._link.ask(
            "spread", fields, portion.cost, pickle.dumps(portion)
        )
        current_caller().add(account)
        if isinstance(answer, WordferryError):
            raise answer
        translated: Translated = pickle.loads(answer)
        return translated

    def _report(self) -> None:
        report: Report = {}
        for key, entry in self._entries.items():
            if model := entry.model if isinstance(entry, OnDemand) else entry:
                meter = (queue := model.gate.queue).meter
                report[key] = ModelReport(queue.load(), meter.pace, meter.take_tally())
        self._link.tell("report", report)

    def _cache(self) -> ModelCache:
        """It counts as if every worker took what this one does, so each keeps to its share."""

        def measure() -> int:
            memory = psutil.Process().memory_info()
            return (
                self._workers * int(memory.rss - getattr(memory, "shared", 0)) + self._shared_bytes
            )

        if not self._model_cache:
            allowance = max(DEFAULT_MEMORY, self._workers * _LEAST_ALLOWANCE)
            limit = self._config.memory_bytes or measure() + allowance
            self._model_cache = ModelCache(limit, measure)
            self._model_cache.on_load = lambda model: self._report()
        return self._model_cache

    def _store(self, key: int) -> Stored:
        info, (resident, working, shared) = self._ask_from_thread("store", key)
        size = Footprint(self._workers * (resident - shared) + shared, self._workers * working)
        return Stored(info, size, partial(self._load, key, info.name, True))

    def _load(self, key: int, name: str, on_demand: bool) -> Any:
        with self._borrowing:
            bundle, source = self._ask_from_thread("borrow", key)
            files = _receive_files(self._files, len(bundle.copies))
        give_back = partial(self._loop.call_soon_threadsafe, self._link.tell, "give_back", key)
        try:
            own: Bundle[Any] = replace(bundle, copies=dict(zip(bundle.copies, files, strict=True)))
            model = self._loader.load(name, own, source, sharing=on_demand)
        except BaseException:
            give_back()
            raise
        finally:
            for file in files:
                os.close(file)

        def close() -> None:
            model.close()
            give_back()

        model.gate.queue.meter.tally = Tally()
        closing: Loaded = replace(model, close=close)
        return closing

    def _ask_from_thread(self, method: str, key: int) -> Any:
        return asyncio.run_coroutine_threadsafe(self._link.ask(method, key), self._loop).result()


def _receive_files(end: socket.socket, count: int) -> list[int]:
    if sys.platform == "win32":
        return []
    return socket.recv_fds(end, 1, count)[1]


class _Forwarder(logging.Handler):
    """The front writes the log."""

    def __init__(self, link: Link) -> None:
        super().__init__()
        self._link, self._loop = link, asyncio.get_running_loop()
        self._thread = threading.get_ident()

    def emit(self, record: logging.LogRecord) -> None:
        said = (record.getMessage(), describe_exception(record), current_caller().request_id)
        tell = partial(self._link.tell, "log", record.name, record.levelno, *said)
        if threading.get_ident() == self._thread:
            tell()  # so a failure's cause is in the log before its caller hears of it
        else:
            with suppress(RuntimeError):  # the loop has closed
                self._loop.call_soon_threadsafe(tell)
