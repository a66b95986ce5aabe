"""The few calls to CUDA's runtime library that ONNX Runtime does not offer."""

import ctypes
import os
import threading
import weakref
from collections.abc import Callable
from ctypes import byref, c_char_p, c_int, c_size_t, c_void_p
from typing import Any

import numpy as np

from wordferry.base.errors import GpuFullError, SetupError
from wordferry.engine.device import Buffer, Staging

_LIBRARY = "cudart64_13.dll" if os.name == "nt" else "libcudart.so.13"
_OUT_OF_MEMORY, _NO_DRIVER = 2, 35
TO_DEVICE, TO_HOST = 1, 2
_NON_BLOCKING, _NO_TIMING, _RELAXED = 1, 2, 2  # of a stream, of an event, and a mode of capture


def no_cuda(cause: str) -> SetupError:
    return SetupError(f"CUDA is not usable: {cause}.")


class Cuda:
    """One GPU, and one stream on it that has all of this process's work."""

    def __init__(self, index: int) -> None:
        """ONNX Runtime has loaded the library."""
        try:
            self._library = ctypes.CDLL(_LIBRARY)
        except OSError as error:
            raise no_cuda(str(error)) from None
        self._library.cudaGetErrorString.restype = c_char_p
        self._index, self._threads = index, threading.local()
        self._call("cudaGetDeviceCount", byref(count := c_int()))
        self.count = count.value
        if index >= self.count:
            raise no_cuda(f"there is no GPU {index}, as {self.count} can be seen, numbered from 0")
        self.enter()
        self.stream = self._make("cudaStreamCreateWithFlags", _NON_BLOCKING)

    def enter(self) -> c_void_p:
        """Readies the present thread for this GPU, and returns its own event."""
        try:
            event: c_void_p = self._threads.event
        except AttributeError:
            self._call("cudaSetDevice", self._index)
            # Otherwise no thread could wait or allocate while another records a step.
            self._call("cudaThreadExchangeStreamCaptureMode", byref(c_int(_RELAXED)))
            event = self._threads.event = self._make("cudaEventCreateWithFlags", _NO_TIMING)
        return event

    def free_bytes(self) -> int:
        self.enter()
        self._call("cudaMemGetInfo", byref(free := c_size_t()), byref(c_size_t()))
        return free.value

    def allocate(self, size: int) -> Buffer:
        self.enter()
        owner = self._owned(self._make("cudaMalloc", c_size_t(size)), "cudaFree")
        self._call("cudaMemsetAsync", owner, 0, c_size_t(size), self.stream)
        return Buffer(owner.value or 0, owner)

    def stage(self, size: int) -> Staging:
        """The host's side is pinned, so a copy does not wait."""
        device = self.allocate(size)
        host = self._owned(self._make("cudaHostAlloc", c_size_t(size), 0), "cudaFreeHost")
        memory: Any = (ctypes.c_uint8 * size).from_address(host.value or 0)
        memory.owner = host
        return Staging(np.frombuffer(memory, np.uint8), device)

    def copier(self, staging: Staging, start: int, end: int, way: int) -> Callable[[], None]:
        host, device = staging.host.ctypes.data + start, staging.device.address + start
        to, source = (device, host) if way == TO_DEVICE else (host, device)
        arguments = (c_void_p(to), c_void_p(source), c_size_t(end - start), way, self.stream)
        return lambda: self._call("cudaMemcpyAsync", *arguments) if end > start else None

    def mark(self, event: c_void_p) -> None:
        self._call("cudaEventRecord", event, self.stream)

    def wait(self, event: c_void_p) -> None:
        """For the work before its mark. Other threads may add more meanwhile."""
        self._call("cudaEventSynchronize", event)

    def abandon_capture(self) -> None:
        """The stream runs nothing until a capture that has failed is ended."""
        self._library.cudaStreamIsCapturing(self.stream, byref(status := c_int()))
        if status.value:
            self._library.cudaStreamEndCapture(self.stream, byref(c_void_p()))
        self._library.cudaGetLastError()

    def _owned(self, address: c_void_p, release: str) -> c_void_p:
        free = getattr(self._library, release)
        weakref.finalize(address, free, c_void_p(address.value)).atexit = False
        return address

    def _make(self, name: str, *arguments: object) -> c_void_p:
        self._call(name, byref(made := c_void_p()), *arguments)
        return made

    def _call(self, name: str, *arguments: object) -> None:
        if code := getattr(self._library, name)(*arguments):
            self._library.cudaGetLastError()  # or the next kernel would be blamed
            if code == _OUT_OF_MEMORY:
                raise GpuFullError("Free some of it, or lower --max-rows or --cache-tokens.")
            if code == _NO_DRIVER:
                raise no_cuda("no NVIDIA driver was found that is new enough for CUDA 13")
            raise no_cuda(f"CUDA failure {code}: {self._library.cudaGetErrorString(code).decode()}")
