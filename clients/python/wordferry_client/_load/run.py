"""Sends one level of load: a warm-up, the measured time, and on until its calls have ended."""

import asyncio
import math
import random
import time
from collections.abc import Callable, Coroutine

from wordferry_client._load.workload import Pair, Sample, Workload
from wordferry_client._methods import AsyncMethods

MOST_IN_FLIGHT = 20_000

_TICK_SECONDS = 0.02
_GRACE_SECONDS = 0.05  # for the arrivals that were due just before the end
_PAUSE_AFTER_FAILURE = 0.05  # a closed loop would otherwise spin on refusals


class Run:
    """The load goes on after the measured time, so that its last calls get no easier a ride."""

    def __init__(
        self, client: AsyncMethods, workload: Workload, warm_up: float, duration: float
    ) -> None:
        self.samples: list[Sample] = []  # in the order in which they ended
        self.lags: list[float] = []  # how late the generator woke, during the measured time
        self.cpu = 0.0  # its share of a core then
        self.unsent = 0
        self.in_flight = 0
        self.warm_up, self.duration = warm_up, duration
        self.start = time.monotonic() + warm_up
        self.end = self.start + duration
        self._client = client
        self._workload = workload
        self._calls = workload.calls()
        self._awaited = 0  # measured calls in flight
        self._tasks: set[asyncio.Task[object]] = set()
        self._fault: BaseException | None = None

    async def open_loop(self, rate: float, on_tick: Callable[["Run"], None]) -> None:
        """Poisson arrivals. A call that the generator sends late is charged for that too."""
        gaps = random.Random(self._workload.seed + 1)
        due = self.start - self.warm_up

        async def arrive() -> None:
            nonlocal due
            while True:
                due += gaps.expovariate(rate)
                await asyncio.sleep(max(due - time.monotonic(), 0))
                if self.in_flight < MOST_IN_FLIGHT:
                    self._spawn(self._begin(due))
                else:
                    self.unsent += self.start <= due < self.end

        self._spawn(arrive())
        await self._watch(on_tick)
        if due < self.end:  # it fell too far behind to get to the end
            self.unsent += math.ceil((self.end - max(due, self.start)) * rate)

    async def closed_loop(self, callers: int, on_tick: Callable[["Run"], None]) -> None:
        async def caller() -> None:
            while True:
                if (await self._begin(time.monotonic())).error:
                    await asyncio.sleep(_PAUSE_AFTER_FAILURE)

        for _ in range(callers):
            self._spawn(caller())
        await self._watch(on_tick)

    def _begin(self, scheduled: float) -> Coroutine[None, None, Sample]:
        self.in_flight += 1
        self._awaited += self.start <= scheduled < self.end
        return self._finish(*next(self._calls), scheduled)

    async def _finish(self, kind: str, pair: Pair, scheduled: float) -> Sample:
        try:
            self.samples.append(await self._workload.send(self._client, kind, pair, scheduled))
            return self.samples[-1]
        finally:
            self.in_flight -= 1
            self._awaited -= self.start <= scheduled < self.end

    def _spawn(self, work: Coroutine[None, None, object]) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._forget)

    def _forget(self, task: asyncio.Task[object]) -> None:
        self._tasks.discard(task)
        if not task.cancelled():
            self._fault = task.exception() or self._fault

    async def _watch(self, on_tick: Callable[["Run"], None]) -> None:
        busy = watched = 0.0
        try:
            while (before := time.monotonic()) < self.end + _GRACE_SECONDS or self._awaited:
                spent = time.process_time()
                await asyncio.sleep(_TICK_SECONDS)
                if (now := time.monotonic()) >= self.start and before < self.end:
                    self.lags.append(now - before - _TICK_SECONDS)
                    busy, watched = busy + time.process_time() - spent, watched + now - before
                    self.cpu = busy / watched
                if self._fault:  # the figures would leave its call out
                    raise self._fault
                on_tick(self)
        finally:
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)
