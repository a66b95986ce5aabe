"""Groups input lines into requests, without making a slow producer's lines wait for more."""

import queue
import threading
from collections.abc import Iterator

MAX_LINE_BYTES = 1 << 20

_BATCH_LINES = 256
_LINGER_SECONDS = 0.02


def batches(lines: Iterator[str]) -> Iterator[list[str]]:
    """Yields the lines that have arrived, in order. A reading error comes after those before it.

    A batch ends once it holds MAX_LINE_BYTES, so that it stays below gRPC's limit of 4 MiB.
    """
    arrived: queue.Queue[str | Exception | None] = queue.Queue(_BATCH_LINES)

    def read() -> None:
        try:
            for line in lines:
                arrived.put(line)
        except Exception as error:
            arrived.put(error)
        else:
            arrived.put(None)

    threading.Thread(target=read, daemon=True).start()
    batch: list[str] = []
    size = 0
    while True:
        try:
            item = arrived.get(timeout=_LINGER_SECONDS if batch else None)
        except queue.Empty:
            size = MAX_LINE_BYTES
        else:
            if not isinstance(item, str):
                break
            batch.append(item)
            size += len(item.encode())
        if len(batch) == _BATCH_LINES or size >= MAX_LINE_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
    if item is not None:
        raise item
