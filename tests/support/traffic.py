"""Keeps a server busy while a test does something to it."""

import asyncio
import threading
import time
from concurrent.futures import Future
from contextlib import contextmanager

from support.probing import eventually
from wordferry_client import AsyncClient
from wordferry_client._load.http import HttpClient
from wordferry_client._load.run import Run
from wordferry_client._load.workload import Workload

PAIRS = [
    ("Peter sees the old house.", "Peter sieht das alte Haus."),
    ("The red train runs slowly today.", "Der rote Zug fährt heute langsam."),
    ("Mary opens a small green window. The dog sleeps.", "Maria öffnet ein Fenster."),
]
EVERY_KIND = {"unary": 2, "stream": 1, "align": 1}


class Traffic:
    def __init__(self, run):
        self.samples = run.samples

    def flow(self, calls):
        """Returns once this many more calls have ended."""
        wanted = len(self.samples) + calls
        eventually(lambda: len(self.samples) >= wanted, patience=300)

    @property
    def failures(self):
        return [(s.kind, s.error.code.name, str(s.error)) for s in self.samples if s.error]


@contextmanager
def traffic(address, mix=EVERY_KIND, callers=8, retries=0, **options):
    """Every call that the block began has ended when it is left."""
    workload = Workload(PAIRS, "de", mix, {"beam": 1, **options}, timeout=60)
    started = Future()

    async def send():
        over_http = "://" in address
        client = (
            HttpClient(address, None, {}) if over_http else AsyncClient(address, retries=retries)
        )
        async with client:
            started.set_result(run := Run(client, workload, 0, 1e9))
            await run.closed_loop(callers, lambda _: None)

    thread = threading.Thread(target=asyncio.run, args=(send(),))
    thread.start()
    try:
        flowing = Traffic(started.result(60))
        flowing.flow(callers)
        yield flowing
    finally:
        started.result().end = time.monotonic()
        thread.join()
