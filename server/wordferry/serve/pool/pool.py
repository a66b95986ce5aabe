"""What the fronts call in place of a Service: it admits calls, and deals them to the workers."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from typing import Any

from wordferry.base.caller import current_caller
from wordferry.base.errors import InputError, WordferryError
from wordferry.base.results import Detection, ModelInfo, TranslatedFile, Translation
from wordferry.base.threads import check_batch
from wordferry.engine.scheduler import check_room
from wordferry.models.routing import Direction
from wordferry.serve.pool.dividing import BATCHES, ITEM_COST, Part, divided, resumed
from wordferry.serve.pool.hosted import Hosted
from wordferry.serve.pool.link import GoneError, Take
from wordferry.serve.pool.messages import HEARTBEAT_SECONDS
from wordferry.serve.pool.models import Models
from wordferry.serve.pool.process import WorkerProcess
from wordferry.serve.pool.workers import DeadlyError
from wordferry.serve.protocol import convert
from wordferry.serve.protocol.handlers import HANDLERS, RESPONSES, Write
from wordferry.serve.protocol.status import item_error
from wordferry.service import plan
from wordferry.service.calls import Calls, Recorder
from wordferry.service.catalog import Catalog, LiveCatalog, in_memory
from wordferry.service.config import Config
from wordferry.service.files import reading_cost
from wordferry.service.plan import FileRequest, TranslateRequest
from wordferry.service.stores import Stores
from wordferry.text.documents.source import Source

_LARGE_FILE = 1 << 20  # in the characters of `reading_cost`
_TEXT_METHODS = ("Translate", "BatchTranslate", "StreamTranslate")
_FILE_METHODS = ("TranslateFile", "StreamTranslateFile")

_Admitted = Sequence[Hosted] | None  # the models whose gates a call has passed, if it has


class Pool:
    def __init__(
        self,
        catalog: Catalog,
        recorders: Sequence[Recorder],
        stores: Stores,
        models: Models,
        config: Config,
    ) -> None:
        self.stores = stores
        self.catalog = LiveCatalog(catalog)
        self.calls = Calls(self.catalog, recorders)
        self._models, self._workers, self._queue_limit = models, models.workers, config.max_queue
        self._large_files: Counter[WorkerProcess] = Counter()

    async def answer(self, method: str, request: Any, write: Write) -> object:
        """A method of the protocol. The response is in its bytes, which need only be passed on."""
        if method == "ListModels":
            return await HANDLERS[method](self, request, write)  # type: ignore[arg-type]
        take, data = resumed(method, write), request.SerializeToString()
        if method in _FILE_METHODS:
            source = Source("", request.content, previous=request.previous)
            return await self._file(source, method, data, take)
        direction, batch, size = None, BATCHES.get(method), len(data)
        if has_memory := method in _TEXT_METHODS and request.HasField("tm"):
            size -= request.tm.ByteSize()
        if method in _TEXT_METHODS and not request.HasField("alignment"):
            direction = convert.direction(request)
        check_batch(items := len(getattr(request, batch)) if batch else 1)
        admitting, admitted = self._admitting(direction, items, size)
        with admitting:
            count = self._workers.count
            # One worker reads a memory that the call brings, and spreads the sentences.
            whole = has_memory and (request.tm.files or request.tm.pairs)
            parts = divided(request, batch, count) if batch and items > 1 and not whole else []
            if len(parts) < 2:
                return await self._ask(method, data, size, admitted, count, take)
            return b"".join(await _all([self._part(method, part, admitted) for part in parts]))

    async def translate(self, request: TranslateRequest) -> list[Translation | WordferryError]:
        size = sum([len(text) for text, _ in request.items])
        direction = None if request.alignment else request.direction
        admitting, admitted = self._admitting(direction, len(request.items), size)
        with admitting:
            asked = ("translate", (request,), size, admitted, self._workers.count)
            results: list[Translation | WordferryError] = await self._ask(*asked)
            return results

    async def translate_file(self, request: FileRequest) -> TranslatedFile:
        result: TranslatedFile = await self._file(
            request.source, "translate_file", (request,), None
        )
        return result

    async def detect(self, texts: Sequence[str]) -> list[list[Detection] | WordferryError]:
        return [*await self._ask("detect", (texts,), sum(map(len, texts)), None, 1)]

    def models(self) -> list[ModelInfo]:
        return [entry.info() for entry in self.calls.catalog.entries]

    async def warm_up(self) -> None:
        """Each worker has warmed its own models."""

    async def drain(self, seconds: float) -> None:
        self._workers.tell("drain", seconds)
        await self.calls.drain(seconds)

    async def refresh(self) -> None:
        """Has each worker report, unless it is slow to."""
        with suppress(TimeoutError, GoneError):
            async with asyncio.timeout(2 * HEARTBEAT_SECONDS):
                await _all([worker.link.ask("report") for worker in self._workers.ready])

    def _admitting(
        self, direction: Direction | None, items: int, size: int
    ) -> tuple[AbstractContextManager[None], _Admitted]:
        """Where the request does not settle the models, the worker finds them and admits it."""
        catalog = self.calls.catalog
        try:
            if not direction or catalog.router.sources(direction, True) is not None:
                return nullcontext(), None
            names = [hop.model for hop in catalog.router.hops(direction, True)]
        except InputError:  # which the worker raises in its turn
            return nullcontext(), None
        entries, sentences = catalog.named(names), plan.estimate_sentences(items, size)
        if len(models := [*filter(None, map(self._models.hosted, entries))]) < len(entries):
            return nullcontext(), None
        if models:
            check_room(items, models[0].load().waiting, self._queue_limit)
        demands = {model.gate: sentences for model in in_memory(entries)}
        return self.calls.admitting(",".join(names), demands), models

    async def _part(self, method: str, part: Part, admitted: _Admitted) -> bytes:
        try:
            answer: bytes = await self._ask(
                method, part.data, part.cost, admitted, part.helpers, is_part=True
            )
            return answer
        except DeadlyError as error:
            failed = RESPONSES[method](results=[{"error": item_error(error)}] * part.items)
            return bytes(failed.SerializeToString())

    async def _file(self, source: Source, method: str, request: Any, take: Take | None) -> Any:
        """Large files go to one worker, whose queue then bounds their memory. Others help it."""
        if (cost := reading_cost(source)) < _LARGE_FILE:
            return await self._ask(method, request, cost // 8, None, self._workers.count, take)

        async def counted(
            work: Callable[[WorkerProcess], Awaitable[Any]], worker: WorkerProcess
        ) -> Any:
            self._large_files[worker] += 1
            try:
                return await work(worker)
            finally:
                self._large_files -= Counter([worker])

        work = self._work(method, request, None, self._workers.count, take, False)
        reader = next(iter(self._large_files), None)
        return _settled(await self._workers.run(partial(counted, work), ITEM_COST, (), reader))

    async def _ask(
        self,
        method: str,
        request: Any,
        cost: int,
        admitted: _Admitted,
        helpers: int,
        take: Take | None = None,
        is_part: bool = False,
    ) -> Any:
        work = self._work(method, request, admitted, helpers, take, is_part)
        if admitted:
            admitted[0].admit()
        # A worker that spreads its sentences keeps only its share of them.
        return _settled(await self._workers.run(work, ITEM_COST + cost // helpers, admitted or ()))

    def _work(
        self,
        method: str,
        request: Any,
        admitted: _Admitted,
        helpers: int,
        take: Take | None,
        is_part: bool,
    ) -> Callable[[WorkerProcess], Awaitable[Any]]:
        caller, number = current_caller(), self._models.number(self.calls.catalog)
        order = (number, caller.request_id, caller.deadline, caller.key)
        return partial(
            self._models.call,
            (*order, admitted is not None, is_part, helpers),
            method,
            request,
            take,
        )


def _settled(reply: tuple[Any, Any]) -> Any:
    answer, account = reply
    current_caller().add(account)
    if isinstance(answer, WordferryError):
        raise answer
    return answer


async def _all(works: Sequence[Awaitable[Any]]) -> list[Any]:
    """If one fails, the others are cancelled."""
    tasks = [asyncio.ensure_future(work) for work in works]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
