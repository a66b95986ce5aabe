"""The pool's end of one worker process."""

import logging
import queue
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from multiprocessing.connection import Connection

from wordferry.base.errors import WordferryError
from wordferry.base.meter import Load
from wordferry.engine.pool.messages import HEARTBEAT_SECONDS, Order, Report
from wordferry.engine.spec import EngineSpec

_COMMAND = [sys.executable, "-P", "-m", "wordferry.engine.pool"]


class WorkerProcess:
    def __init__(self, spec: EngineSpec, start_seconds: float) -> None:
        """One that is not warm within `start_seconds` has hung."""
        self._start_seconds = start_seconds
        self.load: Load | None = None  # until it is warm
        self.cost = 0  # of the sentences that the pool has given it
        self._heard = time.monotonic()
        self._outbox: queue.SimpleQueue[EngineSpec | Order | None] = queue.SimpleQueue()
        ours, theirs = socket.socketpair()
        with ours, theirs:
            self._process = subprocess.Popen(
                [*_COMMAND, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno(), *spec.bundle.copies.values()],
            )
            self._connection = Connection(ours.detach())
        self._outbox.put(spec)
        self._writer = threading.Thread(target=self._write, name="wordferry-pool", daemon=True)
        self._writer.start()

    @property
    def stalled(self) -> float:
        """Seconds since its engine last moved, or since the whole process did."""
        silence = time.monotonic() - self._heard - 2 * HEARTBEAT_SECONDS
        return max(self.load.stalled, silence) if self.load else 0.0

    def send(self, message: Order) -> None:
        """Never blocks, even if the worker has stopped reading."""
        self._outbox.put(message)

    def reports(self, stall_seconds: float) -> Iterator[Report]:
        """Yields them while the worker lives, and then raises what became of it."""
        try:
            while self.stalled < stall_seconds or self._connection.poll():
                if not self._connection.poll(HEARTBEAT_SECONDS):
                    if not self.load and time.monotonic() - self._heard > self._start_seconds:
                        late = f"Its process was not ready after {self._start_seconds:.0f} seconds."
                        raise WordferryError(late)
                    continue
                message = self._connection.recv()
                if isinstance(message, WordferryError):
                    raise message
                if isinstance(message, logging.LogRecord):
                    logging.getLogger(message.name).handle(message)
                else:
                    self.load, self._heard = message.load, time.monotonic()
                    yield message
            raise WordferryError(f"Its process made no progress for {stall_seconds:g} seconds.")
        except (EOFError, OSError):
            raise WordferryError(_ending(self._process.wait())) from None
        finally:
            self.kill()
            self._process.wait()
            self._outbox.put(None)
            self._writer.join()
            self._connection.close()

    def kill(self) -> None:
        self._process.kill()

    def _write(self) -> None:
        with suppress(OSError):
            while message := self._outbox.get():
                self._connection.send(message)


def _ending(code: int) -> str:
    if code < 0:
        return f"Its process was ended by signal {-code} ({signal.strsignal(-code)})."
    return f"Its process exited with code {code}."
