"""int8 multiplication that reads only the weights of the inputs which a ReLU lets through.

An input's weights lie together, and byte 4i + j of a panel is column 16j + i. The weights of four
active inputs are interleaved as they are read, and then multiplied as in a dense product.
"""

from collections.abc import Iterator, Sequence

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
from wordferry.engine.kernels.vectors import (
    compressed,
    count_true,
    lane_numbers,
    prefetch,
    quads,
    true_lanes,
)

_LARGEST = -128  # the byte 128; two products with such bytes fit 16 bits
_AHEAD = 28  # inputs; how early their weights are asked for


def _list_active(call: Invocation, rounded: Pointer, values: Pointer, starts: Pointer) -> Value:
    """Writes the bytes that are not zero, and where their weights start. Returns how many.

    Where products are added in 16 bits, a byte past 128 is listed twice, in two parts. Zeros follow
    the list.
    """
    count, outputs = Variable(constant(I64, 0)), call.value("OUTPUTS").to(I32)
    width = LANES if call.cpu.compresses else PANEL
    for second in (False, True)[: 1 + call.cpu.adds_pairs]:
        for at in loop(0, call.value("INPUTS"), width):
            part = chunk = rounded.load(at, width)
            if call.cpu.adds_pairs:
                first = select(chunk < 0, _LARGEST, chunk)
                part = chunk - first if second else first
            if call.cpu.compresses:
                both = (lane_numbers() + at.to(I32)) << 8 | (part.to(I32) & 255)
                both = compressed(both, active := part.differs(0))
                values[count], starts[count] = both.to(I8), (both >> 8) * outputs
                count.set(count + count_true(active))
                continue
            values[count + PANEL] = part
            parts = values + (count + PANEL)  # beyond what this chunk can add to the list
            for lane in true_lanes(part.differs(0)):
                values[count], starts[count] = parts[lane], (at + lane).to(I32) * outputs
                count.set(count + 1)
    values[count] = constant(I8, 0, LANES)
    starts[count] = constant(I32, 0, 2 * LANES)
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
        rounded, values, starts = scratch(I8, inputs), scratch(I8, most), scratch(I32, most)
        step = quantize(call["states"] + row * inputs, inputs, constant(BIT, 1), rounded)
        count, done = _list_active(call, rounded, values, starts), constant(I64, 0)
        for panels in (4, 2, 1):
            if panels * PANEL // LANES <= call.cpu.accumulators:
                end = outputs // (panels * PANEL) * (panels * PANEL)
                for first in loop(done, end, panels * PANEL):
                    columns = [first + panel * PANEL for panel in range(panels)]
                    for at, sums in _products(call, values, starts, count, columns):
                        write(call, row, at, sums, step)
                done = end


def _products(
    call: Invocation, values: Pointer, starts: Pointer, count: Value, columns: list[Value]
) -> Iterator[tuple[Value, Value]]:
    """For some panels: each strip's first column, and its sums."""
    sums = [[Variable(constant(I32, 0, LANES)) for _ in _places(at)] for at in columns]
    for index in loop(0, count, 4):
        four = (values + index).of(I32)[0].spread(LANES)
        lines, coming = (
            [call["weights"] + starts[index + (ahead + n)].to(I64) for n in range(4)]
            for ahead in (0, _AHEAD)
        )
        for column, own in zip(columns, sums, strict=True):
            for line in coming:
                prefetch(line + column, level=1)
            fours = _transposed([quads(line, column) for line in lines], I8, I16)
            for strip, weights in zip(own, fours, strict=True):
                strip.set(call.cpu.dot(strip, four, weights))
    for column, own in zip(columns, sums, strict=True):
        yield from zip(_places(column), _transposed(own, I32, I64), strict=True)


def _places(column: Value) -> list[Value]:
    return [column + offset for offset in range(0, PANEL, LANES)]


SPARSE_LINEAR = Operator(
    "SparseLinear",
    STATES | {"weights": Tensor("int8", ("INPUTS", "OUTPUTS"))} | FINISH,
    RESULT,
    {},
    _sparse_linear,
)
