"""How many workers a server gets if nobody says."""

import os
from collections.abc import Callable

from wordferry.base.machine import available_cores, available_memory
from wordferry.service.config import Config
from wordferry.service.loading import Needs

_LEAST_CORES = 4  # with fewer, a front of its own takes what the workers gain
_PROCESS_BYTES = 150_000_000  # Python, the runtime and the tables for text
_OF_FREE_MEMORY = 0.5
_FIXED_THREADS = 4  # for each worker, if its models cannot borrow the others' idle cores


def automatic_workers(config: Config, find_needs: Callable[[], Needs], front: bool) -> int:
    """One for each core, as far as the memory goes. Each GPU's own process keeps a core."""
    cores = available_cores()
    if config.threads or cores < (_LEAST_CORES if front else 2) or os.name == "nt":
        return 1
    needs = find_needs()
    cores -= needs.gpus
    memory = config.memory_bytes or _OF_FREE_MEMORY * available_memory()
    fitting = (memory - _PROCESS_BYTES - needs.shared) // (_PROCESS_BYTES + needs.each)
    return max(1, min(cores if needs.lends_threads else cores // _FIXED_THREADS, int(fitting)))
