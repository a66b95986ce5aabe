"""The Python library: the client's methods, answered by models in the caller's own process."""

import asyncio
import atexit
import os
import queue
import threading
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future
from functools import partial
from typing import Any, Self, TypedDict, Unpack

import grpc
from google.protobuf.message import Message

from wordferry.base.errors import WordferryError
from wordferry.base.sources import is_local
from wordferry.engine.mailbox import Mailbox
from wordferry.serve.hosting import Host, answer, as_message, hosting
from wordferry.serve.pool.dividing import within_limits
from wordferry.serve.protocol.status import status_code
from wordferry.service.calls import CallRecord
from wordferry.service.config import DEFAULT_MODEL, Config, PrecisionName
from wordferry.service.loading import Found, Loader
from wordferry.service.stores import Stores
from wordferry_client import ServerError
from wordferry_client._errors import explaining_cancellation
from wordferry_client._keywords import check_keywords
from wordferry_client._methods import AsyncMethods, AsyncStream, Methods, Stream

__all__ = ["AsyncTranslator", "ServerError", "Translator"]

_CLOSED = "The translator was closed."

Source = str | os.PathLike[str]


class Settings(TypedDict, total=False):
    """Each is the flag of `wordferry serve` with the same name."""

    device: str
    precision: PrecisionName | None
    workers: int | None
    threads: int | None
    max_rows: int
    cache_tokens: int
    max_queue: int
    memory: int | str | None
    mirror: str | None
    glossaries: Source | None
    tms: Source | None
    llm_url: str | None
    llm_prompt: Source | None
    llm_concurrency: int
    llm_timeout: float
    escalate: str | None
    escalate_share: float
    escalate_below: float


def absolute_sources(models: Source | Sequence[Source]) -> list[str]:
    """So that a worker, which starts in another folder, finds the same."""
    given = [models] if isinstance(models, str | os.PathLike) else models
    if not given:
        raise ValueError("A translator needs at least one model.")
    return [m if isinstance(m, str) and not is_local(m) else os.path.abspath(m) for m in given]  # noqa: PTH100


class _Hosted:
    """A pickled copy and a forked child have no host, so they load the models on first use."""

    def __init__(self, models: Source | Sequence[Source], settings: Settings) -> None:
        check_keywords(settings, Settings)
        self._sources = absolute_sources(models)
        self._config, self._closed = Config(**settings), False
        self._hosts = {os.getpid(): _Host(self, self._sources, self._config)}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_hosts": {}}

    @property
    def _host(self) -> "_Host":
        if (process := os.getpid()) not in self._hosts:
            if self._closed:
                raise ValueError("The translator is closed.")
            made = _Host(self, self._sources, self._config)
            if self._hosts.setdefault(process, made) is not made:  # another thread was first
                made.close()
        return self._hosts[process]

    def _close(self) -> None:
        self._closed = True
        if host := self._hosts.get(os.getpid()):
            host.close()


class Translator(_Hosted, Methods):
    """Loads folders, Hugging Face names or `firefox`. Safe to share between threads.

    A model that cannot be loaded raises WordferryError, and a failed call raises ServerError.
    """

    def __init__(
        self, models: Source | Sequence[Source] = DEFAULT_MODEL, **settings: Unpack[Settings]
    ) -> None:
        super().__init__(models, settings)
        try:
            self._host.ready.result()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """Cancels the calls in flight and frees the models."""
        self._close()

    def _call(self, method: str, request: Message, timeout: float | None) -> Any:
        return _result(self._host.start(method, request, timeout))

    def _stream(self, method: str, request: Message, timeout: float | None) -> Stream:
        messages: queue.SimpleQueue[Message | None] = queue.SimpleQueue()
        call = self._host.start(method, request, timeout, messages.put)
        call.add_done_callback(lambda _: messages.put(None))
        try:
            yield from iter(messages.get, None)
            _result(call)
        finally:
            call.cancel()


class AsyncTranslator(_Hosted, AsyncMethods):
    """The methods of Translator, as coroutines. Cancelling a task cancels its call.

    The models load in the background; `async with`, or the first call, waits for them.
    """

    def __init__(
        self, models: Source | Sequence[Source] = DEFAULT_MODEL, **settings: Unpack[Settings]
    ) -> None:
        super().__init__(models, settings)

    async def __aenter__(self) -> Self:
        try:
            await self._loaded()
        except BaseException:
            await self.close()
            raise
        return self

    async def close(self) -> None:
        """Cancels the calls in flight and frees the models."""
        await asyncio.to_thread(self._close)

    async def _loaded(self) -> None:
        await asyncio.wrap_future(self._host.ready)

    async def _call(self, method: str, request: Message, timeout: float | None) -> Any:
        await self._loaded()
        return await _awaited(self._host.start(method, request, timeout))

    async def _stream(self, method: str, request: Message, timeout: float | None) -> AsyncStream:
        await self._loaded()
        messages: Mailbox[Message | None] = Mailbox()
        call = self._host.start(method, request, timeout, messages.send)
        call.add_done_callback(lambda _: messages.send(None))
        try:
            while message := await messages.receive():
                yield message
            await _awaited(call)
        finally:
            call.cancel()


class _Host:
    """The models on an event loop of its own, so the caller may have a running loop, or none."""

    def __init__(self, owner: object, sources: Sequence[str], config: Config) -> None:
        self._config, self._loader, self._process = config, Loader(config), os.getpid()
        self._stores = Stores(config)
        self.ready: Future[tuple[Host, asyncio.AbstractEventLoop]] = Future()
        self._stopped: Future[None] = Future()
        for future in (self.ready, self._stopped):
            future.set_running_or_notify_cancel()  # so that no waiter can cancel it
        self._lock = threading.Lock()  # no call starts once the loop has been told to stop
        self._thread = threading.Thread(None, self._run, "wordferry", [sources], daemon=True)
        self._thread.start()
        weakref.finalize(owner, self._stop)
        atexit.register(self.close)

    def start(
        self,
        method: str,
        request: Message,
        timeout: float | None,
        put: Callable[[Message], None] = lambda message: None,
    ) -> Future[Any]:
        service, loop = self.ready.result()
        record = CallRecord.begin("", method, {}, timeout)

        async def write(message: Message) -> None:
            put(message)

        async def answered() -> object:
            try:
                with service.calls.open(record):
                    first, *rest = within_limits(method, request)
                    whole = as_message(method, await answer(service, method, first, write))
                    for part in rest:
                        whole.MergeFrom(
                            as_message(method, await answer(service, method, part, write))
                        )
                    return whole
            except WordferryError as error:
                raise ServerError(status_code(error), error.reason, str(error)) from None

        with self._lock:
            if self._stopped.done():
                raise ValueError("The translator is closed.")
            return asyncio.run_coroutine_threadsafe(answered(), loop)

    def close(self) -> None:
        self._stop()
        self._thread.join()

    def _stop(self) -> None:
        if os.getpid() != self._process:  # at the exit of a forked child, whose locks may be held
            return
        self._loader.abandoned.set()
        with self._lock:
            if not self._stopped.done():
                self._stopped.set_result(None)

    def _run(self, sources: Sequence[str]) -> None:
        try:
            asyncio.run(self._serve(self._loader.find(sources)))
        except BaseException as error:
            self.ready.set_exception(error)
        finally:
            self._loader.close()
            atexit.unregister(self.close)

    async def _serve(self, found: Sequence[Found]) -> None:
        loading = (self._loader, found, partial(self._loader.catalog, found))
        async with hosting(self._config, *loading, (), self._stores, front=False) as service:
            try:
                await service.warm_up()
                self.ready.set_result((service, asyncio.get_running_loop()))
                await asyncio.wrap_future(self._stopped)
            finally:
                self._loader.abandoned.set()
                await service.calls.cancel_all()


def _result(call: Future[Any]) -> Any:
    try:
        return call.result()
    except CancelledError:
        raise ServerError(grpc.StatusCode.CANCELLED, "", _CLOSED) from None
    finally:
        call.cancel()  # after Ctrl-C


async def _awaited(call: Future[Any]) -> Any:
    with explaining_cancellation(_CLOSED):
        return await asyncio.wrap_future(call)
