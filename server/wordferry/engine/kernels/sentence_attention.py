"""Self-attention of a whole sentence at once, as an encoder has it.

Sixteen queries lie side by side in a vector, so no sum or softmax crosses its lanes.
"""

import math

from wordferry.engine.kernels.invocation import Invocation
from wordferry.engine.kernels.language import (
    F16,
    F32,
    I32,
    I64,
    Pointer,
    Value,
    Variable,
    as_long_as,
    constant,
    loop,
    scratch,
    select,
    when,
)
from wordferry.engine.kernels.layout import LANES, Field
from wordferry.engine.kernels.vectors import (
    exp,
    filled,
    floats,
    larger,
    multiply_add,
    smaller,
    transposed,
)


def mark_sentences(call: Invocation, whole: Pointer) -> None:
    """Marks each run of rows that has every position of a path, with each seeing all."""
    rows, first = call.value("rows"), Variable(constant(I64, 0))
    for _ in as_long_as(lambda: first < rows):
        length, path = (call.field(first, field) for field in (Field.LENGTH, Field.PATH))
        found = Variable((length > 1) & (first + length <= rows))
        row = Variable(first.now())
        for _ in as_long_as(lambda: found & (row < first + length)):  # noqa: B023
            same = call.field(row, Field.PATH).equals(path)
            same &= call.field(row, Field.LENGTH).equals(length)
            found.set(same & call.field(row, Field.POSITION).equals(row - first))
            row.set(row + 1)
        end = first + select(found, length, 1)
        for at in loop(first, end):
            whole[at] = select(found, constant(I32, 1), 0)
        first.set(end)


def attend_together(call: Invocation, row: Value) -> None:
    """For a row of such a run, and up to fifteen after it. The last of them has the first lane."""
    size, width, columns = (call.value(name) for name in ("head_size", "WIDTH", "COLUMNS"))
    length, position = (call.field(row, field) for field in (Field.LENGTH, Field.POSITION))
    count = smaller(length - position, LANES)
    last, sentence = position + count - 1, call["projected"] + (row - position) * columns
    queries, weights = scratch(F32, size * LANES), scratch(F32, (length + LANES) * LANES)
    keys = scratch(F32, 8 * size)
    shares, result = scratch(F32, LANES), call["result"] + (row + count - 1) * width
    for head in loop(0, call.value("heads")):
        own = sentence + head * size
        for at in loop(0, size, LANES):
            block = [floats(own, larger(last - lane, 0) * columns + at) for lane in range(LANES)]
            for index, vector in enumerate(transposed(block)):
                queries[(at + index) * LANES] = vector
        bias = call["bias"] + (head * call.value("distances") + call.value("positions") - last)
        peak, mass = _score(call, queries, own + width, length, bias, weights, keys), filled(0)
        for at in loop(0, length * LANES, LANES):
            weights[at] = weight = exp(floats(weights, at) - peak)
            mass.set(mass + weight)
        shares[0] = 1 / mass + peak * 0
        _mix(call, own + 2 * width, length, count, weights, shares, result + head * size)
    for lane in loop(0, count):
        for at in loop(call.value("heads") * size, width, LANES):
            result[at - lane * width] = constant(F32, 0, LANES)


def _as_stored(vector: Value) -> Value:
    """The cache would give it so."""
    return vector.to(F16).to(F32)


def _score(
    call: Invocation,
    queries: Pointer,
    keys: Pointer,
    length: Value,
    bias: Pointer,
    scores: Pointer,
    rounded: Pointer,
) -> Value:
    """Writes a vector for each key, and returns their maximum."""
    block, peak = min(call.cpu.accumulators, 8), filled(-math.inf)
    size = call.value("head_size")
    own = [rounded + index * size for index in range(block)]
    for first in loop(0, length, block):
        places = [smaller(first + index, length - 1) for index in range(block)]
        for at in loop(0, size, LANES):
            for key, place in zip(own, places, strict=True):
                key[at] = _as_stored(floats(keys, place * call.value("COLUMNS") + at))
        sums = [Variable(floats(bias, place)) for place in places]
        for at in loop(0, size):
            query = floats(queries, at * LANES)
            for key, total in zip(own, sums, strict=True):
                total.set(multiply_add(query, key[at], total))
        for index, total in enumerate(sums):
            scores[(first + index) * LANES] = total
            peak.set(larger(total, peak))
    return peak.now()


def _mix(
    call: Invocation,
    values: Pointer,
    length: Value,
    count: Value,
    weights: Pointer,
    shares: Pointer,
    result: Pointer,
) -> None:
    block = 8 if call.cpu.accumulators >= 8 else 4
    for at in loop(0, call.value("head_size"), LANES):
        for first in loop(0, count, block):
            sums = [filled(0) for _ in range(block)]
            for key in loop(0, length):
                value, own = (
                    _as_stored(floats(values, key * call.value("COLUMNS") + at)),
                    weights + first,
                )
                for lane, total in enumerate(sums):
                    total.set(multiply_add(value, own[key * LANES + lane], total))
            for lane, total in enumerate(sums):
                with when(first + lane < count):
                    result[at - (first + lane) * call.value("WIDTH")] = total * shares[first + lane]
