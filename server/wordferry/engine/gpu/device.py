"""A CUDA GPU, as the process that has it sees it."""

import io
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import IO, Any

import numpy as np

from wordferry.base.bundle import GraphFile
from wordferry.base.errors import GpuFullError, SetupError, WordferryError
from wordferry.engine import runtime
from wordferry.engine.device import Buffer, Device, Session, Staging
from wordferry.engine.gpu.cuda import Cuda, no_cuda
from wordferry.engine.gpu.replay import GpuSession, Stream, is_out_of_memory
from wordferry.engine.graph import RECORDABLE, Binding, Graph

_PROVIDER = "CUDAExecutionProvider"
# Unless it is marked, a step graph with one of these inputs copies addresses from the host, which a
# replay would find stale: that of an RNN with attention, or of a decoder with over 32 layers.
_COPYING = {"keys", "source_keys.32"}
_ATTENTION_KERNELS = 1 | 2 | 16  # flash, memory-efficient and unfused; cuDNN's plans each shape


class CudaDevice(Device):
    name = "cuda"
    precisions = ("fp16",)  # CUDA has no kernel for the int8 products or for fp32 attention
    frees_when_idle = False  # recorded steps have the buffers' addresses
    pads = True

    def __init__(self, index: int = 0) -> None:
        """`index` is among the GPUs that CUDA_VISIBLE_DEVICES leaves visible."""
        super().__init__(1)
        self._index = index
        with _captured_output() as log:
            runtime.ort.set_default_logger_severity(3)  # ScatterND warns of repeated indices
            runtime.ort.preload_dlls()
            self.cuda = Cuda(index)
            self.stream = Stream(self.cuda)
            sample = Path(runtime.ort.__file__).parent / "datasets" / "sigmoid.onnx"  # any graph
            try:
                self._sample = Graph(self, GraphFile(sample.name, sample.read_bytes(), {}))
                self._sample_binding = Binding(self._sample)
            except SetupError:
                log.seek(0)
                if cause := _cause(log.read().decode(errors="replace")):
                    raise no_cuda(cause) from None
                raise

    @property
    def place(self) -> tuple[str, int]:
        return self.name, self._index

    def check(self) -> None:
        """Runs a kernel. A session opens even on a GPU that this build has no kernels for."""
        [(given, tensor)], [taken] = self._sample.inputs.items(), self._sample.outputs
        try:
            result = self._sample_binding.run({given: np.zeros(tensor.shape({}))})[taken]
        except Exception as error:  # the runtime's errors share no base class
            raise _failed(error) from None
        if not np.allclose(result, 0.5):
            raise no_cuda("a test of its arithmetic gave a wrong result")

    def allocate(self, size: int) -> Buffer:
        with self.stream.unrecorded:
            return self.cuda.allocate(size)

    def stage(self, size: int) -> Staging:
        with self.stream.feeding:
            return self.cuda.stage(size)

    def open(self, graph: GraphFile, replayed: bool = False) -> Session:
        self.cuda.enter()
        options = {
            "device_id": str(self._index),
            "user_compute_stream": str(self.cuda.stream.value),
            "enable_cuda_graph": str(int(replayed)),
            "sdpa_kernel": str(_ATTENTION_KERNELS),
        }
        with self.stream.unrecorded:
            session = GpuSession(self._on_gpu(graph, options), self.stream, replayed)
        marked = RECORDABLE in session.opened.get_modelmeta().custom_metadata_map
        if replayed and not marked and _COPYING & {each.name for each in session.inputs}:
            session.stop_replaying("Export it again with this release.")
        return session

    def _on_gpu(self, graph: GraphFile, options: dict[str, str]) -> Any:
        try:
            opened = self._open(graph, (_PROVIDER, options))
        except Exception as error:
            raise _failed(error) from None
        # If the provider fails to load, the runtime only logs why, and carries on with the CPU.
        if opened.get_providers()[0] != _PROVIDER:
            raise no_cuda("ONNX Runtime could not start its CUDA provider")
        return opened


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


def _failed(error: Exception) -> WordferryError:
    if isinstance(error, WordferryError):
        return error
    if is_out_of_memory(error):
        return GpuFullError("Free some of it, or use a smaller model.")
    return no_cuda(_cause(str(error)) or str(error).strip().rstrip("."))


def _cause(message: str) -> str | None:
    """The loader's or CUDA's own words, without the runtime's C++ signatures around them."""
    found = re.search(
        r"CUDA failure \d+: [^;]*|CUDA error \w+:[^;\n]*|(?<=with error: ).*", message
    )
    return found.group().strip(" .") if found else None
