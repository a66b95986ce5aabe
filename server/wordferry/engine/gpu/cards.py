"""Starts a process for each GPU in use, and another whenever one ends."""

import logging
import os
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import IO, Any, cast

import psutil

from wordferry.base.errors import SetupError, WordferryError
from wordferry.engine import runtime
from wordferry.engine.gpu.channel import Address
from wordferry.engine.gpu.cuda import no_cuda

logger = logging.getLogger(__name__)

_COMMAND = [sys.executable, "-P", "-m", "wordferry.engine.gpu"]
_PAUSE_SECONDS = 5.0  # after a start that has failed


class Card:
    def __init__(self, index: int, stall_seconds: float) -> None:
        self.address, self._closed = Address.new(), threading.Event()
        self._index, self._settings = index, (index, self.address, stall_seconds)
        self._starting = threading.Lock()

    def start(self) -> int:
        """Returns the number of GPUs that can be seen."""
        count = self._start()
        threading.Thread(target=self._keep, name="wordferry-gpu", daemon=True).start()
        return count

    def close(self) -> None:
        with self._starting:
            self._closed.set()
            with suppress(AttributeError):  # it never had a process
                self._process.kill()
                self._process.wait()

    def resident_bytes(self) -> int:
        """On the host."""
        with suppress(psutil.Error):
            return int(psutil.Process(self._process.pid).memory_info().rss)
        return 0

    def _start(self) -> int:
        with self._starting:
            if self._closed.is_set():
                return 0
            self._process = subprocess.Popen(
                _COMMAND,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            )
        with suppress(OSError):  # it has ended already
            os.write(cast(IO[bytes], self._process.stdin).fileno(), pickle.dumps(self._settings))
        if isinstance(answer := self._listen(), int):
            return answer
        code = self._reap()
        raise answer or no_cuda(f"its process ended with code {code}")

    def _listen(self) -> Any:
        """Passes its log on. Returns its first other message, or None once it has ended."""
        with suppress(EOFError, ValueError, pickle.UnpicklingError):
            while isinstance(message := pickle.load(cast(Any, self._process.stdout)), tuple):
                logger.log(message[0], "%s", message[1])
            return message
        return None

    def _reap(self) -> int:
        with self._process as process:  # which closes the pipes
            pass
        return process.returncode

    def _keep(self) -> None:
        while True:
            self._listen()
            code = self._reap()
            if self._closed.is_set():
                return
            logger.error(
                "The process of GPU %d ended with code %d. Starting another.", self._index, code
            )
            while not self._restart():
                if self._closed.wait(_PAUSE_SECONDS):
                    return

    def _restart(self) -> bool:
        try:
            return self._start() > 0
        except (WordferryError, OSError) as error:
            if not self._closed.is_set():
                logger.error("GPU %d cannot be used. %s", self._index, error)
            return False


def start_cards(choice: str, stall_seconds: float) -> list[Card]:
    """`choice` is "all", or the number of one."""
    if not runtime.has_cuda_provider():
        raise no_cuda('ONNX Runtime is the CPU build, not the one in the "cuda" extra')
    cards = [Card(0 if choice == "all" else int(choice), stall_seconds)]
    try:
        if (count := cards[0].start()) > 1 and choice == "all":
            cards += [Card(index, stall_seconds) for index in range(1, count)]
            with ThreadPoolExecutor(count) as pool:
                [*pool.map(Card.start, cards[1:])]
    except BaseException as error:
        for card in cards:
            card.close()
        if isinstance(error, OSError):
            raise SetupError(f"No process can be made for the GPU: {error.strerror}.") from None
        raise
    return cards
