"""A worker process. Its arguments are its ends of two sockets to the front."""

import asyncio
import os
import signal
import socket
import sys

from wordferry.base.heap import collect_seldom, keep_trimmed
from wordferry.serve.pool.worker import Worker

if __name__ == "__main__":
    # A terminal or a service manager signals the whole group, and the server must drain first.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    keep_trimmed()
    collect_seldom()
    ends = (socket.socket(fileno=int(each)) for each in sys.argv[1:])
    asyncio.new_event_loop().run_until_complete(Worker.serve(*ends))
    os._exit(0)  # an engine's thread may be inside the runtime, which cannot be unloaded then
