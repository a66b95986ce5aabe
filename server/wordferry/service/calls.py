"""What surrounds every call: its models, admission and deadline, the drain, and its record."""

import asyncio
import logging
import math
import random
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from wordferry.base.caller import CALLER, Caller, current_caller
from wordferry.base.errors import (
    Code,
    DeadlineError,
    EngineDownError,
    ShuttingDownError,
    WordferryError,
)
from wordferry.models.gate import Gate
from wordferry.service.catalog import Catalog, LiveCatalog
from wordferry.service.drain import hopeless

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
    status: Code = Code.OK
    reason: str = ""
    trace_id: str = ""
    protocol: str = "grpc"

    @classmethod
    def begin(
        cls,
        service: str,
        method: str,
        headers: Mapping[str, str],
        timeout: float | None,
        protocol: str = "grpc",
    ) -> "CallRecord":
        name, now = headers.get("x-request-id", "")[:_LONGEST_ID].strip(), time.monotonic()
        if not (name and name.isascii() and name.isprintable()):
            name = f"{random.getrandbits(128):032x}"
        caller = Caller(name, math.inf if timeout is None else now + timeout)
        return cls(service, method, headers, caller, now, protocol=protocol)


Recorder = Callable[[CallRecord], None]


@dataclass(slots=True, eq=False)
class _Running:
    task: asyncio.Task[object]
    caller: Caller
    catalog: Catalog
    gates: Sequence[Gate] = ()  # that have admitted it; the first has most of its work
    ended: WordferryError | None = None

    def end(self, error: WordferryError) -> None:
        """Fails the call, as the service's doing and not its caller's."""
        if not self.ended:
            self.ended = error
            self.task.cancel()


class Calls:
    def __init__(self, catalog: LiveCatalog, recorders: Sequence[Recorder]) -> None:
        self._catalog = catalog
        self._recorders = recorders
        self._running: dict[object, _Running] = {}  # by task

    @property
    def catalog(self) -> Catalog:
        """The models that the running call began with."""
        call = self._running.get(asyncio.current_task())
        return call.catalog if call else self._catalog.current

    @contextmanager
    def open(self, record: CallRecord, grace: float = 0.0) -> Iterator[None]:
        """Makes the running task a call, which is ended `grace` seconds past its deadline."""
        task, caller = asyncio.current_task(), record.caller
        assert task
        CALLER.set(caller)
        call = self._running[task] = _Running(task, caller, self._catalog.lease())
        left, timer = caller.deadline - time.monotonic(), None
        try:
            if left <= 0:
                raise DeadlineError()
            if math.isfinite(left):
                timer = task.get_loop().call_later(left + grace, call.end, DeadlineError())
            yield
            return
        except asyncio.CancelledError:
            if not call.ended:
                record.status = Code.DEADLINE_EXCEEDED if caller.out_of_time else Code.CANCELLED
                raise
            task.uncancel()
            failure = _noted(record, call.ended)
        except WordferryError as error:
            failure = _noted(record, error.with_traceback(None))
        except Exception:
            logger.exception("A call failed.")
            failure = _noted(record, WordferryError("The server failed; its log has the cause."))
        finally:
            if timer:
                timer.cancel()
            self._catalog.release(self._running.pop(task).catalog)
            record.seconds = time.monotonic() - record.began
            for recorder in self._recorders:
                recorder(record)
        raise failure from None

    @contextmanager
    def admitting(self, models: str, demands: Mapping[Gate, int]) -> Iterator[None]:
        """Refuses the call at once if any of its models has too much to do."""
        (caller := current_caller()).model = models
        if call := self._running.get(asyncio.current_task()):
            call.gates = [*demands]
        gates = () if caller.admitted else demands.keys()
        for gate in gates:
            gate.admit(demands[gate], caller.deadline)
        try:
            yield
        except (asyncio.CancelledError, DeadlineError):
            for gate in gates if caller.out_of_time else ():
                gate.note_missed_deadline()
            raise

    async def watch(self) -> None:
        """Fails the calls that wait for an engine which has hung, so that they go elsewhere."""
        while True:
            await asyncio.sleep(_WATCH_SECONDS)
            if down := {model.gate for model in self._catalog.models() if not model.gate.alive}:
                _end((c for c in self._running.values() if down & {*c.gates}), EngineDownError())

    async def cancel_all(self) -> None:
        await asyncio.sleep(0)  # so that those which were just started are known
        tasks = [call.task for call in self._running.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def drain(self, seconds: float) -> None:
        """Finishes as many calls as the time allows, and hands back the others early."""
        end, calls = time.monotonic() + seconds, self._running.values()
        for model in self._catalog.models():
            model.gate.queue.drain()
        while (left := end - time.monotonic()) > _TRIAGE_SECONDS:
            await asyncio.sleep(_TRIAGE_SECONDS)  # the first time, until the batches are full
            queued = ((c, c.caller, c.gates[0]) for c in calls if c.gates and not c.ended)
            if late := hopeless(queued, left - _TRIAGE_SECONDS):
                logger.info("Handing back %d call(s) that cannot finish in time.", len(late))
                _end(late, ShuttingDownError())
        await asyncio.sleep(left)
        logger.warning("The drain has timed out, with %d call(s) in flight.", len(calls))
        _end(calls, ShuttingDownError())


def _end(calls: Iterable[_Running], error: WordferryError) -> None:
    for call in calls:
        call.end(error)


def _noted(record: CallRecord, failure: WordferryError) -> WordferryError:
    record.status, record.reason = failure.code, failure.reason
    return failure
