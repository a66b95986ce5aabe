"""Lets a kernel be written as Python, which emits LLVM code as it runs.

Arithmetic on a `Value`, `for ... in loop(...)` and `with when(...)` happen when the compiled kernel
runs. Plain `for` and `if` happen now, so they unroll and specialise it. Numba is not used because
it has neither vector types nor the int8 dot product. Floats are never reordered.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from inspect import signature
from typing import Any, Self

from llvmlite import ir

BIT, I8, I16, I32, I64 = (ir.IntType(bits) for bits in (1, 8, 16, 32, 64))
F16, F32, F64 = ir.HalfType(), ir.FloatType(), ir.DoubleType()
ADDRESS, VOID = ir.PointerType(), ir.VoidType()
_MOST_CAPTURED = 64


class _Function:
    """One that is being written. A closure reads its parent's values through its first argument."""

    def __init__(self, function: Any) -> None:
        self.function = function
        self.entry = ir.IRBuilder(function.append_basic_block())
        self.body = ir.IRBuilder(function.append_basic_block())
        self.captured: list[Any] = []

    def own(self, raw: Any) -> Any:
        if isinstance(raw, ir.Constant | ir.GlobalValue):
            return raw
        if (raw.parent if isinstance(raw, ir.Argument) else raw.function) is self.function:
            return raw
        index = next((i for i, known in enumerate(self.captured) if known is raw), None)
        if index is None:
            index = len(self.captured)
            self.captured.append(raw)
        cell = self.entry.gep(self.function.args[0], [I64(index)], source_etype=I64)
        return self.entry.load(cell, typ=raw.type)


_open: list[_Function] = []


def emit() -> Any:
    """The builder at the place where the next instruction goes."""
    return _open[-1].body


def _operator(
    on_integers: str, on_floats: str = "", flipped: bool = False
) -> Callable[["Value", "Operand"], "Value"]:
    def apply(self: "Value", other: "Operand") -> "Value":
        left, right = alike(other, self) if flipped else alike(self, other)
        return Value(getattr(emit(), on_floats if self.floating else on_integers)(left, right))

    return apply


def _comparison(sign: str) -> Callable[["Value", "Operand"], "Value"]:
    def apply(self: "Value", other: "Operand") -> "Value":
        compare = emit().fcmp_ordered if self.floating else emit().icmp_signed
        return Value(compare(sign, *alike(self, other)))

    return apply


class Value:
    """A signed integer or a float, or a vector of them. A scalar spreads over a vector's lanes."""

    def __init__(self, raw: Any) -> None:
        self._raw = raw
        self.type = raw.type

    @property
    def raw(self) -> Any:
        return _open[-1].own(self._raw)

    @property
    def lanes(self) -> int:
        return int(self.type.count) if isinstance(self.type, ir.VectorType) else 0

    @property
    def element(self) -> Any:
        return self.type.element if self.lanes else self.type

    @property
    def floating(self) -> bool:
        return not isinstance(self.element, ir.IntType)

    __add__ = __radd__ = _operator("add", "fadd")
    __mul__ = __rmul__ = _operator("mul", "fmul")
    __sub__, __rsub__ = _operator("sub", "fsub"), _operator("sub", "fsub", flipped=True)
    __truediv__, __rtruediv__ = _operator("", "fdiv"), _operator("", "fdiv", flipped=True)
    __floordiv__, __mod__ = _operator("udiv"), _operator("urem")  # of sizes, never negative
    __and__, __or__, __xor__ = _operator("and_"), _operator("or_"), _operator("xor")
    __lshift__, __rshift__ = _operator("shl"), _operator("lshr")
    __lt__, __le__, __gt__, __ge__ = map(_comparison, ("<", "<=", ">", ">="))
    equals, differs = _comparison("=="), _comparison("!=")

    def __eq__(self, other: object) -> bool:
        raise TypeError("Python would compare the objects, now; use `equals` or `differs`.")

    def __bool__(self) -> bool:
        raise TypeError("A Value is known only when the kernel runs; use `when` or `select`.")

    def to(self, element: Any) -> "Value":
        """Converts a number. An integer that is narrowed keeps its low bits."""
        if element == self.element:
            return self
        if not self.floating and not isinstance(element, ir.IntType):
            how = "sitofp"
        else:
            grows = size_of(element) > size_of(self.element)
            how = (("trunc", "sext"), ("fptrunc", "fpext"))[self.floating][grows]
        return Value(getattr(emit(), how)(self.raw, vector_of(element, self.lanes)))

    def bits(self, element: Any, lanes: int = 0) -> "Value":
        """The same bits as another type."""
        return Value(emit().bitcast(self.raw, vector_of(element, lanes)))

    def pick(self, lanes: Sequence[int], second: "Value | None" = None) -> "Value":
        """The given lanes of this vector, whose numbers go on into a second."""
        other = self if second is None else second
        order = ir.Constant(ir.VectorType(I32, len(lanes)), list(lanes))
        return Value(emit().shuffle_vector(self.raw, other.raw, order))

    def spread(self, lanes: int) -> "Value":
        empty = ir.Constant(ir.VectorType(self.type, 1), None)
        return Value(emit().insert_element(empty, self.raw, I32(0))).pick([0] * lanes)


Operand = Value | float


class Variable(Value):
    """A Value that can be set again, as in a loop."""

    def __init__(self, first: Value) -> None:
        super().__init__(_allocate(_open[-1].entry, first.type, I64(1)))
        self.type = first.type
        self.set(first)

    @property
    def raw(self) -> Any:
        return emit().load(super().raw, typ=self.type)

    def set(self, value: Operand) -> None:
        emit().store(_as(value, self.type), super().raw)

    def now(self) -> Value:
        return Value(self.raw)


class Pointer:
    """An array of `element`s, of which only the start is known."""

    def __init__(self, address: Value, element: Any) -> None:
        self.address = address
        self.element = element

    def __add__(self, offset: Operand) -> Self:
        moved = emit().gep(self.address.raw, [_as(offset, I64)], source_etype=self.element)
        return type(self)(Value(moved), self.element)

    def __getitem__(self, index: Operand) -> Value:
        return self.load(index, 0)

    def __setitem__(self, index: Operand, value: Operand) -> None:
        """A vector fills the elements from `index` on."""
        raw = value.raw if isinstance(value, Value) else self.element(value)
        emit().store(raw, (self + index).address.raw, align=1)

    def load(self, index: Operand, lanes: int) -> Value:
        kind = vector_of(self.element, lanes)
        return Value(emit().load((self + index).address.raw, typ=kind, align=1))

    def of(self, element: Any) -> "Pointer":
        return Pointer(self.address, element)

    @property
    def given(self) -> Value:
        return Value(emit().icmp_unsigned("!=", self.address.raw, ADDRESS(None)))


class Cells(Pointer):
    """A record of numbers and addresses, each of 64 bits."""

    @classmethod
    def at(cls, address: Value) -> "Cells":
        return cls(Value(emit().inttoptr(address.raw, ADDRESS)), I64)

    def array(self, cell: Operand, element: Any) -> Pointer:
        return Pointer(self.of(ADDRESS)[cell], element)

    def record(self, cell: Operand) -> "Cells":
        return Cells(self.of(ADDRESS)[cell], I64)


def vector_of(element: Any, lanes: int) -> Any:
    return ir.VectorType(element, lanes) if lanes else element


def size_of(element: Any) -> int:
    return int(element.width) if isinstance(element, ir.IntType) else 16 << _FLOATS.index(element)


_FLOATS = [F16, F32, F64]


def constant(element: Any, number: float, lanes: int = 0) -> Value:
    return Value(_as(number, vector_of(element, lanes)))


def _as(operand: Operand, kind: Any) -> Any:
    lanes = kind.count if isinstance(kind, ir.VectorType) else 0
    if isinstance(operand, Value):
        return (operand.spread(lanes) if lanes and not operand.lanes else operand).raw
    element = kind.element if lanes else kind
    number = element(int(operand) if isinstance(element, ir.IntType) else float(operand))
    return ir.Constant(kind, [number] * lanes) if lanes else number


def alike(*operands: Operand) -> list[Any]:
    """Brings numbers and scalars to the type of the widest Value."""
    widest = max((o for o in operands if isinstance(o, Value)), key=lambda value: value.lanes)
    return [_as(operand, widest.type) for operand in operands]


def select(condition: Value, chosen: Operand, otherwise: Operand) -> Value:
    return Value(emit().select(condition.raw, *alike(chosen, otherwise)))


def intrinsic(name: str, result: Any, *arguments: Any) -> Value:
    """Calls a function of LLVM's own or of the C library, on raw arguments."""
    module = _open[-1].function.module
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    declared = module.globals.get(name) or ir.Function(module, kind, name)
    return Value(emit().call(declared, arguments))


def copy(target: Pointer, source: Pointer, count: Value) -> None:
    """The two may overlap."""
    places = (target.address.raw, source.address.raw)
    size = count * (size_of(source.element) // 8)
    intrinsic("llvm.memmove.p0.p0.i64", VOID, *places, size.raw, BIT(0))


def call_at(address: Value, *arguments: Value | int, result: Any = ADDRESS) -> Value:
    """Calls a C function. A number is passed as 64 bits."""
    raws = [a.raw if isinstance(a, Value) else I64(a) for a in arguments]
    kind = ir.FunctionType(result, [raw.type for raw in raws]).as_pointer()
    return Value(emit().call(emit().inttoptr(emit().ptrtoint(address.raw, I64), kind), raws))


def text(words: str) -> Value:
    module, data = _open[-1].function.module, bytearray(words.encode() + b"\0")
    stored = ir.GlobalVariable(module, ir.ArrayType(I8, len(data)), module.get_unique_name("text"))
    stored.initializer, stored.linkage = ir.Constant(stored.value_type, data), "private"
    stored.type = ADDRESS
    return Value(stored)


def scratch(element: Any, count: Operand) -> Pointer:
    """Memory on the stack, until the function returns; so not for use in a loop."""
    builder = emit() if isinstance(count, Value) else _open[-1].entry
    return Pointer(Value(_allocate(builder, element, _as(count, I64))), element)


def _allocate(builder: Any, kind: Any, count: Any) -> Any:
    memory = builder.alloca(kind, count)
    memory.type, memory.align = ADDRESS, 64
    return memory


@contextmanager
def when(condition: Value) -> Iterator[None]:
    with emit().if_then(condition.raw):
        yield


def as_long_as(condition: Callable[[], Value]) -> Iterator[None]:
    test, body, after = (emit().append_basic_block() for _ in range(3))
    emit().branch(test)
    emit().position_at_end(test)
    emit().cbranch(condition().raw, body, after)
    emit().position_at_end(body)
    yield
    emit().branch(test)
    emit().position_at_end(after)


def loop(start: Operand, stop: Operand, step: Operand = 1) -> Iterator[Value]:
    index = Variable(Value(_as(start, I64)))
    for _ in as_long_as(lambda: index < stop):
        yield index.now()
        index.set(index + step)


@contextmanager
def function(module: Any, name: str, result: Any, *arguments: Any) -> Iterator[list[Value]]:
    """Writes a C function, and gives its arguments. If it runs to its end, it returns zero."""
    made = _Function(ir.Function(module, ir.FunctionType(result, arguments), name))
    made.function.attributes.add("nounwind")
    start = made.body.block
    _open.append(made)
    try:
        yield [Value(argument) for argument in made.function.args]
    finally:
        _open.pop()
    made.entry.branch(start)
    made.body.ret_void() if result is VOID else made.body.ret(result(None))


def routine(module: Any, name: str, body: Callable[..., Value | None]) -> None:
    """Writes a function for Python to call, whose arguments and result have 64 bits each."""
    with function(module, name, I64, *[I64] * len(signature(body).parameters)) as arguments:
        if (result := body(*arguments)) is not None:
            emit().ret(result.raw)
            emit().position_at_end(emit().append_basic_block())


def closure(use: Callable[[Value, Value], object]) -> Iterator[Value]:
    """Makes the body of a `for` into `void body(void *state, size_t index)`, for `use` to call.

    The body may read scalars and pointers from outside.
    """
    module = _open[-1].function.module
    name = module.get_unique_name(_open[-1].function.name)
    with function(module, name, VOID, ADDRESS, I64) as (_, index):
        body = _open[-1]
        yield index
    body.function.linkage = "internal"
    assert len(body.captured) <= _MOST_CAPTURED
    state = scratch(I64, _MOST_CAPTURED)
    for place, raw in enumerate(body.captured):
        state[place] = Value(raw)
    use(Value(body.function), state.address)
