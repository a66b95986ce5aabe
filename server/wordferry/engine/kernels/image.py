"""The operators' machine code, and the same once it is in memory and can run."""

import ctypes
import mmap
import os

from msgspec import Struct

from wordferry.base.errors import SetupError

_READ_AND_EXECUTE = 5


class Image(Struct, frozen=True):
    code: bytes  # to start at a page
    functions: dict[str, int]  # where each begins
    imports: dict[str, int]  # where the address of each of the C library's functions goes


class Library:
    """The operators last as long as this object."""

    def __init__(self, image: Image) -> None:
        self._functions = image.functions
        self._memory = memory = mmap.mmap(-1, len(image.code), access=mmap.ACCESS_COPY)
        memory.write(image.code)
        self._start = ctypes.addressof(ctypes.c_char.from_buffer(memory))
        process = ctypes.CDLL(None, use_errno=True)
        for name, place in image.imports.items():
            # The compiler's own library converts fp16 on a CPU that cannot.
            home = process if hasattr(process, name) else ctypes.CDLL("libgcc_s.so.1")
            address = ctypes.cast(home[name], ctypes.c_void_p).value
            ctypes.c_void_p.from_buffer(memory, place).value = address
        pages = ctypes.c_void_p(self._start), ctypes.c_size_t(len(memory))
        if process.mprotect(*pages, _READ_AND_EXECUTE):
            raise SetupError(
                f"This system does not let the int8 operators run "
                f"({os.strerror(ctypes.get_errno())}). A bundle from `wordferry export --portable` "
                "does not use them."
            )

    def address(self, operator: str) -> int:
        return self._start + self._functions[operator]
