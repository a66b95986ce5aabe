"""Loads models when a call needs them, and unloads idle ones to keep the process under a limit."""

import asyncio
import gc
import logging
import threading
import time
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from concurrent.futures import Future
from contextlib import asynccontextmanager
from contextvars import Context
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import psutil

from wordferry.base.bundle import Bundle
from wordferry.base.errors import MemoryTooSmallError, ModelUnavailableError, WordferryError
from wordferry.base.heap import trim
from wordferry.base.results import ModelInfo, ModelState
from wordferry.models.model import Footprint, Loaded, Model, RemoteModel

logger = logging.getLogger(__name__)

_T = TypeVar("_T")
_FULL_BATCH_CHARACTERS = 8000  # about so much text fills a model's batch
_LEAST_CHARACTERS = 200
_SPARE_BYTES = 48_000_000  # for what calls hold themselves, and libraries that load late
_PATIENCE_SECONDS = 3.0  # a call that has waited longer for memory is no longer overtaken
_RETRY_SECONDS = 3.0  # until then, a model that has failed fails its calls at once


class NoRoomError(Exception):
    """The models could be had only once other calls have ended."""


@dataclass(frozen=True, slots=True)
class Stored:
    """A model whose bundle is on disk."""

    info: ModelInfo
    footprint: Footprint
    load: Callable[[], Model]
    open: Callable[[], tuple[Bundle[Any], object]] | None = None  # checked, and with its source


@dataclass(slots=True, eq=False)
class OnDemand:
    """A model that is offered, whether or not it is in memory."""

    offer: ModelInfo
    store: Callable[[], Stored]  # may download and export it
    stored: Stored | None = None
    model: Model | RemoteModel | None = None
    on_close: Callable[[], None] = lambda: None
    # The rest is the model cache's.
    characters: int = 0  # of the calls that hold it
    used: float = 0.0
    task: asyncio.Task[None] | None = None  # that stores or loads it
    failure: tuple[float, WordferryError] | None = None

    @property
    def name(self) -> str:
        return self.offer.name

    @property
    def digest(self) -> str:
        return self.info().digest

    def info(self) -> ModelInfo:
        if model := self.model:
            return model.info()
        return replace(self.stored.info, state=ModelState.STORED) if self.stored else self.offer

    def close(self) -> None:
        model, self.model = self.model, None
        if model:
            model.close()
        self.on_close()

    def reserved(self, characters: int) -> float:
        """The bytes that the process may yet grow by, if calls of this size hold it."""
        assert self.stored
        size = self.stored.footprint
        coming = size.resident if characters and not self.model else 0
        return coming + size.working * min(1, characters / _FULL_BATCH_CHARACTERS)


@dataclass(slots=True, eq=False)
class _Claim:
    models: Sequence[OnDemand]
    characters: int
    patient: bool
    made: float = field(default_factory=time.monotonic)
    granted: asyncio.Future[None] = field(default_factory=asyncio.Future)


class ModelCache:
    """What counts is the memory that the process has now, and what the calls in flight may add.

    A call takes all its models at once, so no two calls wait for each other. Only the event
    loop's thread uses the model cache.
    """

    def __init__(self, limit: int, measure: Callable[[], int] | None = None) -> None:
        self.on_load: Callable[[Loaded], None] = lambda model: None
        self._limit, self._measure = limit, measure or resident_bytes
        self._present: dict[OnDemand, None] = {}  # loaded or held
        self._claims: deque[_Claim] = deque()
        self._unloading: asyncio.Task[None] | None = None

    async def store(self, each: OnDemand) -> Stored:
        if not each.stored:
            await self._await(each, self._store)
        assert each.stored
        return each.stored

    def shrink(self) -> None:
        """For when another process has taken memory. The model that was used last stays."""
        if len(idle := self._idle()) > 1 and self._measure() > self._limit:
            self._unload(min(idle, key=lambda each: each.used))

    @asynccontextmanager
    async def holding(
        self, models: Sequence[OnDemand], characters: int, patient: bool = True
    ) -> AsyncIterator[None]:
        """Each has its `model` for the length of the block.

        Unless it is `patient`, it raises NoRoomError rather than wait for another call to end.
        """
        for each in models:
            if (size := (await self.store(each)).footprint.resident) > self._limit:
                raise MemoryTooSmallError(each.name, size / 1e6, self._limit / 1e6)
        self._claims.append(claim := _Claim(models, max(characters, _LEAST_CHARACTERS), patient))
        self._grant()
        try:
            await claim.granted
            for each in models:
                if not each.model:
                    await self._await(each, self._load)
            yield
        finally:
            if claim in self._claims:
                self._claims.remove(claim)
            elif not claim.granted.cancelled():
                for each in models:
                    each.characters, each.used = (
                        each.characters - claim.characters,
                        time.monotonic(),
                    )
            self._grant()

    def _grant(self) -> None:
        for claim in list(self._claims):
            if claim.granted.done():
                continue
            if not self._fits(claim):
                if idle := [m for m in self._idle() if m not in claim.models]:
                    self._unload(min(idle, key=lambda each: each.used))
                if self._unloading or any(m.characters or m.task for m in self._present):
                    if not (claim.patient or self._unloading):
                        claim.granted.set_exception(NoRoomError())
                    elif time.monotonic() - claim.made > _PATIENCE_SECONDS:
                        self._refuse_impatient()
                        return
                    continue  # else nothing more can be freed, and it runs alone
            self._claims.remove(claim)
            claim.granted.set_result(None)
            for each in claim.models:
                each.characters += claim.characters
                self._present[each] = None

    def _refuse_impatient(self) -> None:
        for claim in self._claims:
            if not (claim.patient or claim.granted.done()):
                claim.granted.set_exception(NoRoomError())

    def _fits(self, claim: _Claim) -> bool:
        def needs(each: OnDemand, more: int = 0) -> float:
            loading = _LEAST_CHARACTERS * bool(each.task)  # it goes on if its calls have left
            return each.reserved(max(each.characters + more, loading))

        more = sum(needs(each, claim.characters) - needs(each) for each in claim.models)
        if not more:
            return True
        taken = self._measure() + sum(map(needs, self._present))
        return taken + more + _SPARE_BYTES <= self._limit

    def _idle(self) -> list[OnDemand]:
        self._present = {m: None for m in self._present if m.model or m.characters or m.task}
        return [m for m in self._present if m.model and not m.characters and not m.task]

    def _unload(self, idle: OnDemand) -> None:
        """One at a time, since only then does the process's size show what more is needed."""
        if self._unloading:
            return
        assert idle.model
        last, idle.model = [idle.model], None

        def free() -> None:
            last.pop().close()
            gc.collect()
            trim()

        async def unload() -> None:
            try:
                await _on_own_thread(free)
            finally:
                self._unloading = None
            logger.info("Unloaded %s, to make room.", idle.name)
            self._grant()

        self._unloading = asyncio.create_task(unload(), context=Context())

    async def _await(self, each: OnDemand, work: Callable[[OnDemand], Awaitable[None]]) -> None:
        """The work goes on for the next call if this one leaves."""
        if not each.task and (not each.failure or time.monotonic() > each.failure[0]):
            each.failure = None
            each.task = asyncio.create_task(self._try(each, work), context=Context())
        if each.task:
            await asyncio.shield(each.task)
        if each.failure:
            raise ModelUnavailableError(each.name, each.failure[1])

    async def _try(self, each: OnDemand, work: Callable[[OnDemand], Awaitable[None]]) -> None:
        try:
            await work(each)
        except Exception as error:
            known = isinstance(error, WordferryError)
            logger.error("%s cannot be loaded. %s", each.name, error, exc_info=not known)
            cause = WordferryError(str(error) if known else "The server's log has the cause.")
            each.failure = (time.monotonic() + _RETRY_SECONDS, cause)
        finally:
            each.task = None
        self._grant()

    async def _store(self, each: OnDemand) -> None:
        each.stored = await _on_own_thread(each.store)

    async def _load(self, each: OnDemand) -> None:
        assert each.stored
        model = await _on_own_thread(each.stored.load)
        each.model, each.used = model, time.monotonic()
        self.on_load(model)


def resident_bytes() -> int:
    return psutil.Process().memory_info().rss


async def _on_own_thread(work: Callable[[], _T]) -> _T:
    """In a pool of threads, a slow download would hold up the loading of other models."""
    result: Future[_T] = Future()
    result.set_running_or_notify_cancel()

    def run() -> None:
        try:
            result.set_result(work())
        except BaseException as error:
            result.set_exception(error)

    threading.Thread(target=run, name="wordferry-loader").start()
    return await asyncio.wrap_future(result)
