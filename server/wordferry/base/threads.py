"""What every call with many items shares: a limit on them, and keeping the event loop free."""

import asyncio
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from functools import cache
from typing import TypeVar

from wordferry.base.errors import BatchTooLargeError

MAX_BATCH_ITEMS = 4096

# Work waits only behind work of its own size. More threads would not be faster, since they share
# the interpreter's lock, and each would take turns from the event loop and the engines.
_THREADS = {"small": 2, "medium": 1, "large": 1, "matrices": 1}
_INLINE_CHARACTERS, _SMALL_CHARACTERS, _MEDIUM_CHARACTERS = 4000, 1 << 16, 1 << 19
_INLINE_CELLS, _SHARED_CELLS = 1 << 14, 1 << 20

_ABANDONED: ContextVar[threading.Event | None] = ContextVar("abandoned", default=None)
_T = TypeVar("_T")


def in_batches(items: Iterable[_T], size_of: Callable[[_T], int], most: int) -> Iterator[list[_T]]:
    """Each is within the limit on items, and no larger than `most` unless it is a single item."""
    batch: list[_T] = []
    size = 0
    for item in items:
        size += (own := size_of(item))
        if batch and (size > most or len(batch) == MAX_BATCH_ITEMS):
            yield batch
            batch, size = [], own
        batch.append(item)
    if batch:
        yield batch


def check_batch(items: int) -> None:
    if items > MAX_BATCH_ITEMS:
        raise BatchTooLargeError(
            f"The batch has {items:,} items and the limit is {MAX_BATCH_ITEMS:,}. Split it."
        )


async def compute(work: Callable[[], _T], characters: int) -> _T:
    """Works on much text on a thread, to keep other calls moving."""
    if characters <= _INLINE_CHARACTERS:
        return work()
    large = "large" if characters > _MEDIUM_CHARACTERS else "medium"
    return await _on_thread(work, large if characters > _SMALL_CHARACTERS else "small")


async def compute_cells(work: Callable[[], _T], cells: int) -> _T:
    """The same for matrices. Large ones wait their turn, since each can take a gigabyte."""
    if cells <= _INLINE_CELLS:
        return work()
    return await _on_thread(work, "matrices" if cells > _SHARED_CELLS else "small")


def checkpoint() -> None:
    """Ends work on a thread whose call has gone. Each loop over a whole request calls this."""
    if (abandoned := _ABANDONED.get()) and abandoned.is_set():
        raise asyncio.CancelledError


@cache
def _executor(size: str, process: int) -> ThreadPoolExecutor:
    """A forked child has none of its parent's threads, and so gets its own."""
    return ThreadPoolExecutor(_THREADS[size], f"wordferry-{size}")


async def _on_thread(work: Callable[[], _T], size: str) -> _T:
    executor = _executor(size, os.getpid())
    context, abandoned = copy_context(), threading.Event()
    context.run(_ABANDONED.set, abandoned)
    try:
        return await asyncio.get_running_loop().run_in_executor(executor, context.run, work)
    finally:
        abandoned.set()
