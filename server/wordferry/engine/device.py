"""Where graphs run and buffers live: the CPU or a CUDA GPU."""

import copy
import ctypes
import io
import logging
import mmap
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Self

import numpy as np

from wordferry.base.bundle import GraphFile
from wordferry.base.errors import SetupError
from wordferry.base.machine import available_cores, has_gpu
from wordferry.base.manifest import Precision
from wordferry.engine import runtime

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Buffer:
    """Zeroed memory on a device. Only graphs read and write it; the host knows just its address."""

    address: int
    owner: object  # keeps the memory alive


class Device:
    """The CPU."""

    name = "cpu"
    precisions: tuple[Precision, ...] = ("int8", "fp32", "fp16")  # best first
    frees_when_idle = True
    shares_threads = False

    def __init__(self, threads: int | None = None) -> None:
        self.threads = threads or available_cores()

    def with_threads(self, threads: int) -> Self:
        device = copy.copy(self)
        device.threads = threads
        return device

    def sharing(self) -> Self:
        """For one of many models. Fused graphs then share one pool, and portable ones have none."""
        device = copy.copy(self)
        device.shares_threads = True
        return device

    def allocate(self, size: int) -> Buffer:
        # Unlike the heap, a mapping costs nothing until it is touched and is really given back.
        memory = mmap.mmap(-1, size, access=mmap.ACCESS_COPY)
        return Buffer(ctypes.addressof(ctypes.c_char.from_buffer(memory)), memory)

    def open(self, graph: GraphFile) -> Any:
        return self._session(graph, "CPUExecutionProvider")

    def run(self, session: Any, binding: Any) -> None:
        binding.synchronize_inputs()
        session.run_with_iobinding(binding)
        binding.synchronize_outputs()

    def _session(self, graph: GraphFile, provider: str) -> Any:
        options = runtime.ort.SessionOptions()
        options.intra_op_num_threads = 1 if self.shares_threads else self.threads
        options.log_severity_level = 3
        options.enable_mem_pattern = False  # it keeps a plan for every shape that it has seen
        # Each session has its own threads, which must not spin while another session runs.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        if files := graph.weights:  # the runtime copies what it needs of them
            options.add_external_initializers_from_files_in_memory(
                list(files), list(files.values()), [len(data) for data in files.values()]
            )
        # Without `enable_fallback=0`, any error quietly moves the session to the CPU.
        return runtime.ort.InferenceSession(
            graph.model, options, providers=[provider], enable_fallback=0
        )


class CudaDevice(Device):
    """The first GPU that CUDA_VISIBLE_DEVICES leaves visible."""

    name = "cuda"
    precisions = ("fp16",)  # CUDA has no kernel for the int8 products or for fp32 attention
    frees_when_idle = False  # another process could take the memory

    _PROVIDER = "CUDAExecutionProvider"

    def __init__(self, threads: int | None = None) -> None:
        super().__init__(threads or 1)
        if not runtime.has_cuda_provider():
            raise _no_cuda('ONNX Runtime is the CPU build, not the one in the "cuda" extra')
        with _captured_output() as log:
            runtime.ort.set_default_logger_severity(3)  # ScatterND warns of repeated indices
            runtime.ort.preload_dlls()
            sample = Path(runtime.ort.__file__).parent / "datasets" / "sigmoid.onnx"  # any graph
            try:
                self._sample = self.open(GraphFile(sample.name, sample.read_bytes(), {}))
            except SetupError:
                log.seek(0)
                if cause := _cause(log.read().decode(errors="replace")):
                    raise _no_cuda(cause) from None
                raise

    def check(self) -> None:
        """Runs a kernel. A session opens even on a GPU that this build has no kernels for."""
        [given] = self._sample.get_inputs()
        try:
            with _captured_output():
                [result] = self._sample.run(None, {given.name: np.zeros(given.shape, np.float32)})
        except Exception as error:  # the runtime's errors share no base class
            raise _failed(error) from None
        if not np.allclose(result, 0.5):
            raise _no_cuda("a test of its arithmetic gave a wrong result")

    def allocate(self, size: int) -> Buffer:
        try:
            value = runtime.ort.OrtValue.ortvalue_from_numpy(np.zeros(size, np.uint8), self.name, 0)
        except Exception as error:  # the runtime's errors share no base class
            raise _no_cuda(f"the cache does not fit; lower --cache-tokens ({error})") from None
        return Buffer(value.data_ptr(), value)

    def open(self, graph: GraphFile) -> Any:
        try:
            session = self._session(graph, self._PROVIDER)
        except Exception as error:
            raise _failed(error) from None
        # If the provider fails to load, the runtime only logs why, and carries on with the CPU.
        if session.get_providers()[0] != self._PROVIDER:
            raise _no_cuda("ONNX Runtime could not start its CUDA provider")
        return session


@contextmanager
def _captured_output() -> Iterator[IO[bytes]]:
    """Collects what the runtime prints, from C++ too. Its GPU build has no logging callback."""
    with tempfile.TemporaryFile() as log, redirect_stdout(io.StringIO()):
        standard_error = os.dup(2)
        os.dup2(log.fileno(), 2)
        try:
            yield log
        finally:
            os.dup2(standard_error, 2)
            os.close(standard_error)


def _no_cuda(cause: str) -> SetupError:
    return SetupError(f"CUDA is not usable: {cause}.")


def _failed(error: Exception) -> SetupError:
    return _no_cuda(_cause(str(error)) or str(error).strip().rstrip("."))


def _cause(message: str) -> str | None:
    """The loader's or CUDA's own words, without the runtime's C++ signatures around them."""
    if "libcuda.so.1: cannot open" in message:
        return "no NVIDIA driver was found (libcuda.so.1 cannot be loaded)"
    found = re.search(
        r"CUDA failure \d+: [^;]*|CUDA error \w+:[^;\n]*|(?<=with error: ).*", message
    )
    return found.group().strip(" .") if found else None


def choose_device(name: str, threads: int | None) -> Device:
    """Opens "cpu" or "cuda", or for "auto" the best of them that works."""
    if name == "cpu":
        return Device(threads)
    try:
        (device := CudaDevice(threads)).check()
        return device
    except SetupError as error:
        if name == "cuda":
            raise
        if has_gpu():
            logger.info("Device auto chose the CPU. %s", error)
        return Device(threads)
