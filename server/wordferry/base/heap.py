"""Gives freed memory back to the system."""

import ctypes
import gc
import sys
import threading
import time

_PERIOD_SECONDS = 2.0


def collect_seldom() -> None:
    """A large call keeps many objects until it ends, and Python's 700 would scan them often."""
    gc.set_threshold(30_000, 2, 2)


def keep_trimmed() -> None:
    """For the rest of the process's life. It does nothing where the C library is not glibc.

    glibc has a heap for each thread, and shrinks one only from its end. Freed pages in the middle
    stay resident, so a server would keep the sum of every thread's worst moment.
    """
    threading.Thread(target=_repeat, name="wordferry-heap", daemon=True).start()


def trim() -> None:
    if sys.platform == "linux" and (malloc_trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        malloc_trim(ctypes.c_size_t(0))


def _repeat() -> None:
    while True:
        time.sleep(_PERIOD_SECONDS)
        trim()
