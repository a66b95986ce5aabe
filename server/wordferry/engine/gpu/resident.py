"""A model that is on a GPU, and how it serves each connection to it."""

import logging
import math
import os
import sys
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from wordferry.base.bundle import GraphFile
from wordferry.base.errors import EngineDownError, GpuFullError, ShuttingDownError, WordferryError
from wordferry.base.manifest import Manifest
from wordferry.base.meter import Meter, Tally
from wordferry.engine.backend import Finished, Progress
from wordferry.engine.gpu.channel import Channel, Opening, Report
from wordferry.engine.gpu.device import CudaDevice
from wordferry.engine.gpu.sizing import budgets
from wordferry.engine.gpu.trial import try_encoder, try_engine
from wordferry.engine.graph import Array, Binding, Graph
from wordferry.engine.loop import Engine
from wordferry.engine.runners.encoder import Windows, portable_vectors
from wordferry.engine.spec import open_graphs, portable_runner
from wordferry.engine.spread import Spread

logger = logging.getLogger(__name__)

_LANE_GRAIN = 128  # sentences, from which on a second batch runs
_IDLE_REPORT_SECONDS = 1.0


def give_up(cause: str) -> NoReturn:
    """After a fault, CUDA works again only in a new process. Its callers will send their jobs."""
    logger.error("%s", cause)
    os._exit(1)


class Resident(ABC):
    def __init__(self, opening: Opening) -> None:
        self.on_demand, self.last_used = opening.on_demand, time.monotonic()
        self.channels: list[Channel] = []

    @abstractmethod
    def serve(self, channel: Channel) -> None:
        """Until it is closed."""

    @abstractmethod
    def is_idle(self) -> bool: ...

    @abstractmethod
    def stalled(self) -> float: ...

    @abstractmethod
    def report(self) -> None: ...

    @abstractmethod
    def close(self) -> None:
        """Drops all that it has on the GPU."""


@dataclass(slots=True, eq=False)
class _Call:
    """A Recipient in another process."""

    channel: Channel
    number: int
    deadline: float

    def send(self, update: Progress | Finished) -> None:
        if isinstance(update, Finished) and update.abandoned:
            give_up("A model's engine on the GPU has died.")
        self.channel.send((self.number, update))


class ResidentEngine(Resident):
    """Its batches share the weights and the stream, and each has its own cache and thread."""

    def __init__(self, opening: Opening, files: Sequence[GraphFile], device: CudaDevice) -> None:
        super().__init__(opening)
        manifest = opening.manifest
        assert isinstance(manifest, Manifest)
        graphs, meter, engines = open_graphs(device, files), Meter(), list[Engine]()
        given = (opening.on_demand, opening.rows, opening.cache_tokens)
        sizes = budgets(manifest, opening.vocabulary, device.cuda.free_bytes(), *given)
        with ExitStack() as on_failure:
            for budget in sizes:
                runner, rules = portable_runner(manifest, graphs, budget), manifest.decoding
                engines.append(Engine(runner, rules, budget, sys.maxsize, opening.spellings))
                on_failure.callback(engines[-1].close)
            try_engine(engines[0], manifest, files, opening.sample)
            on_failure.pop_all()
        for engine in engines:
            engine.meter = meter
        meter.tally, self._reported = Tally(), -math.inf
        self._backend = Spread(engines, meter, _LANE_GRAIN, sys.maxsize)
        each = (len(sizes), sizes[0].rows, sizes[0].tokens, device.place[1])
        logger.info("%s has %d × %d rows and %d cache tokens on GPU %d.", manifest.name, *each)

    def serve(self, channel: Channel) -> None:
        backend, calls = self._backend, dict[int, _Call]()
        try:
            for kind, number, *rest in channel:
                self.last_used = time.monotonic()
                if kind == "submit":
                    call = calls.setdefault(number, _Call(channel, number, rest[0]))
                    backend.submit(call, rest[1], accepted=True)
                elif kind == "drain":
                    backend.drain()
                elif ended := calls.pop(number, None):
                    backend.cancel(ended)
        except EngineDownError:
            give_up("A model's engine on the GPU has died.")
        except ShuttingDownError:  # it has made room for another, and the caller will come again
            pass
        finally:
            for call in calls.values():
                backend.cancel(call)

    def is_idle(self) -> bool:
        return not self._backend.load().calls

    def stalled(self) -> float:
        return max([engine.load().stalled for engine in self._backend.backends], default=0.0)

    def report(self) -> None:
        if not (self._backend.backends and (channels := [*self.channels])):
            return
        load, meter, now = self._backend.load(), self._backend.meter, time.monotonic()
        tally = meter.take_tally()
        if load.calls or tally or now - self._reported >= _IDLE_REPORT_SECONDS:
            self._reported = now
            for channel in channels:
                channel.send(Report(load, meter.pace, tally))
                tally = None

    def close(self) -> None:
        self._backend.close()
        self._backend.backends = ()


class ResidentEncoder(Resident):
    """An aligner's. Each message is some windows, and its answer their vectors."""

    def __init__(self, opening: Opening, files: Sequence[GraphFile], device: CudaDevice) -> None:
        super().__init__(opening)
        self._graph: Any = Binding(Graph(device, files[0]))
        self._running, self._began = threading.Lock(), math.inf
        try_encoder(self._encode, files[0], opening.sample)

    def serve(self, channel: Channel) -> None:
        for windows in channel:
            with self._running:
                self._began = time.monotonic()
                try:
                    channel.send(self._encode(windows))
                except WordferryError as error:
                    channel.send(error)
                except Exception as error:  # the runtime's errors share no base class
                    give_up(f"An aligner has failed on the GPU: {error}")
                self._began = math.inf

    def is_idle(self) -> bool:
        return not self._running.locked()

    def stalled(self) -> float:
        return time.monotonic() - self._began

    def report(self) -> None:
        """Its queue is at the other end."""

    def close(self) -> None:
        self._graph = None

    def _encode(self, windows: Windows) -> Array:
        try:
            return portable_vectors(self._graph, windows)
        except GpuFullError:
            if not (half := len(windows) // 2):
                raise
        return np.vstack([self._encode(windows[:half]), self._encode(windows[half:])])
