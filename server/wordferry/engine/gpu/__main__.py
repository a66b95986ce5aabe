"""A GPU's process. It reads its settings from its input, and ends when that is closed.

Its output has pickles: log records, and once either the number of GPUs or why it cannot start.
"""

import logging
import os
import pickle
import signal
import sys
import threading

from wordferry.base.errors import WordferryError
from wordferry.base.heap import collect_seldom, keep_trimmed
from wordferry.engine.gpu import device
from wordferry.engine.gpu.host import Host

_SWITCH_SECONDS = 0.0005  # no longer should a batch whose step is done wait for the interpreter


class _Owner(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._output, self._writing = os.fdopen(os.dup(1), "wb"), threading.Lock()
        os.dup2(2, 1)

    def tell(self, message: object) -> None:
        with self._writing:
            pickle.dump(message, self._output)
            self._output.flush()

    def emit(self, record: logging.LogRecord) -> None:
        self.tell((record.levelno, self.format(record)))


if __name__ == "__main__":
    # A terminal or a service manager signals the whole group, and the server must drain first.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    logging.basicConfig(level=logging.INFO, format="%(message)s", handlers=[owner := _Owner()])
    sys.setswitchinterval(_SWITCH_SECONDS)
    keep_trimmed()
    collect_seldom()
    index, address, stall_seconds = pickle.load(sys.stdin.buffer)
    try:
        (gpu := device.CudaDevice(index)).check()
    except WordferryError as error:
        owner.tell(error)
    else:
        Host(gpu, address, stall_seconds).start()
        owner.tell(gpu.cuda.count)
        sys.stdin.buffer.read()
    os._exit(0)  # an engine's thread may be inside the runtime, which cannot be unloaded then
