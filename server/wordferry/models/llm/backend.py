"""A language model's queue. It has no thread: its jobs are tasks on the caller's event loop."""

import asyncio
import logging
import math
import time
from collections.abc import Awaitable, Callable
from typing import Any

from wordferry.base.errors import LlmHungError, WordferryError
from wordferry.base.meter import Load, Meter, Turn
from wordferry.engine.backend import Decoded, Finished, Job, Numbered, Outcome, Recipient
from wordferry.models.llm.messages import Question, Reply

logger = logging.getLogger(__name__)

Complete = Callable[[Question, float], Awaitable[Reply]]  # the number is a deadline


class Errand(Job, frozen=True, kw_only=True):
    """A job that waits for something else than an engine."""

    work: Callable[[], Awaitable[Any]]


class Done(Decoded, frozen=True):
    result: Any = None  # of an errand


class LlmBackend:
    """At most `places` questions are in flight, and the others wait in turn."""

    def __init__(self, complete: Complete, places: int, queue_limit: int) -> None:
        self.places, self.queue_limit, self.meter = places, queue_limit, Meter()
        self.hung_at = -math.inf  # unless the server has answered since
        self._complete, self._free = complete, asyncio.Semaphore(places)
        self._hang: LlmHungError | None = None
        self._tasks: dict[Recipient, set[asyncio.Task[None]]] = {}
        self._asked = self._running = 0

    async def ask(self, question: Question, deadline: float) -> Reply:
        """Those that wait behind a question that hangs fail with it."""
        queued = time.monotonic()
        self._asked += 1
        try:
            async with self._free:
                if self._hang and self.hung_at > queued:
                    raise LlmHungError(*self._hang.args)
                return await self._ask_now(question, deadline, queued)
        finally:
            self._asked -= 1

    async def _ask_now(self, question: Question, deadline: float, queued: float) -> Reply:
        began = time.monotonic()
        self._running += 1
        try:
            reply = await self._complete(question, deadline)
        except LlmHungError as error:
            self._hang, self.hung_at = LlmHungError(*error.args), time.monotonic()
            raise
        finally:
            self._running -= 1
        self.hung_at, seconds = -math.inf, time.monotonic() - began
        self.meter.record(Turn(seconds, [1], [began - queued], reply.read, [1], [], reply.written))
        return reply

    def submit(self, call: Recipient, jobs: Numbered, accepted: bool) -> None:
        tasks = self._tasks.setdefault(call, set())
        for index, job in jobs:
            assert isinstance(job, Errand)
            tasks.add(task := asyncio.create_task(_run(call, index, job)))
            task.add_done_callback(tasks.discard)

    def cancel(self, call: Recipient) -> None:
        """A request in flight loses its connection, at which a server stops writing."""
        for task in tuple(self._tasks.pop(call, ())):
            task.cancel()

    def load(self) -> Load:
        running = self._running
        return Load(len(self._tasks), self._asked - running, running, running, workers=self.places)

    def drain(self) -> None:
        """Calls take turns until the end, since each has only a few questions in line."""

    def close(self) -> None:
        """Each task ends with its call."""


async def _run(call: Recipient, index: int, job: Errand) -> None:
    began = time.monotonic()
    outcome: Outcome
    try:
        outcome = (Done((), (), 0.0, True, result=await job.work()),)
    except WordferryError as error:
        outcome = error
    except Exception:
        logger.exception("A job failed.")
        outcome = WordferryError("The server failed; its log has the cause.")
    call.send(Finished(index, outcome, began))
