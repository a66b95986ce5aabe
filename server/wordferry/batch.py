"""What every call with many items shares: a limit on them, and keeping the event loop free."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from wordferry.errors import BatchTooLargeError

MAX_BATCH_ITEMS = 4096
_INLINE_CHARACTERS = 4000
_INLINE_CELLS, _SHARED_CELLS = 1 << 14, 1 << 20
_ONE_AT_A_TIME = ThreadPoolExecutor(1, "wordferry-matrices")

_T = TypeVar("_T")


def check_batch(items: int) -> None:
    if items > MAX_BATCH_ITEMS:
        raise BatchTooLargeError(
            f"The batch has {items:,} items and the limit is {MAX_BATCH_ITEMS:,}. Split it."
        )


async def compute(work: Callable[[], _T], characters: int) -> _T:
    """Works on much text on a thread, to keep other calls moving."""
    return work() if characters <= _INLINE_CHARACTERS else await asyncio.to_thread(work)


async def compute_cells(work: Callable[[], _T], cells: int) -> _T:
    """The same for matrices. Large ones wait their turn, since each can take a gigabyte."""
    if cells <= _INLINE_CELLS:
        return work()
    executor = _ONE_AT_A_TIME if cells > _SHARED_CELLS else None
    return await asyncio.get_running_loop().run_in_executor(executor, work)
