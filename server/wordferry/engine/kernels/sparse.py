"""int8 multiplication that reads only the weights of the inputs which a ReLU lets through.

An input's weights lie together, and byte 4i + j of a panel is column 16j + i. The weights of four
active inputs are interleaved as they are read, and then multiplied as in a dense product.
"""

from collections.abc import Sequence

from wordferry.engine.kernels.invocation import Invocation, Operator, Tensor
from wordferry.engine.kernels.language import (
    BIT,
    I8,
    I16,
    I32,
    I64,
    Pointer,
    Value,
    Variable,
    constant,
    loop,
    scratch,
    select,
    size_of,
)
from wordferry.engine.kernels.layout import LANES, PANEL
from wordferry.engine.kernels.matmul import FINISH, RESULT, write
from wordferry.engine.kernels.rows import STATES, quantize
from wordferry.engine.kernels.vectors import prefetch, quads, true_lanes

_LARGEST = -128  # the byte 128; two products with such bytes fit 16 bits
_AHEAD = 8  # inputs; how early their weights are asked for


def _list_active(call: Invocation, rounded: Pointer, values: Pointer, starts: Pointer) -> Value:
    """Writes the bytes that are not zero, and where their weights start. Returns how many.

    A byte past 128 is listed twice, in two parts. Zeros follow the list.
    """
    count, outputs = Variable(constant(I64, 0)), call.value("OUTPUTS")
    for second in (False, True):
        for at in loop(0, call.value("INPUTS"), PANEL):
            chunk = rounded.load(at, PANEL)
            first = select(chunk < 0, _LARGEST, chunk)
            values[count + PANEL] = part = chunk - first if second else first
            parts = values + (count + PANEL)  # beyond what this chunk can add to the list
            for lane in true_lanes(part.differs(0)):
                values[count], starts[count] = parts[lane], (at + lane) * outputs
                count.set(count + 1)
    for spare in range(3 + _AHEAD):
        values[count + spare], starts[count + spare] = 0, 0
    return count.now()


def _zipped(left: Value, right: Value, element: object) -> list[Value]:
    """Their elements in turn: of the low, and of the high half of every 16 bytes."""
    run = 128 // size_of(element)
    left, right = (vector.bits(element, 4 * run) for vector in (left, right))
    halves = (
        [start + at for start in range(half, 4 * run, run) for at in range(run // 2)]
        for half in (0, run // 2)
    )
    orders = ([lane + side for lane in half for side in (0, 4 * run)] for half in halves)
    return [left.pick(order, right).bits(I32, LANES) for order in orders]


def _transposed(vectors: Sequence[Value], narrow: object, wide: object) -> list[Value]:
    """Element n of each of four vectors, side by side."""
    first, second = (_zipped(vectors[n], vectors[n + 1], narrow) for n in (0, 2))
    return [*_zipped(first[0], second[0], wide), *_zipped(first[1], second[1], wide)]


def _sparse_linear(call: Invocation) -> None:
    inputs, outputs = call.value("INPUTS"), call.value("OUTPUTS")
    for row in call.shared(call.value("rows")):
        most = 2 * inputs + 2 * PANEL
        rounded, values, starts = scratch(I8, inputs), scratch(I8, most), scratch(I64, most)
        step = quantize(call["states"] + row * inputs, inputs, constant(BIT, 1), rounded)
        count, sums = _list_active(call, rounded, values, starts), scratch(I32, outputs)
        for at in loop(0, outputs, LANES):
            sums[at] = constant(I32, 0, LANES)
        for index in loop(0, count, 4):
            four = (values + index).of(I32)[0].spread(LANES)
            lines, coming = (
                [call["weights"] + starts[index + (ahead + n)] for n in range(4)]
                for ahead in (0, _AHEAD)
            )
            for column in loop(0, outputs, PANEL):
                for line in coming:
                    prefetch(line + column, level=1)
                fours = _transposed([quads(line, column) for line in lines], I8, I16)
                for at, weights in zip(_places(column), fours, strict=True):
                    sums[at] = call.cpu.dot(sums.load(at, LANES), four, weights)
        for column in loop(0, outputs, PANEL):
            strips = _transposed([sums.load(at, LANES) for at in _places(column)], I32, I64)
            for at, strip in zip(_places(column), strips, strict=True):
                write(call, row, at, strip, step)


def _places(column: Value) -> list[Value]:
    return [column + offset for offset in range(0, PANEL, LANES)]


SPARSE_LINEAR = Operator(
    "SparseLinear",
    STATES | {"weights": Tensor("int8", ("INPUTS", "OUTPUTS"))} | FINISH,
    RESULT,
    {},
    _sparse_linear,
)
