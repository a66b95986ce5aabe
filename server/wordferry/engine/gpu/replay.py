"""Runs a graph on the GPU. A step of sizes that recur is recorded, and replayed as a CUDA graph."""

import logging
import re
import threading
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from wordferry.base.errors import GpuFullError
from wordferry.engine import runtime
from wordferry.engine.device import Session, Transfer
from wordferry.engine.gpu.cuda import TO_DEVICE, TO_HOST, Cuda
from wordferry.engine.graph import Array

logger = logging.getLogger(__name__)

_MOST_RECORDED = 1024  # of one session, since the runtime cannot forget one
_UNRECORDED = -1
_TOLERANCE = 0.02
_NO_MEMORY = re.compile(r"Failed to allocate memory|out of memory|ALLOC_FAILED", re.IGNORECASE)


def is_out_of_memory(error: Exception) -> bool:
    """The runtime's errors differ only in their words."""
    return bool(_NO_MEMORY.search(str(error)))


class Stream:
    """What the sessions of one GPU share."""

    def __init__(self, cuda: Cuda) -> None:
        self.cuda = cuda
        self.feeding = threading.Lock()  # held to add work to the stream, never to wait for it
        self.unrecorded = threading.RLock()  # held to open or free, which a recording cannot stand


class GpuSession(Session):
    def __init__(self, opened: Any, stream: Stream, replays: bool) -> None:
        super().__init__(opened)
        self.stream, self.replays, self.recorded = stream, replays, 0
        self.plain = _run_options(_UNRECORDED)

    def prepare(self, binding: Any, transfer: Transfer) -> Callable[[], None]:
        return _Run(self, binding, transfer)

    def stop_replaying(self, cause: str) -> None:
        self.replays = False
        logger.warning("A model's steps will not be replayed, and so will be slower. %s", cause)


class _Run:
    """The first run is plain, and the second is recorded. The third, which has other inputs, is
    both replayed and plain. Only if those two agree is a replay's answer ever used.
    """

    def __init__(self, session: GpuSession, binding: Any, transfer: Transfer) -> None:
        self._session, self._binding, self._transfer = session, binding, transfer
        cuda, (staging, middle, end, _) = session.stream.cuda, transfer
        self._upload = cuda.copier(staging, 0, middle, TO_DEVICE)
        self._download = cuda.copier(staging, middle, end, TO_HOST)
        self._replay: Any = None  # the options that name its recording
        self._seen = self._proven = False

    def __call__(self) -> None:
        session = self._session
        if not (session.replays and self._seen):
            self._run(session.plain)
            self._seen = True
        elif self._proven:
            self._run(self._replay)
        elif self._replay:
            self._prove()
        else:
            self._record()
            self._run(session.plain)

    def _record(self) -> None:
        session, stream = self._session, self._session.stream
        if session.recorded >= _MOST_RECORDED or not stream.unrecorded.acquire(blocking=False):
            return
        try:
            session.recorded += 1
            self._run(options := _run_options(session.recorded))
            self._replay = options
        except GpuFullError:
            raise
        except Exception as error:  # the runtime's errors share no base class
            session.stop_replaying(f"A step could not be recorded: {error}")
        finally:
            stream.unrecorded.release()

    def _prove(self) -> None:
        self._run(self._replay)
        replayed = {name: array.copy() for name, array in self._transfer.outputs.items()}
        self._run(self._session.plain)
        self._proven = _agree(replayed, self._transfer.outputs)
        if not self._proven:
            self._session.stop_replaying("A replayed step did not give a plain one's result.")

    def _run(self, options: Any) -> None:
        stream = self._session.stream
        event = stream.cuda.enter()
        with stream.feeding:
            self._upload()
            try:
                self._session.opened.run_with_iobinding(self._binding, options)
            except Exception as error:
                stream.cuda.abandon_capture()
                if is_out_of_memory(error):
                    raise GpuFullError("Send a shorter text, or lower beam_size.") from None
                raise
            self._download()
            stream.cuda.mark(event)
        stream.cuda.wait(event)


def _run_options(number: int) -> Any:
    options = runtime.ort.RunOptions()
    options.log_severity_level = 4  # an error is raised, and need not be printed too
    options.add_run_config_entry("gpu_graph_id", str(number))
    options.add_run_config_entry("disable_synchronize_execution_providers", "1")
    return options


def _agree(replayed: Mapping[str, Array], plain: Mapping[str, Array]) -> bool:
    """fp16 logits often tie, and equal tokens may come in any order. So some may differ."""
    for name, own in replayed.items():
        if own.dtype.kind == "f":
            if not np.allclose(own, plain[name], _TOLERANCE, _TOLERANCE, equal_nan=True):
                return False
        elif 2 * np.count_nonzero(own == plain[name]) < own.size:
            return False
    return True
