"""Runs the real `wordferry` command and real servers."""

import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from support import preloaded

COMMAND = [sys.executable, "-m", "wordferry"]


def environment(extra=None):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("WORDFERRY_")}
    return inherited | {key: str(value) for key, value in (extra or {}).items()}


def output(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def wordferry(*arguments, stdin="", env=None, command=COMMAND, cwd=None):
    """Runs a command to its end. No failure may show a traceback."""
    words, given = [*map(str, arguments)], stdin.encode() if isinstance(stdin, str) else stdin
    # Any variable but our own may be read at the start, by Python or by a library.
    if command is COMMAND and all(name.startswith("WORDFERRY_") for name in env or ()):
        ended = preloaded.run(words, given, environment(env), cwd)
        done = subprocess.CompletedProcess(words, *ended)
    else:
        done = subprocess.run(
            [*command, *words], input=given, capture_output=True, env=environment(env), cwd=cwd
        )
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert "Traceback" not in done.stderr, done.stderr
    return done


@dataclass
class Server:
    process: subprocess.Popen
    address: str
    log: Path

    @property
    def url(self):
        """Of its HTTP front."""
        return re.search(r"the page are at (\S+?)/[\s\"]", self.log.read_text())[1]


@contextmanager
def starting(*arguments, env=None, command=COMMAND):
    """A server for a free loopback port, which has no address yet."""
    with tempfile.NamedTemporaryFile() as file:
        process = subprocess.Popen(
            [*command, "serve", "--port", "0", *map(str, arguments)],
            stdin=subprocess.DEVNULL,
            stderr=file,
            env=environment({"WORDFERRY_WORKERS": 1} | (env or {})),  # on any machine
        )
        try:
            yield Server(process, "", Path(file.name))
        finally:
            process.terminate()
            try:
                process.wait(60)
            except subprocess.TimeoutExpired:
                process.kill()
                raise


@contextmanager
def serve(*arguments, env=None, command=COMMAND, patience=300):
    """A server on a free loopback port, ready for calls."""
    with starting(*arguments, env=env, command=command) as server:
        deadline = time.monotonic() + patience
        while not (ready := re.search(r"Serving .* on (\S+)\. Try", server.log.read_text())):
            assert server.process.poll() is None, server.log.read_text()
            assert time.monotonic() < deadline, server.log.read_text()
            time.sleep(0.01)
        server.address = ready[1]
        yield server


def patched(script):
    """The command, with a fault put into it first."""
    return [sys.executable, "-c", f"{script}\nimport runpy; runpy.run_module('wordferry')"]


def in_workers(script):
    """A script for `patched`, which has each worker run this one as it starts."""
    worker = f"{script}\nimport runpy; runpy.run_module('wordferry.serve.pool', None, '__main__')"
    return f"from wordferry.serve.pool import process; process._COMMAND[1:] = ['-c', {worker!r}]"
