"""A worker process: runs one engine for the pool at the other end of a socket."""

import asyncio
import logging
import math
import os
import signal
import sys
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field, replace
from logging.handlers import QueueHandler
from multiprocessing.connection import Connection
from typing import Any

from wordferry.base.errors import WordferryError
from wordferry.base.heap import collect_seldom, keep_trimmed
from wordferry.base.meter import Step
from wordferry.engine.backend import Finished, Progress
from wordferry.engine.device import choose_device
from wordferry.engine.intake import try_out
from wordferry.engine.loop import Engine
from wordferry.engine.pool.messages import HEARTBEAT_SECONDS, Drain, Report, Submit
from wordferry.engine.spec import EngineSpec

_REPORT_SECONDS = 0.02


class _Link:
    """The way back to the pool. Updates gather, and go as one message after a step."""

    def __init__(self, connection: Connection) -> None:
        self.updates: deque[tuple[int, Progress | Finished]] = deque()
        self.reported = 0.0
        self._steps: deque[Step] = deque()
        self._connection = connection
        self._sending = threading.RLock()

    def put_nowait(self, message: Any) -> None:
        with self._sending, suppress(OSError):  # the reading thread will find the pool gone
            self._connection.send(message)

    def note(self, engine: Engine, step: Step) -> None:
        """A report costs as much as a small model's whole step."""
        self._steps.append(step)
        if self.updates or step.waits or time.monotonic() - self.reported >= _REPORT_SECONDS:
            self.report(engine)

    def report(self, engine: Engine) -> None:
        with self._sending:
            updates = [self.updates.popleft() for _ in range(len(self.updates))]
            steps = [self._steps.popleft() for _ in range(len(self._steps))]
            self.put_nowait(Report(updates, engine.load(), steps))
            self.reported = time.monotonic()


@dataclass(frozen=True, slots=True)
class _Reply:
    number: int
    deadline: float = field(compare=False)
    link: _Link = field(compare=False)

    def send(self, update: Progress | Finished) -> None:
        # If this engine dies, the pool gives its sentences to another.
        if not (isinstance(update, Finished) and update.abandoned):
            self.link.updates.append((self.number, update))


def _start(spec: EngineSpec) -> Engine:
    device = choose_device(spec.device.name, spec.device.threads)
    engine = replace(spec, device=device).start(sys.maxsize)
    manifest = spec.bundle.manifest
    asyncio.run(try_out(engine, manifest.name, manifest.decoding.end_token))
    return engine


def _serve(connection: Connection) -> None:
    link = _Link(connection)
    logging.getLogger().addHandler(QueueHandler(link))  # type: ignore[arg-type]
    try:
        engine = _start(connection.recv())
    except WordferryError as error:
        link.put_nowait(error)
        return
    engine.meter.on_step = lambda step: link.note(engine, step)
    while math.isfinite(engine.load().stalled):
        if time.monotonic() - link.reported >= HEARTBEAT_SECONDS:
            link.report(engine)
        if connection.poll(HEARTBEAT_SECONDS):
            message = connection.recv()
            if isinstance(message, Submit):
                call = _Reply(message.call, message.deadline, link)
                engine.submit(call, message.jobs, accepted=True)
            elif isinstance(message, Drain):
                engine.drain()
            else:
                engine.cancel(_Reply(message.call, math.inf, link))


if __name__ == "__main__":
    # A terminal or a service manager signals the whole group, and the server must drain first.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    keep_trimmed()
    collect_seldom()
    with suppress(EOFError, OSError, WordferryError):  # the pool, or the engine, has gone
        _serve(Connection(int(sys.argv[1])))
    os._exit(0)  # the engine's thread may be inside the runtime, which cannot be unloaded then
