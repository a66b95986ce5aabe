"""Machine code that llvmlite has linked and loaded."""

import sys
from collections.abc import Callable
from contextlib import suppress
from ctypes import CFUNCTYPE, PYFUNCTYPE, c_int64
from typing import Any

from llvmlite import binding

from wordferry.base.errors import SetupError
from wordferry.engine.kernels.machine import host


class Library:
    """Its functions last as long as this object."""

    def __init__(self, code: bytes) -> None:
        """`code` is an object file."""
        try:
            binding.check_jit_execution()
        except OSError as error:
            raise SetupError(f"this system forbids running it: {error.strerror}") from None
        if sys.platform == "linux":
            with suppress(RuntimeError):  # it converts fp16 for a CPU that cannot
                binding.load_library_permanently("libgcc_s.so.1")
        self._engine: Any = binding.create_mcjit_compiler(
            binding.parse_assembly(""), host().machine()
        )
        self._engine.add_object_file(binding.ObjectFileRef.from_data(code))
        self._engine.finalize_object()

    def address(self, name: str) -> int:
        return int(self._engine.get_function_address(name))

    def routine(self, name: str, arguments: int) -> Callable[..., int]:
        """It keeps the interpreter's lock, which would take longer to get back than it runs."""
        return PYFUNCTYPE(c_int64, *[c_int64] * arguments)(self.address(name))

    def long_routine(self, name: str, arguments: int) -> Callable[..., int]:
        """It lets other threads run."""
        return CFUNCTYPE(c_int64, *[c_int64] * arguments)(self.address(name))
