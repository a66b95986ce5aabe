"""ONNX Runtime's C API, with our operators registered.

The runtime's Python module takes operators only from a shared library, and making one needs a
linker. Its wheel also has the C library, which takes them as addresses.
"""

import ctypes
import logging
import threading
from collections.abc import Callable
from ctypes import CFUNCTYPE, PYFUNCTYPE, byref, c_int, c_int64, c_size_t, c_uint32, c_void_p
from functools import cache
from typing import Any, NoReturn

from wordferry.base.errors import SetupError
from wordferry.engine.kernels.c_api import ELEMENT_TYPES, INVALID_ARGUMENT, VERSION, ApiFunction
from wordferry.engine.kernels.cache import library
from wordferry.engine.kernels.invocation import CONSTANT_CELLS, Operator
from wordferry.engine.kernels.layout import DOMAIN
from wordferry.engine.kernels.library import Library
from wordferry.engine.kernels.machine import has_dot_products
from wordferry.engine.kernels.operators import OPERATORS
from wordferry.engine.runtime import c_library
from wordferry.engine.threads import PROCESS

logger = logging.getLogger(__name__)

# The rest would wait longer to get the GIL back.
_SLOW = (ApiFunction.CreateSessionFromArray, ApiFunction.Run)
_READERS: dict[type, ApiFunction] = {
    int: ApiFunction.KernelInfoGetAttribute_int64,
    float: ApiFunction.KernelInfoGetAttribute_float,
}
_LOG_ERRORS, _ARENA, _DEFAULT_MEMORY = 3, 1, 0
_OPERATOR_VERSION = 16  # of the struct below
_starting = threading.Lock()


class GraphError(Exception):
    """The runtime's own words."""


class _CustomOp(ctypes.Structure):
    _fields_ = (
        ("version", c_uint32),
        *(
            (name, c_void_p)
            for name in (
                *("CreateKernel", "GetName", "GetExecutionProviderType"),
                *("GetInputType", "GetInputTypeCount", "GetOutputType", "GetOutputTypeCount"),
                *("KernelCompute", "KernelDestroy"),
                *("GetInputCharacteristic", "GetOutputCharacteristic", "GetInputMemoryType"),
                *("GetVariadicInputMinArity", "GetVariadicInputHomogeneity"),
                *("GetVariadicOutputMinArity", "GetVariadicOutputHomogeneity"),
                *("CreateKernelV2", "KernelComputeV2"),
            )
        ),
    )


class Runtime:
    """It must outlive its sessions."""

    def __init__(self, code: Library, threads: int = 1) -> None:
        """`threads` is the size of the pool that sessions may share."""
        self.library = code
        self._kept: list[object] = []
        self._states: dict[int, object] = {}  # of the kernels, by address
        self._table = _api_table()
        addresses = ctypes.cast(self._table, ctypes.POINTER(c_void_p))
        self._functions = {
            entry: (CFUNCTYPE if entry in _SLOW else PYFUNCTYPE)(c_void_p)(addresses[entry])
            for entry in ApiFunction
        }
        pool = self.make(ApiFunction.CreateThreadingOptions)
        self.call(ApiFunction.SetGlobalIntraOpNumThreads, pool, threads)
        self.call(ApiFunction.SetGlobalInterOpNumThreads, pool, 1)
        self.call(ApiFunction.SetGlobalSpinControl, pool, 0)  # no session could stop it
        create = ApiFunction.CreateEnvWithGlobalThreadPools
        self.environment = self.make(create, _LOG_ERRORS, b"wordferry", pool)
        self.release(ApiFunction.ReleaseThreadingOptions, pool)
        self.host_memory = self.make(ApiFunction.CreateCpuMemoryInfo, _ARENA, _DEFAULT_MEMORY)
        self.domain = self.make(ApiFunction.CreateCustomOpDomain, DOMAIN.encode())
        for operator in OPERATORS:
            described = self._describe(operator, code.address(operator.name))
            self.call(ApiFunction.CustomOpDomain_Add, self.domain, byref(described))

    def call(self, entry: ApiFunction, *arguments: Any) -> None:
        """A plain number is passed as an `int`, and others need their ctypes type."""
        if status := self._functions[entry](*arguments):
            self.fail(status)

    def address(self, entry: ApiFunction) -> int:
        return ctypes.cast(self._functions[entry], c_void_p).value or 0

    def fail(self, status: int) -> NoReturn:
        """Raises the error that a function has returned."""
        message = ctypes.string_at(self._functions[ApiFunction.GetErrorMessage](c_void_p(status)))
        self.release(ApiFunction.ReleaseStatus, c_void_p(status))
        raise GraphError(message.decode(errors="replace"))

    def make(self, entry: ApiFunction, *arguments: Any) -> c_void_p:
        self.call(entry, *arguments, byref(made := c_void_p()))
        return made

    def release(self, entry: ApiFunction, handle: c_void_p) -> None:
        self._functions[entry](handle)

    def _state(self, operator: Operator, info: c_void_p) -> "ctypes.Array[c_int64]":
        state = (c_int64 * operator.cells)(self._table, ctypes.addressof(PROCESS.held_back))
        for name, kind in operator.attributes.items():
            self.call(_READERS[kind], info, name.encode(), byref(state, 8 * operator.cell(name)))
        for index, name in enumerate(operator.inputs):
            constant, shape, rank = c_int(), ctypes.POINTER(c_int64)(), c_size_t()
            find = ApiFunction.KernelInfoGetConstantInput_tensor
            value = self.make(find, info, c_size_t(index), byref(constant))
            if constant:
                describe = ApiFunction.GetTensorElementTypeAndShapeDataReference
                self.call(describe, value, byref(c_int()), byref(shape), byref(rank))
            if rank.value in (1, 2):
                data = self.make(ApiFunction.GetTensorMutableData, value).value or 0
                cells = [rank.value, shape[0], shape[rank.value - 1], data]
                state[operator.cell(name) : operator.cell(name) + CONSTANT_CELLS] = cells
        return state

    def _describe(self, operator: Operator, kernel: int) -> _CustomOp:
        name = ctypes.create_string_buffer(operator.name.encode())
        inputs = [ELEMENT_TYPES[tensor.dtype] for tensor in operator.inputs.values()]
        outputs = [ELEMENT_TYPES[tensor.dtype] for tensor in operator.outputs.values()]

        def create(_: int, __: int, info: int, result: int) -> int | None:
            try:
                state = self._state(operator, c_void_p(info))
            except GraphError as error:
                message = str(error).encode()
                return int(self._functions[ApiFunction.CreateStatus](INVALID_ARGUMENT, message))
            self._states[address := ctypes.addressof(state)] = state
            c_void_p.from_address(result).value = address
            return None

        def destroy(address: int) -> None:
            del self._states[address]

        def pointer(answer: Callable[..., int | None], result: Any, *arguments: Any) -> c_void_p:
            self._kept.append(callback := CFUNCTYPE(result, c_void_p, *arguments)(answer))
            return ctypes.cast(callback, c_void_p)

        zero = pointer(lambda *_: 0, c_int, c_size_t)  # is required; is in the default memory
        described = _CustomOp(
            version=_OPERATOR_VERSION,
            GetName=pointer(lambda _: ctypes.addressof(name), c_void_p),
            GetExecutionProviderType=pointer(lambda _: None, c_void_p),
            GetInputType=pointer(lambda _, index: inputs[index], c_int, c_size_t),
            GetInputTypeCount=pointer(lambda _: len(inputs), c_size_t),
            GetOutputType=pointer(lambda _, index: outputs[index], c_int, c_size_t),
            GetOutputTypeCount=pointer(lambda _: len(outputs), c_size_t),
            GetInputCharacteristic=zero,
            GetOutputCharacteristic=zero,
            GetInputMemoryType=zero,
            CreateKernelV2=pointer(create, c_void_p, c_void_p, c_void_p, c_void_p),
            KernelComputeV2=kernel,
            KernelDestroy=pointer(destroy, None),
        )
        self._kept.append(described)
        return described


def suits() -> bool:
    """Whether our operators run on this machine, and faster than the runtime's own."""
    return has_dot_products() and runs()


@cache
def runs() -> bool:
    try:
        runtime()
    except SetupError as error:
        logger.warning("The int8 operators cannot run here. %s", error)
        return False
    return True


def _api_table() -> int:
    if (path := c_library()) is None:
        raise SetupError(
            "This ONNX Runtime lacks its C library, which the int8 operators need. Build it with "
            "--build_shared_lib, or export the model again, which adds portable graphs."
        )
    get_base = ctypes.CDLL(str(path)).OrtGetApiBase
    get_base.restype = ctypes.POINTER(CFUNCTYPE(c_void_p, c_uint32))
    return int(get_base()[0](VERSION))


def runtime() -> Runtime:
    """The one for this CPU."""
    with _starting:
        return _start()


@cache
def _start() -> Runtime:
    return Runtime(library("operators"), PROCESS.most)
