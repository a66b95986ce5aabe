"""A GPU's process. It holds each model while some connection wants it."""

import gc
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing import AuthenticationError
from multiprocessing.connection import Connection, Listener, answer_challenge, deliver_challenge
from operator import attrgetter
from typing import Any

from wordferry.base.bundle import GraphFile
from wordferry.base.errors import GpuFullError, SetupError, WordferryError
from wordferry.base.manifest import Manifest
from wordferry.engine.gpu.channel import LOST, Address, Channel, Opening, receive_files
from wordferry.engine.gpu.device import CudaDevice
from wordferry.engine.gpu.resident import Resident, ResidentEncoder, ResidentEngine, give_up

_REPORT_SECONDS = 0.05
_BACKLOG = 1024  # every worker connects at once


class Host:
    def __init__(self, device: CudaDevice, address: Address, stall_seconds: float) -> None:
        self._device, self._key, self._stall_seconds = device, address.key, stall_seconds
        self._listener = Listener(address.name, backlog=_BACKLOG)
        self._changing = threading.Lock()  # of the models
        self._models: dict[str, Resident] = {}
        self._failures: dict[str, WordferryError] = {}  # so that no worker repeats a trial

    def start(self) -> None:
        for work in (self._accept, self._watch):
            threading.Thread(target=work, daemon=True).start()

    def _accept(self) -> None:
        while True:
            threading.Thread(
                None, self._serve, None, [self._listener.accept()], daemon=True
            ).start()

    def _watch(self) -> None:
        while True:
            time.sleep(_REPORT_SECONDS)
            for model in [*self._models.values()]:
                if model.stalled() >= self._stall_seconds:
                    give_up("A model on the GPU has died or hung.")
                model.report()

    def _serve(self, connection: Connection) -> None:
        with connection, suppress(AuthenticationError, *LOST):
            deliver_challenge(connection, self._key)
            answer_challenge(connection, self._key)
            opening: Opening = connection.recv()
            with self._changing:
                connection.send(needed := opening.key not in self._models | self._failures)
                if needed:
                    self._load(opening, receive_files(connection))
                if not (model := self._models.get(opening.key)):
                    connection.send(self._failures.get(opening.key) or self._full())
                    if needed and opening.key in self._failures:
                        self._check_device()
                    return
                with suppress(*LOST):  # the channel will find that too
                    connection.send(None)
                model.channels.append(channel := Channel(connection))
            try:
                model.serve(channel)
            finally:
                with self._changing:
                    model.channels.remove(channel)
                    if not model.channels and self._models.get(opening.key) is model:
                        self._close(opening.key)

    def _load(self, opening: Opening, files: Sequence[GraphFile]) -> None:
        """Idle models on demand make room for it, if need be."""
        kind: Any = ResidentEngine if isinstance(opening.manifest, Manifest) else ResidentEncoder
        while opening.key not in self._models | self._failures:
            try:
                self._models[opening.key] = kind(opening, files, self._device)
                return
            except Exception as error:  # the runtime's errors share no base class
                if not isinstance(error, WordferryError):
                    self._failures[opening.key] = SetupError(f"The model fails on the GPU: {error}")
                elif not isinstance(error, GpuFullError):
                    self._failures[opening.key] = type(error)(*error.args)
                with self._freeing():  # what it had is alive in these
                    error.__traceback__ = error.__context__ = None
            idle = [each for each in self._models.values() if each.on_demand and each.is_idle()]
            if opening.key in self._failures or not idle:
                return
            oldest = min(idle, key=attrgetter("last_used"))
            self._close(next(key for key, each in self._models.items() if each is oldest))

    def _check_device(self) -> None:
        try:
            self._device.check()
        except SetupError as error:
            give_up(f"A model has left the GPU broken. {error}")

    def _full(self) -> GpuFullError:
        free = self._device.cuda.free_bytes() / 1e6
        return GpuFullError(
            f"The model does not fit the {free:,.0f} MB that are free. Lower --max-rows or "
            "--cache-tokens, or use --device cpu."
        )

    def _close(self, key: str) -> None:
        for channel in (model := self._models.pop(key)).channels:
            channel.close()
        with self._freeing():
            model.close()

    @contextmanager
    def _freeing(self) -> Iterator[None]:
        self._device.cuda.enter()
        with self._device.stream.unrecorded:
            yield
            gc.collect()
