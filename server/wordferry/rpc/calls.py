"""What surrounds every call: its id and deadline, its status, and the record of it."""

import asyncio
import logging
import random
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import grpc

from wordferry.caller import CALLER, Caller
from wordferry.catalog import Catalog, LiveCatalog
from wordferry.drain import hopeless
from wordferry.errors import (
    DeadlineError,
    EngineDownError,
    OverloadedError,
    ShuttingDownError,
    WordferryError,
)
from wordferry.gate import Gate
from wordferry.rpc.pushback import Pushback
from wordferry.rpc.status import Context, abort, status_code

logger = logging.getLogger(__name__)

_LONGEST_ID = 128
_WATCH_SECONDS, _TRIAGE_SECONDS = 1.0, 0.5


@dataclass(slots=True)
class CallRecord:
    """It holds nothing of the request's text, nor an error's message, which may quote that."""

    service: str
    method: str
    headers: Mapping[str, str]
    caller: Caller
    began: float  # by time.monotonic
    seconds: float = 0.0
    status: grpc.StatusCode = grpc.StatusCode.OK
    reason: str = ""
    trace_id: str = ""


Recorder = Callable[[CallRecord], None]


class Calls:
    def __init__(self, catalog: LiveCatalog, recorders: Sequence[Recorder]) -> None:
        self._catalog = catalog
        self._recorders = recorders
        self._pushback = Pushback()
        self._running: dict[asyncio.Task[object], tuple[Caller, Catalog]] = {}
        self._ended: dict[asyncio.Task[object], WordferryError] = {}  # by the server, and why

    async def watch(self) -> None:
        """Fails the calls that wait for an engine which has hung, so that they go elsewhere."""
        while True:
            await asyncio.sleep(_WATCH_SECONDS)
            if down := {model.gate for model in self._catalog.models() if not model.gate.alive}:
                stuck = [task for task, _, gate in self._gated() if gate in down]
                self._end(stuck, EngineDownError())

    async def drain(self, seconds: float) -> None:
        """Finishes as many calls as the time allows, and hands back the others early."""
        end = time.monotonic() + seconds
        for model in self._catalog.models():
            model.gate.queue.drain()
        while (left := end - time.monotonic()) > _TRIAGE_SECONDS:
            await asyncio.sleep(_TRIAGE_SECONDS)  # the first time, until the batches are full
            if late := hopeless(self._gated(), left - _TRIAGE_SECONDS):
                logger.info("Handing back %d call(s) that cannot finish in time.", len(late))
                self._end(late, ShuttingDownError())
        await asyncio.sleep(left)
        logger.warning("The drain has timed out, with %d call(s) in flight.", len(self._running))
        self._end(list(self._running), ShuttingDownError())

    def _gated(self) -> Iterator[tuple[asyncio.Task[object], Caller, Gate]]:
        for task, (caller, catalog) in self._running.items():
            for model in catalog.models:
                if task not in self._ended and model.name in (
                    caller.model,
                    *caller.model.split(","),
                ):
                    yield task, caller, model.gate

    def _end(self, tasks: Sequence[asyncio.Task[object]], error: WordferryError) -> None:
        """Fails calls, as the server's doing and not their callers'."""
        for task in {*tasks} - self._ended.keys():
            self._ended[task] = error
            task.cancel()

    async def run(
        self,
        service: str,
        method: str,
        context: Context,
        work: Callable[[Catalog], Awaitable[object]],
    ) -> object:
        """Does the work on the present models, and ends the call with a status if it fails.

        Nothing is sent before the first response, since a mesh retries only until the headers.
        """
        record = _begin(service, method, context)
        trailers: tuple[tuple[str, str], ...] = (("x-request-id", record.caller.request_id),)
        failure: WordferryError | None = None
        catalog = self._catalog.lease()
        task = asyncio.current_task()
        assert task
        self._running[task] = record.caller, catalog
        try:
            if time.monotonic() >= record.caller.deadline:
                raise DeadlineError()
            response = await work(catalog)
            context.set_trailing_metadata(trailers)
            return response
        except (asyncio.CancelledError, grpc.aio.InternalError):  # or a write found nobody there
            if task not in self._ended:
                late = record.caller.out_of_time
                record.status = grpc.StatusCode["DEADLINE_EXCEEDED" if late else "CANCELLED"]
                raise asyncio.CancelledError from None
            failure = self._ended[task]
        except WordferryError as error:
            failure = error.with_traceback(None)
        except Exception:
            logger.exception("A call failed.")
            failure = WordferryError("The server failed; its log has the cause.")
        finally:
            del self._running[task]
            self._ended.pop(task, None)
            self._catalog.release(catalog)
            if failure:
                record.status, record.reason = status_code(failure), failure.reason
            record.seconds = time.monotonic() - record.began
            for recorder in self._recorders:
                recorder(record)
        if isinstance(failure, OverloadedError):
            trailers += self._pushback.trailers(record.headers, record.began)
        await abort(context, failure, trailers)
        return None


def _begin(service: str, method: str, context: Context) -> CallRecord:
    now, remaining = time.monotonic(), context.time_remaining()
    given = context.invocation_metadata() or ()
    headers = {name: value for name, value in given if isinstance(value, str)}
    request_id = headers.get("x-request-id", "")[:_LONGEST_ID].strip()
    if not (request_id and request_id.isascii() and request_id.isprintable()):
        request_id = f"{random.getrandbits(128):032x}"
    caller = Caller(request_id) if remaining is None else Caller(request_id, now + remaining)
    CALLER.set(caller)  # each call has a task of its own
    return CallRecord(service, method, headers, caller, now)
