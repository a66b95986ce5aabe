"""Where graphs run and buffers live. This is the CPU, and `gpu/device.py` has a CUDA GPU."""

import copy
import ctypes
import mmap
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from wordferry.base.bundle import GraphFile
from wordferry.base.machine import available_cores
from wordferry.base.manifest import Precision
from wordferry.engine import runtime


@dataclass(frozen=True, slots=True)
class Buffer:
    """Zeroed memory on a device. Only graphs read and write it; the host knows just its address."""

    address: int
    owner: object  # keeps the memory alive


class Staging(NamedTuple):
    """Bytes on the host, and their place on the device."""

    host: NDArray[np.uint8]
    device: Buffer


class Transfer(NamedTuple):
    """What one run moves. All of its inputs lie before all of its outputs."""

    staging: Staging
    inputs_end: int
    outputs_end: int
    outputs: Mapping[str, NDArray[Any]]  # on the host


class Session:
    def __init__(self, opened: Any) -> None:
        self.opened = opened  # the runtime's
        self.inputs = [*opened.get_inputs(), *opened.get_overridable_initializers()]
        self.outputs = opened.get_outputs()

    def prepare(self, binding: Any, transfer: Transfer) -> Callable[[], None]:
        """A function that runs the graph. It may do so more than once for each call."""
        return partial(self.opened.run_with_iobinding, binding)


class Device:
    name = "cpu"
    precisions: tuple[Precision, ...] = ("int8", "fp32", "fp16")  # best first
    frees_when_idle = True
    shares_threads = False
    pads = False  # whether steps keep to a few shapes

    def __init__(self, threads: int | None = None) -> None:
        self.threads = threads or available_cores()

    @property
    def place(self) -> tuple[str, int]:
        """Of its buffers, as the runtime names it."""
        return "cpu", 0

    def with_threads(self, threads: int) -> Self:
        device = copy.copy(self)
        device.threads = threads
        return device

    def sharing(self) -> Self:
        """For one of many models. Fused graphs then share one pool, and portable ones have none."""
        device = copy.copy(self)
        device.shares_threads = True
        return device

    def padding(self) -> Self:
        """Takes the steps that a GPU would."""
        device = copy.copy(self)
        device.pads = True
        return device

    def allocate(self, size: int) -> Buffer:
        # Unlike the heap, a mapping costs nothing until it is touched and is really given back.
        memory = mmap.mmap(-1, size, access=mmap.ACCESS_COPY)
        return Buffer(ctypes.addressof(ctypes.c_char.from_buffer(memory)), memory)

    def stage(self, size: int) -> Staging:
        buffer: Any = self.allocate(size)
        return Staging(np.frombuffer(buffer.owner, np.uint8), buffer)

    def open(self, graph: GraphFile, replayed: bool = False) -> Session:
        """A graph may be `replayed` if running it twice does the same as running it once."""
        return Session(self._open(graph, "CPUExecutionProvider"))

    def _options(self) -> Any:
        options = runtime.ort.SessionOptions()
        options.intra_op_num_threads = 1 if self.shares_threads else self.threads
        options.log_severity_level = 3
        options.enable_mem_pattern = False  # it keeps a plan for every shape that it has seen
        # Each session has its own threads, which must not spin while another session runs.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        return options

    def _open(self, graph: GraphFile, provider: str | tuple[str, dict[str, str]]) -> Any:
        options = self._options()
        if files := graph.weights:  # the runtime copies what it needs of them
            options.add_external_initializers_from_files_in_memory(
                list(files), list(files.values()), [len(data) for data in files.values()]
            )
        # Without `enable_fallback=0`, any error quietly moves the session to the CPU.
        return runtime.ort.InferenceSession(
            graph.model, options, providers=[provider], enable_fallback=0
        )
