"""The threads of a model that answers in one pass, with the same queue as a decoder's."""

import itertools
import logging
import os
import sys
import threading
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Generic, TypeVar

from wordferry.engine.mailbox import Mailbox
from wordferry.engine.scheduler import Scheduler
from wordferry.engine.step import Arrival, Budget, Demand
from wordferry.errors import ShuttingDownError, WordferryError

logger = logging.getLogger(__name__)

_NICENESS = 10

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
Pass = Callable[[Sequence[_Item]], Sequence[_Result]]


@dataclass(frozen=True, slots=True)
class Work(Generic[_Item]):
    item: _Item
    cost: int  # a batch takes items until it would pass the worker's `batch_cost`
    rank: int  # a call's items run from the highest, and equal ones in the given order


class Worker(Generic[_Item, _Result]):
    """Runs items from all calls in batches, at a lower priority than translation.

    Each of `passes` has a thread, and takes the next batch when it has finished one.
    """

    def __init__(
        self, passes: Sequence[Pass[_Item, _Result]], batch_cost: int, queue_limit: int
    ) -> None:
        self._keys = itertools.count()
        self._changed = threading.Condition()  # guards the three below
        budget = Budget(rows=sys.maxsize, encoded_tokens=batch_cost)
        self._scheduler = Scheduler(budget, lambda demands: True, queue_limit)
        self._wanted: dict[int, tuple[Mailbox[tuple[int, _Result | WordferryError]], int, _Item]]
        self._wanted = {}
        self._closed = False
        self._threads = [
            threading.Thread(target=self._serve, args=(run,), name="wordferry-worker", daemon=True)
            for run in passes
        ]
        for thread in self._threads:
            thread.start()

    async def run(
        self, works: Sequence[Work[_Item]]
    ) -> AsyncGenerator[tuple[int, _Result | WordferryError], None]:
        """Yields (index, outcome) in any order. Closing the generator cancels what is left."""
        call: Mailbox[tuple[int, _Result | WordferryError]] = Mailbox()
        arrivals = [Arrival(next(self._keys), range(w.cost), Demand(1, 0, w.rank)) for w in works]
        with self._changed:
            if self._closed:
                raise ShuttingDownError()
            if arrivals:
                self._scheduler.add(call, arrivals)
                for index, (arrival, work) in enumerate(zip(arrivals, works, strict=True)):
                    self._wanted[arrival.key] = (call, index, work.item)
                self._changed.notify_all()
        try:
            for _ in works:
                yield await call.updates.get()
        finally:
            with self._changed:
                for key in self._scheduler.cancel(call):
                    del self._wanted[key]

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        for thread in self._threads:
            thread.join()
        with self._changed:
            for call, index, _ in self._wanted.values():
                call.send((index, ShuttingDownError()))

    def _serve(self, run_pass: Pass[_Item, _Result]) -> None:
        if sys.platform == "linux":  # elsewhere it would slow the whole process
            with suppress(OSError):
                os.nice(_NICENESS)
        while batch := self._next_batch():
            outcomes: Sequence[_Result | WordferryError]
            try:
                outcomes = run_pass(list(batch.values()))
            except Exception:
                logger.exception("A batch failed.")
                failure = WordferryError("The model failed; the server's log has the cause.")
                outcomes = [failure] * len(batch)
            self._deliver(dict(zip(batch, outcomes, strict=True)))
            del batch, outcomes  # they may be large, and the wait long

    def _next_batch(self) -> dict[int, _Item]:
        with self._changed:
            while not self._closed:
                if arrivals := self._scheduler.admit():
                    return {arrival.key: self._wanted[arrival.key][2] for arrival in arrivals}
                self._changed.wait()
            return {}

    def _deliver(self, outcomes: dict[int, _Result | WordferryError]) -> None:
        with self._changed:
            for key, outcome in outcomes.items():
                if key in self._wanted:
                    call, index, _ = self._wanted.pop(key)
                    self._scheduler.finish(call, key)
                    call.send((index, outcome))
