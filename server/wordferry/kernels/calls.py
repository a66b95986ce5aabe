"""Declares an operator, and writes the code that takes its tensors from ONNX Runtime."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from wordferry.kernels.c_api import INVALID_ARGUMENT, Entry
from wordferry.kernels.language import (
    ADDRESS,
    F16,
    F32,
    I8,
    I32,
    I64,
    Pointer,
    Value,
    Variable,
    call_at,
    closure,
    emit,
    function,
    scratch,
    text,
    when,
)
from wordferry.kernels.layout import PANEL, Field
from wordferry.kernels.vectors import Cpu

_ELEMENTS = {"float32": F32, "float16": F16, "int32": I32, "int8": I8, "uint8": I8}


@dataclass(frozen=True, slots=True)
class Tensor:
    """Dimensions of one name must agree. A name in capitals is a multiple of PANEL."""

    dtype: str
    shape: tuple[str | int, ...]
    optional: bool = False


@dataclass(frozen=True, slots=True)
class Operator:
    name: str
    inputs: Mapping[str, Tensor]  # the first to name a dimension is not optional
    outputs: Mapping[str, Tensor]  # those after the result are room for the kernel's own use
    attributes: Mapping[str, type]  # int or float
    kernel: Callable[["Call"], None]

    def write(self, module: Any, cpu: Cpu) -> None:
        """Adds its `KernelComputeV2`, whose state is `OrtApi *` and then 8 bytes an attribute."""
        with function(module, self.name, ADDRESS, ADDRESS, ADDRESS) as (state, context):
            self.kernel(Call(self, Pointer(state, I64), context, cpu))


TABLE = Tensor("int32", ("rows", len(Field)))


class Call:
    """One run of an operator: `call[name]` is a tensor, and `call.value(name)` is a number."""

    def __init__(self, operator: Operator, state: Pointer, context: Value, cpu: Cpu) -> None:
        self.cpu = cpu
        self._name = operator.name
        self._api = Pointer(state.of(ADDRESS)[0], ADDRESS)
        self._context = context
        self._tensors: dict[str, Pointer] = {}
        self._values = {
            name: (state + place).of(F32 if kind is float else I64)[0]
            for place, (name, kind) in enumerate(operator.attributes.items(), 1)
        }
        for index, (name, tensor) in enumerate(operator.inputs.items()):
            self._tensors[name] = self._input(index, name, tensor)
        for index, (name, tensor) in enumerate(operator.outputs.items()):
            self._tensors[name] = self._output(index, tensor)

    def __getitem__(self, name: str) -> Pointer:
        return self._tensors[name]

    def value(self, name: str) -> Value:
        """An attribute or a dimension."""
        return self._values[name]

    def field(self, row: Value, field: Field) -> Value:
        return self["table"][row * len(Field) + field].to(I64)

    def require(self, condition: Value, what: str) -> None:
        """Fails the run otherwise. Not for use inside `shared`."""
        with when(condition.equals(0)):
            message = text(f"{self._name} needs {what}")
            emit().ret(call_at(self._api[Entry.CreateStatus], INVALID_ARGUMENT, message).raw)

    def shared(self, count: Value) -> Iterator[Value]:
        """Loops from 0 to `count` on the session's threads."""

        def run(body: Value, state: Value) -> None:
            self._runtime(Entry.KernelContext_ParallelFor, self._context, body, count, 0, state)

        return closure(run)

    def _runtime(self, entry: Entry, *arguments: Value | int) -> None:
        status = call_at(self._api[entry], *arguments)
        with when(Pointer(status, I8).given):
            emit().ret(status.raw)

    def _fetch(self, entry: Entry, *arguments: Value | int) -> Value:
        result = scratch(ADDRESS, 1)
        self._runtime(entry, *arguments, result.address)
        return result[0]

    def _input(self, index: int, name: str, tensor: Tensor) -> Pointer:
        element = _ELEMENTS[tensor.dtype]
        # The runtime answers with an error for an optional input that is left out, so all are
        # given, and an empty one stands for none.
        value = self._fetch(Entry.KernelContext_GetInput, self._context, index)
        dtype, shape, rank = scratch(I32, 1), scratch(ADDRESS, 1), scratch(I64, 1)
        describe = Entry.GetTensorElementTypeAndShapeDataReference
        self._runtime(describe, value, dtype.address, shape.address, rank.address)
        self.require(rank[0].equals(len(tensor.shape)), f"`{name}` of the shape {tensor.shape}")
        sizes = Pointer(shape[0], I64)
        if not tensor.optional:
            self._check(name, tensor, sizes)
            return Pointer(self._fetch(Entry.GetTensorMutableData, value), element)
        data = Variable(Value(ADDRESS(None)))
        with when(sizes[0] > 0):
            self._check(name, tensor, sizes)
            data.set(self._fetch(Entry.GetTensorMutableData, value))
        return Pointer(data.now(), element)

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
        value = self._fetch(Entry.KernelContext_GetOutput, self._context, index, *shape)
        return Pointer(self._fetch(Entry.GetTensorMutableData, value), _ELEMENTS[tensor.dtype])

    def _size(self, dimension: str | int) -> Value | int:
        return dimension if isinstance(dimension, int) else self._values[dimension]
