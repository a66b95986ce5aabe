"""Starts Bergamot in a process of its own, and calls it."""

import json
import subprocess
from contextlib import contextmanager
from pathlib import Path

BATCH_WORDS = (256, 512, 1024, 2048, 4096)


class Bergamot:
    def __init__(self, process, html):
        self.pid, self._process, self._html = process.pid, process, html

    def translate(self, texts):
        """Texts and seconds."""
        print(json.dumps([texts, self._html]), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())


def add_argument(parser):
    parser.add_argument("--bergamot", required=True, help="a Python 3.10 that has bergamot 0.4.5")


@contextmanager
def start_bergamot(python, folder, batch, cores=1, html=False):
    program = [python, "-I", Path(__file__).with_name("bergamot_peer.py")]  # or it finds this file
    command = [*program, folder, str(batch), str(cores)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as process:
        yield Bergamot(process, html)
