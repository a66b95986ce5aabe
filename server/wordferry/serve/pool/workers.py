"""Keeps the workers running with their models, and gives each piece of work to one of them."""

import asyncio
import logging
import os
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from operator import attrgetter
from typing import Any

from wordferry.base.errors import EngineDownError, SetupError, WordferryError
from wordferry.base.machine import available_cores
from wordferry.base.results import ModelInfo
from wordferry.engine.device import Device
from wordferry.serve.pool.hosted import Hosted
from wordferry.serve.pool.link import GoneError
from wordferry.serve.pool.process import WorkerProcess
from wordferry.service.config import Config

logger = logging.getLogger(__name__)

_MOST_DEATHS = 3  # work that this many workers died with may be what kills them
_SUSPECT_SECONDS = 2.0  # a worker that is stalled for longer gets no new work
_FIRST_START_SECONDS = 600.0
_START_MARGIN = 3  # a replacement may take this many times as long as the first workers did
_LONGEST_PAUSE = 30.0  # between tries to start a worker
_MOST_LENT = 8  # threads for one sentence, whose steps have too few parts for more
_LOADING_COST = 1000  # characters; a worker that has a model is preferred until it is so far behind


class DeadlyError(WordferryError):
    template = f"{_MOST_DEATHS} workers in a row died with this text."


class Workers:
    """Only the event loop's thread uses it. `local` gives the methods that a worker may call."""

    def __init__(
        self, config: Config, device: Device, local: Callable[[WorkerProcess], object]
    ) -> None:
        if os.name == "nt":
            raise SetupError("Windows cannot hand a model to worker processes. Use --workers 1.")
        self.count, self._cores = config.workers or 1, available_cores()
        if self.count > self._cores:
            logger.warning("%d workers will share %d core(s).", self.count, self._cores)
        self.ready: list[WorkerProcess] = []
        self.models: dict[int, Hosted] = {}
        self.on_change: Callable[[], None] = lambda: None  # of the workers that are ready
        threads = config.threads or max(1, self._cores // self.count)
        self._config, self._local = replace(config, workers=1, threads=threads), local
        self._device = device.with_threads(threads)
        self._lent = min(self._cores, _MOST_LENT) if threads == 1 and not config.threads else 0
        self._busy: set[WorkerProcess] = set()
        self._starting = 0
        self._cannot_start = False
        self._first_failure: WordferryError | None = None
        self._start_seconds = _FIRST_START_SECONDS
        self._changed = asyncio.Event()
        self._keepers: list[asyncio.Task[None]] = []

    def is_down(self) -> bool:
        return self._cannot_start and not self.ready

    async def start(self) -> None:
        began = time.monotonic()
        self._keepers = [asyncio.create_task(self._keep()) for _ in range(self.count)]
        while len(self.ready) < self.count:
            await self._changed.wait()
            if self._first_failure:
                raise SetupError(f"A worker cannot start. {self._first_failure}")
        self._start_seconds = _START_MARGIN * (time.monotonic() - began)

    async def close(self) -> None:
        for keeper in self._keepers:
            keeper.cancel()
        await asyncio.gather(*self._keepers, return_exceptions=True)
        for model in self.models.values():
            model.close()

    def tell(self, method: str, *arguments: object) -> None:
        for worker in self.ready:
            worker.link.tell(method, *arguments)

    async def load(self, model: Hosted) -> ModelInfo:
        """In every worker, and from now on in every replacement."""
        began = time.monotonic()
        await self._choose(())
        self.models[model.key], workers = model, [*self.ready]
        loads = (self._load(worker, model) for worker in workers)
        outcomes = await asyncio.gather(*loads, return_exceptions=True)
        for worker, outcome in zip(workers, outcomes, strict=True):
            if isinstance(outcome, BaseException):
                self.unload(model)
                if isinstance(outcome, GoneError):
                    raise WordferryError(f"{model.name} ends a worker. {await worker.ending()}")
                raise outcome
            info = outcome
        self._start_seconds += _START_MARGIN * (time.monotonic() - began)
        return info

    def unload(self, model: Hosted) -> None:
        self.models.pop(model.key, None)
        self.tell("unload", model.key)
        model.close()

    async def run(
        self,
        work: Callable[[WorkerProcess], Awaitable[Any]],
        cost: int,
        models: Sequence[Hosted] = (),
        preferred: WorkerProcess | None = None,
    ) -> Any:
        """On the worker with the least to do. If that dies, another starts it again."""
        for _ in range(_MOST_DEATHS):
            worker = preferred if preferred in self.ready else await self._choose(models)
            assert worker
            self._charge(worker, cost)
            try:
                return await work(worker)
            except GoneError:
                self._retire(worker)
            finally:
                self._charge(worker, -cost)
        raise DeadlyError()

    async def _choose(self, models: Sequence[Hosted]) -> WorkerProcess:
        while not self.ready:
            if self._cannot_start and not self._starting:
                raise EngineDownError()
            await self._changed.wait()
        wanted = [model.key for model in models if not model.pinned]
        if (
            not wanted
            and (best := min(self.ready, key=attrgetter("cost"))).stalled < _SUSPECT_SECONDS
        ):
            return best

        def burden(worker: WorkerProcess) -> tuple[bool, int]:
            lacking = sum([key not in worker.last_report for key in wanted])
            return worker.stalled >= _SUSPECT_SECONDS, worker.cost + lacking * _LOADING_COST

        return min(self.ready, key=burden)

    def _charge(self, worker: WorkerProcess, cost: int) -> None:
        """While few workers are busy, they may use the idle ones' cores."""
        worker.cost += cost
        if not self._lent or bool(worker.cost) == (worker in self._busy):
            return
        self._busy ^= {worker}
        lent = len(self._busy) * self._lent <= self._cores
        for each in self._busy:
            if each.lent_threads != lent:
                each.lent_threads = lent
                each.link.tell("lend_threads", lent)

    async def _keep(self) -> None:
        """Runs one worker after another."""
        pause, stall = 0.0, self._config.stall_timeout
        while True:
            worker, was_ready = WorkerProcess(), False
            self._starting += 1
            try:
                await worker.start(self._local(worker))
                cause = await self._prepare(worker, stall + self._start_seconds)
                self._starting -= 1
                if was_ready := not cause:
                    self._cannot_start = False
                    self.ready.append(worker)
                    self._announce()
                    cause = await worker.watch(stall)
            except OSError as error:
                self._starting -= 1
                cause = WordferryError(f"No process can be made: {error.strerror}.")
            finally:
                with suppress(AttributeError):  # it never had a process
                    worker.kill()
            self._cannot_start, self._first_failure = not was_ready, self._first_failure or cause
            self._retire(worker)
            for model in self.models.values():
                model.take_back(worker, wholly=True)
                if was_ready and model.meter.tally and model.key in worker.last_report:
                    model.meter.tally.restarts += 1
            logger.error(
                "A worker %s. %s", "is being replaced" if was_ready else "cannot start", cause
            )
            pause = 0.0 if was_ready else min(max(2 * pause, 1.0), _LONGEST_PAUSE)
            await asyncio.sleep(pause)

    async def _prepare(self, worker: WorkerProcess, seconds: float) -> WordferryError | None:
        """Gives a new worker the models, which may change meanwhile. Returns why it could not."""
        has: set[int] = set()
        try:
            async with asyncio.timeout(min(seconds, _FIRST_START_SECONDS + self._start_seconds)):
                await worker.link.ask("start", self._config, self._device, self.count, self._lent)
                while missing := [m for m in self.models.values() if m.pinned and m.key not in has]:
                    await self._load(worker, missing[0])
                    has.add(missing[0].key)
        except TimeoutError:
            return WordferryError(f"Its process was not ready after {seconds:.0f} seconds.")
        except GoneError:
            return await worker.ending()
        except WordferryError as error:
            return error
        for key in has - self.models.keys():
            worker.link.tell("unload", key)
        return None

    async def _load(self, worker: WorkerProcess, model: Hosted) -> ModelInfo:
        worker.loading += 1
        try:
            info: ModelInfo = await worker.link.ask("load", model.key, model.name)
            return info
        finally:
            worker.loading -= 1

    def _retire(self, worker: WorkerProcess) -> None:
        if worker in self.ready:
            self.ready.remove(worker)
        self._announce()

    def _announce(self) -> None:
        changed, self._changed = self._changed, asyncio.Event()
        changed.set()
        self.on_change()
