"""The queue and threads of the models that only align."""

import asyncio
import os
import queue
import threading
import time
from contextlib import closing

import pytest

from wordferry.base.caller import CALLER, Caller
from wordferry.base.errors import BatchTooLargeError, OverloadedError, ShuttingDownError
from wordferry.engine.worker import Work, Worker


class Gate:
    """Doubles its items, a batch each time that it is opened."""

    def __init__(self):
        self.batches = queue.Queue()
        self.open = threading.Semaphore(0)

    def __call__(self, items):
        self.batches.put(list(items))
        self.open.acquire(timeout=60)
        return [2 * item for item in items]

    async def reached(self):
        return await asyncio.to_thread(self.batches.get, timeout=60)


async def results(worker, items):
    found = {index: outcome async for index, outcome in worker.run([Work(i, 1, 0) for i in items])}
    return [found[index] for index in range(len(items))]


def test_a_small_call_joins_the_next_batch_of_a_large_one():
    async def scenario(worker):
        large = asyncio.create_task(results(worker, range(100)))
        assert await gate.reached() == [0, 1]
        small = asyncio.create_task(results(worker, [1000]))
        await asyncio.sleep(0)
        gate.open.release()
        assert 1000 in await gate.reached()
        gate.open.release(100)
        assert (await small, await large) == ([2000], list(range(0, 200, 2)))

    gate = Gate()
    with closing(Worker([gate], 2, 1000)) as worker:
        asyncio.run(scenario(worker))


def test_the_queue_is_bounded_and_a_cancelled_call_leaves_it():
    async def scenario(worker):
        with pytest.raises(BatchTooLargeError):
            await results(worker, range(11))
        hog = asyncio.create_task(results(worker, range(10)))
        assert await gate.reached() == [0]
        with pytest.raises(OverloadedError):
            await results(worker, [1, 2])
        hog.cancel()
        await asyncio.gather(hog, return_exceptions=True)
        gate.open.release(3)
        assert await results(worker, [50, 60]) == [100, 120]
        assert [await gate.reached(), await gate.reached()] == [[50], [60]]

    gate = Gate()
    with closing(Worker([gate], 1, 10)) as worker:
        asyncio.run(scenario(worker))


def test_a_failed_batch_fails_only_its_own_items():
    with closing(Worker([lambda items: [1 / item for item in items]] * 3, 1, 10)) as worker:
        first, failed, last = asyncio.run(results(worker, [1, 0, 4]))
    assert (first, failed.reason, last) == (1, "INTERNAL", 0.25)
    with pytest.raises(ShuttingDownError):
        asyncio.run(results(worker, [1]))


def test_only_the_workers_threads_give_way_to_translation():
    before = os.nice(0)
    with closing(Worker([lambda items: [os.nice(0)]], 1, 10)) as worker:
        assert asyncio.run(results(worker, [1])) == [min(before + 10, 19)]
    assert os.nice(0) == before


def test_items_whose_deadline_has_passed_are_never_run():
    async def scenario(worker):
        CALLER.set(Caller(deadline=time.monotonic()))
        return await results(worker, [1, 2, 3])

    gate = Gate()
    with closing(Worker([gate], 2, 10)) as worker:
        assert [error.reason for error in asyncio.run(scenario(worker))] == [
            "DEADLINE_EXCEEDED"
        ] * 3
    assert gate.batches.empty()
