"""Keeps machine code on disk, so that only the first start compiles it."""

import hashlib
import os
import subprocess
import sys
import threading
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Literal

import llvmlite
from filelock import FileLock

from wordferry.base.errors import SetupError
from wordferry.base.files import write_whole
from wordferry.base.sources import cache_folder
from wordferry.engine.kernels.library import Library
from wordferry.engine.kernels.machine import Target, host

Program = Literal["operators", "search"]

_DIGEST_BYTES = 32
_loading = threading.Lock()
_loaded: dict[Program, Library | str] = {}


def library(program: Program) -> Library:
    """For this machine. Raises a SetupError that gives the cause, if it cannot run here."""
    with _loading:
        if program not in _loaded:
            try:
                _loaded[program] = Library(machine_code(program, host()))
            except SetupError as error:
                _loaded[program] = str(error)
        if isinstance(found := _loaded[program], str):
            raise SetupError(f"Compiled code cannot be used ({found}).")
        return found


def machine_code(program: Program, target: Target) -> bytes:
    """An object file."""
    key = hashlib.sha256(repr((program, target, llvmlite.__version__)).encode())
    for source in sorted(Path(__file__).parent.glob("*.py")):
        key.update(source.read_bytes())
    try:
        path = cache_folder() / "kernels" / key.hexdigest()[:32]
    except RuntimeError:  # a user who has no home, as in a container
        return _compile(program, target)
    if code := _stored(path):
        return code
    with ExitStack() as stack:
        with suppress(OSError):  # of workers that start at once, one compiles
            path.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(path.parent.with_name(f".kernels.{path.name}.lock")))
        if not (code := _stored(path)):
            code = _compile(program, target)
            with suppress(OSError):  # without a cache, each start compiles
                write_whole(path, hashlib.sha256(code).digest() + code)
    return code


def _stored(path: Path) -> bytes:
    """Empty if it is missing or damaged."""
    with suppress(OSError):
        stored = path.read_bytes()
        if hashlib.sha256(stored[_DIGEST_BYTES:]).digest() == stored[:_DIGEST_BYTES]:
            return stored[_DIGEST_BYTES:]
    return b""


def _compile(program: Program, target: Target) -> bytes:
    """In a subprocess, which takes the compiler's memory and any crash with it."""
    command = [sys.executable, "-P", "-m", "wordferry.engine.kernels.compiler", program, *target]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode and target.has_tiles:
        return _compile(program, target.without_tiles())
    if done.returncode:
        cause = os.fsdecode(done.stderr).strip().rpartition("\n")[2] or f"code {done.returncode}"
        raise SetupError(f"the compiler has failed: {cause}")
    return done.stdout
