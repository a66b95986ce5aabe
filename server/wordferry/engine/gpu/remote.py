"""The GPUs as every other process sees them: it sends jobs, and never loads CUDA itself."""

import itertools
import logging
import math
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Client, Connection
from typing import Any, cast

from wordferry.base.bundle import GraphFile
from wordferry.base.errors import (
    EngineDownError,
    GpuFullError,
    SetupError,
    ShuttingDownError,
    WordferryError,
)
from wordferry.base.meter import Load, Meter
from wordferry.engine.backend import Backend, Finished, Job, Numbered, Progress, Recipient
from wordferry.engine.device import Device
from wordferry.engine.gpu.channel import LOST, Address, Channel, Opening, Report, send_files
from wordferry.engine.graph import Array
from wordferry.engine.runners.encoder import Windows
from wordferry.engine.spread import Spread

logger = logging.getLogger(__name__)

_GRAIN = 16  # jobs that go to one GPU before the next gets any
_MOST_LOSSES = 3  # work that the GPU's process ended with so often may be what ends it
_PATIENCE_SECONDS = 60.0  # for a new process to listen
_RETRY_SECONDS, _PAUSE_SECONDS = 0.05, 5.0
_SILENCE_SECONDS = 3.0  # after which a process that sends no report counts as stalled
_DEADLY = f"The GPU's process ended {_MOST_LOSSES} times in a row with this text; see the log."


class Gpus(Device):
    """It can be sent to a worker."""

    name = "cuda"
    precisions = ("fp16",)

    def __init__(
        self,
        addresses: Sequence[Address],
        threads: int | None,
        rows: int | None,
        cache_tokens: int | None,
    ) -> None:
        super().__init__(threads)
        self.addresses, self.rows, self.cache_tokens = addresses, rows, cache_tokens

    def engine(self, opening: Opening, files: Sequence[GraphFile], queue_limit: int) -> Backend:
        opening, meter = opening._replace(rows=self.rows, cache_tokens=self.cache_tokens), Meter()
        engines: list[Backend] = []
        with ExitStack() as on_failure:
            for address in self.addresses:
                engines.append(_RemoteEngine(_Model(address, opening, files), meter))
                on_failure.callback(engines[-1].close)
            on_failure.pop_all()
        return Spread(engines, meter, _GRAIN, queue_limit)

    def encoders(self, opening: Opening, files: Sequence[GraphFile]) -> list["RemoteEncoder"]:
        return [RemoteEncoder(_Model(address, opening, files)) for address in self.addresses]


@dataclass(frozen=True, slots=True)
class _Model:
    address: Address
    opening: Opening
    files: Sequence[GraphFile]

    def connect(self, abandoned: Callable[[], bool] = lambda: False) -> Connection:
        """Once the GPU has it."""
        end, connection = time.monotonic() + _PATIENCE_SECONDS, None
        while not connection:
            try:
                made: Any = Client(self.address.name, authkey=self.address.key)  # or a pipe
                connection = cast(Connection, made)
            except LOST:
                if abandoned() or time.monotonic() > end:
                    raise SetupError("The GPU's process does not answer.") from None
                time.sleep(_RETRY_SECONDS)
        try:
            connection.send(self.opening)
            if connection.recv():
                send_files(connection, self.files)
            failure = connection.recv()
        except LOST:
            failure = SetupError("The GPU's process ended as it loaded the model.")
        if failure:
            connection.close()
            raise failure
        return connection


@dataclass(slots=True)
class _Call:
    recipient: Recipient
    number: int
    jobs: dict[int, Job] = field(default_factory=dict)  # unfinished
    settled: dict[int, tuple[int, ...]] = field(default_factory=dict)  # what streams have had
    losses: int = 0  # of the connection, since one of its jobs last finished


class _RemoteEngine:
    """A Backend. If it loses its connection, it sends the unfinished jobs on a new one."""

    queue_limit = sys.maxsize

    def __init__(self, model: _Model, meter: Meter) -> None:
        self.meter, self._model, self._numbers = meter, model, itertools.count()
        self._changed = threading.Condition()  # guards all below
        self._calls: dict[Recipient, _Call] = {}
        self._numbered: dict[int, _Call] = {}
        self._unfinished = 0
        self._closed = False
        self._load, self._heard = Load(), time.monotonic()
        self._channel: Channel | None = Channel(model.connect())
        threading.Thread(None, self._keep, "wordferry-gpu", [self._channel], daemon=True).start()

    def submit(self, call: Recipient, jobs: Numbered, accepted: bool) -> None:
        with self._changed:
            if self._closed:
                raise ShuttingDownError()
            if not (own := self._calls.get(call)):
                own = self._calls[call] = _Call(call, next(self._numbers))
                self._numbered[own.number] = own
            own.jobs.update(jobs)
            self._unfinished += len(jobs)
            if self._channel:
                self._channel.send(("submit", own.number, call.deadline, jobs))
            else:
                self._changed.notify()

    def cancel(self, call: Recipient) -> None:
        with self._changed:
            if own := self._calls.pop(call, None):
                del self._numbered[own.number]
                self._unfinished -= len(own.jobs)
                if self._channel:
                    self._channel.send(("cancel", own.number))

    def drain(self) -> None:
        if channel := self._channel:
            channel.send(("drain", 0))

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._fail([*self._calls.values()], ShuttingDownError())
            if self._channel:
                self._channel.close()
            self._changed.notify()

    def load(self) -> Load:
        """Its own share of the engine's, which other workers feed too."""
        whole, own = self._load, self._unfinished
        silence = time.monotonic() - self._heard
        stalled = max(whole.stalled, silence if silence > _SILENCE_SECONDS else 0.0)
        if not own:
            return Load(stalled=stalled)
        share = own / max(whole.waiting + whole.running, own)
        running, rows = round(whole.running * share), round(whole.rows * share)
        counts = (len(self._calls), own - running, running, rows)
        return Load(*counts, whole.cache_used, stalled, whole.waited, whole.workers * share)

    def _keep(self, channel: Channel | None) -> None:
        while channel:
            for message in channel:
                self._take(message)
            with self._changed:
                self._channel, self._load, self._heard = None, Load(), math.inf
                for call in self._calls.values():
                    call.losses += bool(call.jobs)
                deadly = [call for call in self._calls.values() if call.losses >= _MOST_LOSSES]
                self._fail(deadly, WordferryError(_DEADLY))
            channel = self._reconnect()

    def _take(self, message: Report | tuple[int, Progress | Finished]) -> None:
        if isinstance(message, Report):
            self._load, self._heard = message.load, time.monotonic()
            self.meter.hear(message.pace, message.tally)
            return
        number, update = message
        with self._changed:
            if not (call := self._numbered.get(number)) or update.index not in call.jobs:
                return
            if isinstance(update, Finished):
                del call.jobs[update.index]
                call.settled.pop(update.index, None)
                self._unfinished, call.losses = self._unfinished - 1, 0
            elif len(update.tokens) > len(call.settled.get(update.index, ())):
                call.settled[update.index] = update.tokens
            else:
                return
        call.recipient.send(update)

    def _reconnect(self) -> Channel | None:
        """A model on demand waits until it is wanted, since it may have had to make room."""
        lazy = self._model.opening.on_demand
        while True:
            with self._changed:
                self._changed.wait_for(
                    lambda: self._closed or self._unfinished or self._load.stalled or not lazy
                )
                if self._closed:
                    return None
            try:
                return self._resume(Channel(self._model.connect(lambda: self._closed)))
            except WordferryError as error:
                with self._changed:
                    if lazy and isinstance(error, GpuFullError):
                        self._load = Load()
                        self._fail([*self._calls.values()], error)
                    elif not self._closed:
                        logger.error("%s cannot run. %s", self._model.opening.manifest.name, error)
                        self._load = Load(stalled=math.inf)
                        self._fail([*self._calls.values()], EngineDownError())
                        self._changed.wait(_PAUSE_SECONDS)

    def _resume(self, channel: Channel) -> Channel:
        with self._changed:
            self._channel, self._load, self._heard = channel, Load(), time.monotonic()
            for call in self._calls.values():
                jobs = [(n, job.after(call.settled.get(n, ()))) for n, job in call.jobs.items()]
                channel.send(("submit", call.number, call.recipient.deadline, jobs))
            if self._closed:
                channel.close()
        return channel

    def _fail(self, calls: Sequence[_Call], error: WordferryError) -> None:
        for call in calls:
            self._unfinished -= len(call.jobs)
            for index in call.jobs:
                call.recipient.send(Finished(index, error))
            call.jobs.clear()


class RemoteEncoder:
    """For one thread. The GPU keeps the model until this is dropped."""

    def __init__(self, model: _Model) -> None:
        self._model, self._connection = model, model.connect()

    def __call__(self, windows: Windows) -> Array:
        for _ in range(_MOST_LOSSES):
            if self._connection.closed:
                self._connection = self._model.connect()
            with suppress(*LOST):
                self._connection.send([windows])
                answer: Array | WordferryError | None = self._connection.recv()[0]
                if isinstance(answer, WordferryError):
                    raise answer
                if answer is not None:
                    return answer
            self._connection.close()
        raise WordferryError(_DEADLY)
