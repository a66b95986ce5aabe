"""Groups input lines into requests, without making a slow producer's lines wait for more."""

import queue
import threading
from collections.abc import Callable, Iterator
from typing import TypeVar

MAX_LINE_BYTES = 1 << 20

_BATCH_LINES = 256
_LINGER_SECONDS = 0.02

_Line = TypeVar("_Line")


def batches(
    lines: Iterator[_Line], bytes_of: Callable[[_Line], int], full: int = MAX_LINE_BYTES
) -> Iterator[list[_Line]]:
    """Yields the lines that have arrived, in order. A reading error comes after those before it.

    A batch ends once it holds `full` bytes, so that it stays below gRPC's limit of 4 MiB.
    """
    arrived: queue.Queue[_Line | Exception | None] = queue.Queue(_BATCH_LINES)
    room = threading.Condition()
    waiting = 0  # bytes in the queue

    def read() -> None:
        nonlocal waiting
        try:
            for line in lines:
                with room:
                    while waiting >= 2 * full:
                        room.wait()
                    waiting += bytes_of(line)
                arrived.put(line)
        except Exception as error:
            arrived.put(error)
        else:
            arrived.put(None)

    threading.Thread(target=read, daemon=True).start()
    batch: list[_Line] = []
    size = 0
    while True:
        try:
            item = arrived.get(timeout=_LINGER_SECONDS if batch else None)
        except queue.Empty:
            size = full
        else:
            if item is None or isinstance(item, Exception):
                break
            batch.append(item)
            size += (taken := bytes_of(item))
            with room:
                waiting -= taken
                room.notify()
        if len(batch) == _BATCH_LINES or size >= full:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
    if item is not None:
        raise item
