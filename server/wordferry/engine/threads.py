"""The threads that our operators may use in this process."""

import ctypes

from wordferry.base.machine import available_cores


class _Process:
    """A worker with one core has spare threads, for while the other workers' cores are idle."""

    def __init__(self) -> None:
        self.held_back = ctypes.c_bool(False)  # read by each run of an operator; no result changes
        self.spare = 0
        self._most = 0

    @property
    def most(self) -> int:
        return self._most or available_cores()

    def limit(self, threads: int, spare: int) -> None:
        """Before any model is loaded."""
        self._most, self.spare = max(threads, spare), spare
        self.lend(False)

    def lend(self, lent: bool) -> None:
        self.held_back.value = bool(self.spare) and not lent


PROCESS = _Process()
