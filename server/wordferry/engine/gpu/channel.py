"""How a GPU's process is reached, and what it is told."""

import mmap
import os
import queue
import secrets
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

from wordferry.base.bundle import GraphFile
from wordferry.base.manifest import EmbeddingManifest, Manifest
from wordferry.base.meter import Load, Pace, Tally
from wordferry.engine.search.constrained import Spell

SAMPLE = "The old bridge was closed for 12 days after the storm."
_CHUNK = 1 << 24
LOST = (EOFError, OSError)  # what a connection raises once its other end has gone


class Address(NamedTuple):
    """Only this machine can reach it, and nothing is read from a peer that lacks the key."""

    name: str
    key: bytes

    @classmethod
    def new(cls) -> "Address":
        start = "\\\\.\\pipe\\" if os.name == "nt" else "\0"
        return cls(f"{start}wordferry-{secrets.token_hex(16)}", secrets.token_bytes(32))


class Opening(NamedTuple):
    """A connection's first message. The answer is whether the files are needed, and then None
    or an error. Connections with the same `key` share one engine.
    """

    key: str
    manifest: Manifest | EmbeddingManifest
    sample: tuple[int, ...]  # SAMPLE's tokens, for the trial
    on_demand: bool  # whether it may be closed, while it is idle, to make room
    rows: int | None = None
    cache_tokens: int | None = None
    vocabulary: int = 0
    spellings: Spell = str


class Report(NamedTuple):
    """Of an engine as a whole. Only one of its connections gets each tally."""

    load: Load
    pace: Pace
    tally: Tally | None


class Channel:
    """A connection whose `send` never blocks. One thread iterates over what arrives."""

    def __init__(self, connection: Connection) -> None:
        self._connection, self._outbox = connection, queue.SimpleQueue[Any]()
        self.send = self._outbox.put
        self._writer = threading.Thread(target=self._write, name="wordferry-gpu", daemon=True)
        self._writer.start()

    def close(self) -> None:
        """The iteration ends at both ends."""
        self.send(None)

    def __iter__(self) -> Iterator[Any]:
        try:
            with suppress(*LOST):
                while (messages := self._connection.recv())[-1] is not None:
                    yield from messages
                yield from messages[:-1]
        finally:
            self.close()
            self._writer.join()
            self._connection.close()

    def _write(self) -> None:
        with suppress(*LOST):
            while True:
                messages = [self._outbox.get()]
                while messages[-1] is not None and not self._outbox.empty():
                    messages.append(self._outbox.get())
                self._connection.send(messages)
                if messages[-1] is None:
                    return


def send_files(connection: Connection, files: Sequence[GraphFile]) -> None:
    """They share their weights."""
    weights = files[0].weights
    sizes = {name: len(data) for name, data in weights.items()}
    connection.send(([(file.name, file.model) for file in files], sizes))
    for data in weights.values():
        for start in range(0, len(data), _CHUNK):
            connection.send_bytes(data[start : start + _CHUNK])


def receive_files(connection: Connection) -> list[GraphFile]:
    graphs, sizes = connection.recv()
    weights = {name: mmap.mmap(-1, size) for name, size in sizes.items()}
    for data in weights.values():
        while data.tell() < len(data):
            data.write(connection.recv_bytes())
    return [GraphFile(name, model, weights) for name, model in graphs]
