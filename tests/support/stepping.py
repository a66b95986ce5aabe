"""Lets a test take a real engine through its steps one at a time."""

import asyncio
import queue
import threading


class Stepper:
    """A StepModel that passes everything on to a real one, and waits before each step."""

    looks_ahead = watches_cheaply = False

    def __init__(self, runner):
        self._runner = runner
        self._reached = queue.Queue()
        self._permits = threading.Semaphore(0)
        self._waiting = False
        self.held = set()
        self.admissions = 0
        self.fits, self.has_room, self.rest = runner.fits, runner.has_room, runner.rest
        self.used = runner.used

    def admit(self, arrivals):
        self.admissions += len(arrivals)
        self.held |= {arrival.key for arrival in arrivals}
        self._runner.admit(arrivals)

    def release(self, key):
        self.held.discard(key)
        self._runner.release(key)

    def step(self, feeds):
        self._reached.put([len(feed.tokens) for feed in feeds.values()])
        self._permits.acquire(timeout=60)
        return self._runner.step(feeds)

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
