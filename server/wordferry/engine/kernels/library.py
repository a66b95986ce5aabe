"""Loads the operators' machine code, which is compiled on first use and kept in the cache."""

import ctypes
import hashlib
import mmap
import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import llvmlite
from llvmlite import binding

from wordferry.base.errors import SetupError
from wordferry.base.sources import cache_folder
from wordferry.engine.kernels.compiler import host_cpu, target_machine

_DIGEST_BYTES = 32


class Library:
    """The operators for a CPU, by default this one. They last as long as this object."""

    def __init__(self, cpu: tuple[str, str] | None = None) -> None:
        cpu = cpu or host_cpu()
        empty = binding.parse_assembly("")
        # `use_lmm` loads code and data as one block. If they lie 2 GB apart, LLVM aborts.
        self._engine = binding.create_mcjit_compiler(empty, target_machine(*cpu), use_lmm=True)
        self._engine.add_object_file(binding.ObjectFileRef.from_data(_machine_code(cpu)))
        self._engine.finalize_object()
        _unmap_pages("libllvmlite")

    def address(self, operator: str) -> int:
        return int(self._engine.get_function_address(operator))


def _unmap_pages(library: str) -> None:
    """Loading touches some 45 MB of LLVM's code, which never runs again. It would be read back."""
    with suppress(OSError):
        for line in Path("/proc/self/maps").read_text(errors="replace").splitlines():
            span, access, *_ = line.split()
            if library in line and access == "r-xp":
                start, end = (int(address, 16) for address in span.split("-"))
                pages = (ctypes.c_void_p(start), ctypes.c_size_t(end - start))
                ctypes.CDLL(None).madvise(*pages, mmap.MADV_DONTNEED)


def _machine_code(cpu: tuple[str, str]) -> bytes:
    key = hashlib.sha256(repr((cpu, llvmlite.__version__, binding.get_process_triple())).encode())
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
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            (new := Path(folder, "new")).write_bytes(hashlib.sha256(code).digest() + code)
            new.replace(path)
    return code


def _compile(cpu: tuple[str, str]) -> bytes:
    """In a subprocess, so that the server does not keep the compiler's memory."""
    command = [sys.executable, "-P", "-m", "wordferry.engine.kernels.compiler", *cpu]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode:
        cause = os.fsdecode(done.stderr).strip().rpartition("\n")[2] or f"code {done.returncode}"
        raise SetupError(
            f"The int8 operators cannot be compiled for this CPU ({cause}). "
            "A bundle from `wordferry export --portable` does not use them."
        )
    return done.stdout
