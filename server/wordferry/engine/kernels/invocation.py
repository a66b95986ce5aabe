"""Declares an operator, and writes the code that takes its tensors from ONNX Runtime."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import reduce
from operator import mul
from typing import Any

from wordferry.engine.kernels.c_api import INVALID_ARGUMENT, ApiFunction
from wordferry.engine.kernels.language import (
    ADDRESS,
    F16,
    F32,
    I8,
    I32,
    I64,
    VOID,
    Pointer,
    Value,
    call_at,
    closure,
    constant,
    emit,
    function,
    intrinsic,
    loop,
    scratch,
    select,
    size_of,
    text,
    when,
)
from wordferry.engine.kernels.layout import PANEL, Field
from wordferry.engine.kernels.vectors import Cpu

CONSTANT_CELLS = 4
_ELEMENTS = {"float32": F32, "float16": F16, "int32": I32, "int8": I8, "uint8": I8}


@dataclass(frozen=True, slots=True)
class Tensor:
    """Dimensions of one name must agree. A name in capitals is a multiple of PANEL."""

    dtype: str
    shape: tuple[str | int, ...]
    optional: bool = False  # an empty one stands for none


@dataclass(frozen=True, slots=True)
class Operator:
    name: str
    inputs: Mapping[str, Tensor]  # the first to name a dimension is not optional
    outputs: Mapping[str, Tensor]
    attributes: Mapping[str, type]  # int or float
    kernel: Callable[["Invocation"], None]
    # For the kernel's own use. As outputs, they would make a lone step 5% slower.
    room: Mapping[str, Tensor] = field(default_factory=dict)

    def write(self, module: Any, cpu: Cpu) -> None:
        """Adds its `KernelComputeV2`."""
        with function(module, self.name, ADDRESS, ADDRESS, ADDRESS) as (state, context):
            self.kernel(call := Invocation(self, Pointer(state, I64), context, cpu))
            call.free()

    def cell(self, name: str) -> int:
        """Where an attribute or an input lies in a kernel's state, in cells of 8 bytes.

        The first cell holds `OrtApi *`. The second has the address of a byte that keeps a run on
        its own thread while it is set. An input has CONSTANT_CELLS: its rank, two sizes and its
        data if it is a constant, which spares each run three calls to the runtime; else zeros.
        """
        if name in self.attributes:
            return 2 + list(self.attributes).index(name)
        return 2 + len(self.attributes) + CONSTANT_CELLS * list(self.inputs).index(name)

    @property
    def cells(self) -> int:
        return 2 + len(self.attributes) + CONSTANT_CELLS * len(self.inputs)


TABLE = Tensor("int32", ("rows", len(Field)))


class Invocation:
    """One run of an operator: `call[name]` is a tensor, and `call.value(name)` is a number."""

    def __init__(self, operator: Operator, state: Pointer, context: Value, cpu: Cpu) -> None:
        self.cpu = cpu
        self._name = operator.name
        self._api = Pointer(state.of(ADDRESS)[0], ADDRESS)
        self._alone = Pointer(state.of(ADDRESS)[1], I8)
        self._context = context
        self._tensors: dict[str, Pointer] = {}
        self._allocated: list[Value] = []
        self._values = {
            name: (state + operator.cell(name)).of(F32 if kind is float else I64)[0]
            for name, kind in operator.attributes.items()
        }
        for index, (name, tensor) in enumerate(operator.inputs.items()):
            self._tensors[name] = self._input(index, name, tensor, state + operator.cell(name))
        for index, (name, tensor) in enumerate(operator.outputs.items()):
            self._tensors[name] = self._output(index, tensor)
        for name, tensor in operator.room.items():
            count = reduce(mul, map(self._size, tensor.shape), constant(I64, 1))
            self._tensors[name] = self.allocate(_ELEMENTS[tensor.dtype], count)

    def __getitem__(self, name: str) -> Pointer:
        return self._tensors[name]

    def value(self, name: str) -> Value:
        """An attribute or a dimension."""
        return self._values[name]

    def field(self, row: Value, column: Field) -> Value:
        return self["table"][row * len(Field) + column].to(I64)

    def require(self, condition: Value, what: str) -> None:
        """Fails the run otherwise. Not for use inside `shared`."""
        with when(condition.equals(0)):
            message = text(f"{self._name} needs {what}")
            self.free()
            emit().ret(call_at(self._api[ApiFunction.CreateStatus], INVALID_ARGUMENT, message).raw)

    def shared(self, count: Value) -> Iterator[Value]:
        """Loops from 0 to `count` on the session's threads."""

        def run(body: Value, state: Value) -> None:
            alone = (count < 2) | self._alone[0].differs(0)
            for index in loop(0, select(alone, count, 0)):
                call_at(body, state, index, result=VOID)
            with when(alone.equals(0)):
                spread = ApiFunction.KernelContext_ParallelFor
                self._runtime(spread, self._context, body, count, 0, state)

        return closure(run)

    def free(self) -> None:
        for memory in self._allocated:
            intrinsic("free", VOID, memory.raw)

    def allocate(self, element: Any, count: Value) -> Pointer:
        """Memory until the run ends. Not for use inside a loop, a `when` or `shared`."""
        size = count * (size_of(element) // 8) + 1
        memory = Pointer(intrinsic("malloc", ADDRESS, size.raw), element)
        self.require(memory.given, "more memory")
        self._allocated.append(memory.address)
        return memory

    def _runtime(self, entry: ApiFunction, *arguments: Value | int) -> None:
        status = call_at(self._api[entry], *arguments)
        with when(Pointer(status, I8).given):
            self.free()
            emit().ret(status.raw)

    def _fetch(self, entry: ApiFunction, *arguments: Value | int) -> Value:
        result = scratch(ADDRESS, 1)
        self._runtime(entry, *arguments, result.address)
        return result[0]

    def _input(self, index: int, name: str, tensor: Tensor, known: Pointer) -> Pointer:
        rank, shape, data = scratch(I64, 1), scratch(ADDRESS, 1), scratch(ADDRESS, 1)
        rank[0], shape[0], data[0] = known[0], (known + 1).address, known.of(ADDRESS)[3]
        with when(known[0].equals(0)):
            value = self._fetch(ApiFunction.KernelContext_GetInput, self._context, index)
            described = (scratch(I32, 1).address, shape.address, rank.address)
            self._runtime(ApiFunction.GetTensorElementTypeAndShapeDataReference, value, *described)
            self._runtime(ApiFunction.GetTensorMutableData, value, data.address)
        self.require(rank[0].equals(len(tensor.shape)), f"`{name}` of the shape {tensor.shape}")
        sizes = Pointer(shape[0], I64)
        if tensor.optional:
            with when(sizes[0] > 0):
                self._check(name, tensor, sizes)
            data[0] = select(sizes[0] > 0, data[0], Value(ADDRESS(None)))
        else:
            self._check(name, tensor, sizes)
        return Pointer(data[0], _ELEMENTS[tensor.dtype])

    def _check(self, name: str, tensor: Tensor, sizes: Pointer) -> None:
        for axis, dimension in enumerate(tensor.shape):
            if isinstance(dimension, int) or dimension in self._values:
                agrees = sizes[axis].equals(self._size(dimension))
                self.require(agrees, f"`{name}` of the shape {tensor.shape}")
                continue
            self._values[dimension] = size = sizes[axis]
            if dimension.isupper():
                self.require((size % PANEL).equals(0), f"{dimension} to be a multiple of {PANEL}")

    def _output(self, index: int, tensor: Tensor) -> Pointer:
        sizes = scratch(I64, len(tensor.shape))
        for axis, dimension in enumerate(tensor.shape):
            sizes[axis] = self._size(dimension)
        shape = (sizes.address, len(tensor.shape))
        value = self._fetch(ApiFunction.KernelContext_GetOutput, self._context, index, *shape)
        return Pointer(
            self._fetch(ApiFunction.GetTensorMutableData, value), _ELEMENTS[tensor.dtype]
        )

    def _size(self, dimension: str | int) -> Value | int:
        return dimension if isinstance(dimension, int) else self._values[dimension]
