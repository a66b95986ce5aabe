"""Lets a test take a real engine through its steps one at a time."""

import asyncio
import queue
import threading
from collections import Counter

from wordferry.engine.kernels.records import Line, Step


class Stepper:
    """A StepModel that passes everything on to a real one, and waits before each step."""

    watches_cheaply, repeatable = False, True
    compiled_step = None

    def __init__(self, runner):
        self._runner = runner
        self._reached = queue.Queue()
        self._permits = threading.Semaphore(0)
        self._waiting = False
        self.held = set()
        self.admissions = 0
        self.rows, self.fits, self.rest, self.used = (
            getattr(runner, name) for name in ("rows", "fits", "rest", "used")
        )
        self.rows.look_ahead(1)

    def admit(self, arrivals):
        self.admissions += len(arrivals)
        self.held |= {*arrivals}
        self._runner.admit(arrivals)

    def release(self, place):
        self.held.discard(place)
        self._runner.release(place)

    def step(self):
        places = self.rows.arrays()[Step.LINES][:, Line.PLACE].tolist()
        self._reached.put([*Counter(places).values()])
        self._permits.acquire(timeout=60)
        return self._runner.step()

    async def next(self):
        """Lets the waiting step run, and returns the rows of each sentence in the one after it."""
        if self._waiting:
            self._permits.release()
        self._waiting = True
        rows = await asyncio.to_thread(self._reached.get, timeout=60)
        await asyncio.sleep(0)
        return rows

    def run_freely(self):
        self._permits.release(10**6)
