"""Puts a server on one core and a load on another, and watches the server's memory."""

import asyncio
import os
import re
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import psutil

from support.processes import COMMAND
from wordferry_client import AsyncClient
from wordferry_client._load.run import Run

CORES = sorted(os.sched_getaffinity(0))
FILL_SECONDS = 4  # until sentences leave a full batch as fast as they join it
# One event loop for all runs, since gRPC tells it of cancelled calls after their run has ended.
wait = asyncio.Runner().run


def cores(count):
    if len(CORES) < count:
        sys.exit(f"This benchmark needs {count} cores.")
    return CORES[-count:]


def keep_apart():
    """Moves this process to one core. Returns a prefix that runs a command on another."""
    os.sched_setaffinity(0, cores(2)[:1])
    return ["taskset", "-c", str(CORES[-1])]


def command_apart():
    return [*keep_apart(), *COMMAND]


async def at_rate(address, workload, rate, seconds, on_tick=lambda _: None, warm_up=3):
    async with AsyncClient(address, retries=0) as client:
        run = Run(client, workload, warm_up, seconds)
        await run.open_loop(rate, on_tick)
    return run


async def with_callers(address, workload, callers, seconds, on_tick=lambda _: None):
    async with AsyncClient(address, retries=0) as client:
        run = Run(client, workload, FILL_SECONDS, seconds)
        await run.closed_loop(callers, on_tick)
    return run


def megabytes(pid, field="VmRSS"):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.search(rf"{field}:\s*(\d+)", status)[1]) * 1024 / 1e6


def proportional_megabytes(pid):
    """The PSS of a process and all its children."""
    parent = psutil.Process(pid)
    return sum(p.memory_full_info().pss for p in (parent, *parent.children(recursive=True))) / 1e6


@contextmanager
def peak_memory(*pids):
    """A list with each one's highest `proportional_megabytes` so far."""
    peaks, done = [0.0] * len(pids), threading.Event()

    def watch():
        while not done.wait(0.1):
            peaks[:] = map(max, peaks, map(proportional_megabytes, pids))

    (watcher := threading.Thread(target=watch)).start()
    try:
        yield peaks
    finally:
        done.set()
        watcher.join()
