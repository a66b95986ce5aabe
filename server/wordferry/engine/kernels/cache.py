"""Keeps the operators' machine code on disk, so that only the first start needs LLVM."""

import hashlib
import os
import platform
import subprocess
import sys
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

import llvmlite
import msgspec
from numpy._core._multiarray_umath import __cpu_features__  # type: ignore[import-not-found]

from wordferry.base.errors import SetupError
from wordferry.base.files import write_whole
from wordferry.base.sources import cache_folder
from wordferry.engine.kernels.image import Image

_DIGEST_BYTES = 32
_IDENTITY = ("vendor_id", "cpu family", "model\t", "flags", "Features", "CPU impl", "CPU part")


def has_dot_products() -> bool:
    """Whether this CPU has instructions that multiply bytes and add up the products."""
    return bool(__cpu_features__["AVX2"] or __cpu_features__["ASIMDDP"])


def machine_code(cpu: tuple[str, str] | None = None) -> Image:
    """For a CPU's name and features in LLVM's words, by default this one's."""
    return msgspec.msgpack.decode(_cached(cpu), type=Image)


def _cached(cpu: tuple[str, str] | None) -> bytes:
    key = hashlib.sha256(repr((cpu or _identity(), llvmlite.__version__)).encode())
    for source in sorted(Path(__file__).parent.glob("*.py")):
        key.update(source.read_bytes())
    try:
        path = cache_folder() / "kernels" / key.hexdigest()[:32]
    except RuntimeError:  # a user who has no home, as in a container
        return _compile(cpu)
    with suppress(OSError):
        stored = path.read_bytes()
        if hashlib.sha256(stored[_DIGEST_BYTES:]).digest() == stored[:_DIGEST_BYTES]:
            return stored[_DIGEST_BYTES:]
    code = _compile(cpu)
    with suppress(OSError):  # without a cache, each start compiles
        write_whole(path, hashlib.sha256(code).digest() + code)
    return code


def _identity() -> tuple[object, ...]:
    """Linux knows more features than NumPy, but does not see an emulator."""
    stated = set[str]()
    with suppress(OSError), Path("/proc/cpuinfo").open(errors="replace") as lines:
        stated = {line for line in takewhile(str.strip, lines) if line.startswith(_IDENTITY)}
    return platform.machine(), sorted(stated), __cpu_features__


def _compile(cpu: tuple[str, str] | None) -> bytes:
    """In a subprocess, so that the server does not keep the compiler's memory."""
    from wordferry.engine.kernels.compiler import host_cpu

    command = [sys.executable, "-P", "-m", "wordferry.engine.kernels.compiler"]
    done = subprocess.run(
        [*command, *(cpu or host_cpu())], stdin=subprocess.DEVNULL, capture_output=True
    )
    if done.returncode:
        cause = os.fsdecode(done.stderr).strip().rpartition("\n")[2] or f"code {done.returncode}"
        raise SetupError(
            f"The int8 operators cannot be compiled for this CPU ({cause}). "
            "A bundle from `wordferry export --portable` does not use them."
        )
    return done.stdout
