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

COMMAND = [sys.executable, "-m", "wordferry"]


def environment(extra=None):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("WORDFERRY_")}
    return inherited | {key: str(value) for key, value in (extra or {}).items()}


def output(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def wordferry(*arguments, stdin="", env=None, command=COMMAND, cwd=None):
    """Runs a command to its end. No failure may show a traceback."""
    done = subprocess.run(
        [*command, *map(str, arguments)],
        input=stdin.encode() if isinstance(stdin, str) else stdin,
        capture_output=True,
        env=environment(env),
        cwd=cwd,
        check=False,
    )
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert "Traceback" not in done.stderr, done.stderr
    return done


@dataclass
class Server:
    process: subprocess.Popen
    address: str
    log: Path


@contextmanager
def serve(*arguments, env=None, command=COMMAND, patience=300):
    """A server on a free loopback port, ready for calls."""
    with tempfile.NamedTemporaryFile() as file:
        log = Path(file.name)
        process = subprocess.Popen(
            [*command, "serve", "--port", "0", *map(str, arguments)],
            stdin=subprocess.DEVNULL,
            stderr=file,
            env=environment(env),
        )
        try:
            deadline = time.monotonic() + patience
            while not (ready := re.search(r"Serving .* on (\S+)\. Try", log.read_text())):
                assert process.poll() is None, log.read_text()
                assert time.monotonic() < deadline, log.read_text()
                time.sleep(0.01)
            yield Server(process, ready[1], log)
        finally:
            process.terminate()
            try:
                process.wait(60)
            except subprocess.TimeoutExpired:
                process.kill()
                raise
