"""The front's end of one worker process."""

import asyncio
import logging
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress

from wordferry.base.errors import WordferryError
from wordferry.serve.pool.link import Link
from wordferry.serve.pool.messages import HEARTBEAT_SECONDS, Report

_COMMAND = [sys.executable, "-P", "-m", "wordferry.serve.pool"]


class WorkerProcess:
    link: Link  # once it has been started

    def __init__(self) -> None:
        self.cost = 0  # of the work that it has been given, in characters
        self.catalogs: set[int] = set()  # that it has been told of
        self.last_report: Report = {}
        self.loading = 0  # models, for which it may stay silent
        self.lent_threads = False
        self.stalled = 0.0  # seconds since one of its models, or the whole process, last moved
        self._silence = 0.0

    async def start(self, local: object) -> None:
        """The worker may call the methods of `local`."""
        (calls, their_calls), (self._files, their_files) = socket.socketpair(), socket.socketpair()
        with their_calls, their_files:
            ends = [their_calls.fileno(), their_files.fileno()]
            self._process = subprocess.Popen(  # noqa: ASYNC220 - it returns at once
                [*_COMMAND, *map(str, ends)],
                stdin=subprocess.DEVNULL,
                pass_fds=ends,
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            )
        self.link = Link(local)
        await self.link.connect(calls)

    def send_files(self, descriptors: Sequence[int]) -> None:
        if sys.platform != "win32":
            with suppress(OSError):  # it has gone, as the link will find
                socket.send_fds(self._files, [b"."], descriptors)

    def hear(self, report: Report) -> None:
        self.last_report, self._silence = report, -2 * HEARTBEAT_SECONDS
        self.stalled = max([each.load.stalled for each in report.values()], default=0.0)

    async def watch(self, stall_seconds: float) -> WordferryError:
        """Returns what has become of it. Silence counts in turns, as the front may be paused."""
        while self.stalled < stall_seconds:
            with suppress(TimeoutError):
                await asyncio.wait_for(self.link.gone.wait(), HEARTBEAT_SECONDS)
                return await self.ending()
            self._silence += 0 if self.loading else HEARTBEAT_SECONDS
            self.stalled = max(self.stalled, self._silence)
        return WordferryError(f"Its process made no progress for {stall_seconds:g} seconds.")

    async def ending(self) -> WordferryError:
        """Of one whose link has gone."""
        with suppress(subprocess.TimeoutExpired):
            await asyncio.to_thread(self._process.wait, 1)
        if (code := self._process.returncode or 0) < 0:
            return WordferryError(
                f"Its process was ended by signal {-code} ({signal.strsignal(-code)})."
            )
        return WordferryError(f"Its process exited with code {code}.")

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
        self._files.close()
        self.link.close()


def log(name: str, level: int, message: str, exception: str, request_id: str) -> None:
    """A worker's line."""
    fields = {"request_id": request_id} if request_id else {}
    logging.getLogger(name).log(
        level, "%s", message, extra={"failure": exception, "fields": fields}
    )
