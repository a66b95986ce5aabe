"""Spreads compiled loops over the cores, with results that do not depend on their number."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from wordferry.base.machine import available_cores

_Result = TypeVar("_Result")


def in_order(
    work: Callable[[int, int], _Result], ranges: Iterable[tuple[int, int]], threads: int | None
) -> Iterator[_Result]:
    """Yields the result for each range, and works only a few ranges ahead of its reader."""
    threads = threads or available_cores()
    pending: deque[Future[_Result]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for first, end in ranges:
            pending.append(pool.submit(work, first, end))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
