"""The threads of a model that answers in one pass, with the same queue as a decoder's."""

import itertools
import logging
import math
import os
import sys
import threading
import time
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from wordferry.base.caller import current_caller
from wordferry.base.errors import DeadlineError, GpuFullError, ShuttingDownError, WordferryError
from wordferry.base.meter import Load, Meter, Turn
from wordferry.engine.backend import Finished, Recipient
from wordferry.engine.mailbox import Mailbox
from wordferry.engine.scheduler import Scheduler
from wordferry.engine.step import Arrival, Budget, Demand

logger = logging.getLogger(__name__)

_NICENESS = 10
_CLOSE_SECONDS = 10.0  # a thread that has hung is left behind

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
Pass = Callable[[Sequence[_Item]], Sequence[_Result]]


@dataclass(frozen=True, slots=True)
class Work(Generic[_Item]):
    item: _Item
    cost: int  # a batch takes items until it would pass the worker's `batch_cost`
    rank: int  # a call's items run from the highest, and equal ones in the given order


@dataclass(frozen=True, slots=True)
class _Wanted(Generic[_Item]):
    call: Recipient
    index: int
    item: _Item
    queued: float

    def answer(self, outcome: Any, started: float = math.inf) -> None:
        self.call.send(Finished(self.index, outcome, started))


class Worker(Generic[_Item, _Result]):
    """Runs items from all calls in batches, at a lower priority than neural translation.

    Each of `passes` has a thread, and takes the next batch when it has finished one.
    """

    def __init__(
        self, passes: Sequence[Pass[_Item, _Result]], batch_cost: int, queue_limit: int
    ) -> None:
        self.queue_limit, self.meter = queue_limit, Meter()
        self._began = [math.inf] * len(passes)  # each thread's present batch
        self._first_queued = math.inf  # of the first call in line
        self._keys = itertools.count()
        self._changed = threading.Condition()  # guards the three below
        budget = Budget(rows=sys.maxsize, encoded_tokens=batch_cost)
        self._scheduler = Scheduler(budget, lambda total: True, queue_limit)
        self._wanted: dict[int, _Wanted[_Item]] = {}
        self._closed = False
        self._threads = [
            threading.Thread(target=self._serve, args=each, name="wordferry-worker", daemon=True)
            for each in enumerate(passes)
        ]
        for thread in self._threads:
            thread.start()

    async def run(
        self, works: Sequence[Work[_Item]]
    ) -> AsyncGenerator[tuple[int, _Result | WordferryError], None]:
        """Yields (index, outcome) in any order. Closing the generator cancels what is left."""
        call: Mailbox[Any] = Mailbox(current_caller().deadline)
        self.enqueue(call, list(enumerate(works)), accepted=False)
        try:
            for _ in works:
                finished = await call.receive()
                yield finished.index, finished.outcome
        finally:
            self.cancel(call)

    def enqueue(
        self, call: Recipient, works: Sequence[tuple[int, Work[_Item]]], accepted: bool
    ) -> None:
        """Queues numbered works. Those of a call that was not yet accepted may be refused."""
        now = time.monotonic()
        arrivals = [
            Arrival(next(self._keys), range(w.cost), Demand(1, 0, w.rank)) for _, w in works
        ]
        with self._changed:
            if self._closed:
                raise ShuttingDownError()
            if arrivals:
                (self._scheduler.extend if accepted else self._scheduler.add)(call, arrivals)
                for arrival, (index, work) in zip(arrivals, works, strict=True):
                    self._wanted[arrival.key] = _Wanted(call, index, work.item, now)
                self._changed.notify_all()

    def cancel(self, call: Recipient) -> None:
        with self._changed:
            for key in self._scheduler.cancel(call):
                del self._wanted[key]

    def drain(self) -> None:
        self._scheduler.draining = True

    def load(self) -> Load:
        dead = not self._closed and not all(thread.is_alive() for thread in self._threads)
        now, queue = time.monotonic(), self._scheduler
        return Load(
            calls=queue.calls,
            waiting=queue.waiting,
            running=queue.running,
            rows=queue.running,
            stalled=math.inf if dead else max(0.0, now - min(self._began)),
            waited=max(0.0, now - self._first_queued),
            workers=len(self._threads),
        )

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        for thread in self._threads:
            thread.join(_CLOSE_SECONDS)
        with self._changed:
            for wanted in self._wanted.values():
                wanted.answer(ShuttingDownError())

    def _serve(self, number: int, run_pass: Pass[_Item, _Result]) -> None:
        if sys.platform == "linux":  # elsewhere it would slow the whole process
            with suppress(OSError):
                os.nice(_NICENESS)
        while batch := self._next_batch():
            began = self._began[number] = time.monotonic()
            outcomes: Sequence[_Result | WordferryError]
            waits = [began - wanted.queued for wanted in batch.values()]
            turn = Turn(0.0, [len(batch)], waits, 0, [1] * len(batch))
            try:
                outcomes = self._counted(turn, run_pass, [each.item for each in batch.values()])
            except GpuFullError as error:
                outcomes = [error.with_traceback(None)] * len(batch)
            except Exception:
                logger.exception("A batch failed.")
                failure = WordferryError("The model failed; the server's log has the cause.")
                outcomes = [failure] * len(batch)
            turn.seconds = time.monotonic() - began
            self.meter.record(turn)
            self._began[number] = math.inf
            self._deliver(dict(zip(batch, outcomes, strict=True)), began)
            del batch, outcomes  # they may be large, and the wait long

    def _count(self, turn: Turn, item: _Item, result: _Result) -> None:
        """May add an item's tokens to the turn that is recorded."""

    def _counted(
        self, turn: Turn, run_pass: Pass[_Item, _Result], items: list[_Item]
    ) -> Sequence[_Result]:
        results = run_pass(items)
        for item, result in zip(items, results, strict=True):
            self._count(turn, item, result)
        return results

    def _next_batch(self) -> dict[int, _Wanted[_Item]]:
        with self._changed:
            while not self._closed:
                batch = {each.key: self._wanted[each.key] for each in self._scheduler.admit()}
                first = self._scheduler.first_in_line()
                self._first_queued = math.inf if first is None else self._wanted[first].queued
                if not batch:
                    self._changed.wait()
                    continue
                now = time.monotonic()
                late = {key for key, wanted in batch.items() if now >= wanted.call.deadline}
                self._deliver(dict.fromkeys(late, DeadlineError()), now)
                if len(late) < len(batch):
                    return {key: wanted for key, wanted in batch.items() if key not in late}
            return {}

    def _deliver(self, outcomes: dict[int, _Result | WordferryError], started: float) -> None:
        with self._changed:
            for key, outcome in outcomes.items():
                if wanted := self._wanted.pop(key, None):
                    self._scheduler.finish(wanted.call, key)
                    wanted.answer(outcome, started)
