"""Attention over a cache of single slots, each with one token's keys and values in fp16.

A row reads the slots on its path, in the order of their positions. So nothing is padded, beams
share their ancestors, and the rounding does not depend on where a slot lies.
"""

import math
from functools import partial

from wordferry.engine.kernels.invocation import TABLE, Invocation, Operator, Tensor
from wordferry.engine.kernels.language import (
    F16,
    F32,
    I32,
    I64,
    Pointer,
    Value,
    Variable,
    loop,
    scratch,
    select,
    when,
)
from wordferry.engine.kernels.layout import LANES, PANEL, Field
from wordferry.engine.kernels.vectors import (
    eight_totals,
    exp,
    filled,
    floats,
    fold,
    lane_numbers,
    larger,
    multiply_add,
    prefetch,
    smaller,
    total,
)

_BLOCK = 8  # slots that are scored together


class Path:
    """The slots that a row may read: its own sentence's or hypothesis's, or its source's."""

    def __init__(self, call: Invocation, row: Value, cross: bool) -> None:
        self._call = call
        self.length = call.field(row, Field.SOURCE_LENGTH if cross else Field.LENGTH)
        self.number = call.field(row, Field.SOURCE_PATH if cross else Field.PATH)

    def slot(self, position: Value) -> Pointer:
        call = self._call
        slot = call["paths"][self.number * call.value("positions") + position].to(I64)
        return call["cache"] + slot * (2 * call.value("WIDTH"))

    def block(self, first: Value) -> list[Pointer]:
        """The last slot stands in for those past the end."""
        return [self.slot(smaller(first + index, self.length - 1)) for index in range(_BLOCK)]


def _store(call: Invocation) -> None:
    """A row's keys and values are its last columns."""
    size, columns = 2 * call.value("WIDTH"), call.value("COLUMNS")
    for row in call.shared(call.value("rows")):
        slot = Path(call, row, cross=False).slot(call.field(row, Field.POSITION))
        projected = call["projected"] + ((row + 1) * columns - size)
        for at in loop(0, size, LANES):
            slot[at] = floats(projected, at).to(F16)


def _score(call: Invocation, row: Value, cross: bool, scores: Pointer, room: Value) -> None:
    size, path = call.value("head_size"), Path(call, row, cross)
    query = call["projected"] + row * call.value("COLUMNS")
    for first in loop(0, path.length, _BLOCK):
        # Meanwhile the next block's keys and values are fetched, which may be the next row's.
        last = first + _BLOCK >= path.length
        later = Path(call, smaller(select(last, row + 1, row), call.value("rows") - 1), cross)
        keys, ahead = path.block(first), later.block(select(last, 0, first + _BLOCK))
        for head in loop(0, call.value("heads")):
            products = partial(_products, query, keys, ahead, head * size, size)
            scores[head * room + first] = eight_totals(call.cpu, products)


def _products(
    query: Pointer,
    keys: list[Pointer],
    ahead: list[Pointer],
    start: Value,
    size: Value,
    part: range,
) -> list[Variable]:
    sums = [filled(0) for _ in part]
    for at in loop(start, start + size, LANES):
        for slot_sum, index in zip(sums, part, strict=True):
            prefetch(ahead[index] + 2 * at, level=2)
            slot_sum.set(multiply_add(floats(keys[index], at), floats(query, at), slot_sum))
    return sums


def _softmax(scores: Pointer, length: Value, bias: Pointer | None) -> None:
    peak, mass = filled(-math.inf), filled(0)
    for at in loop(0, length, LANES):
        biased = floats(scores, at) + floats(bias, at) if bias else floats(scores, at)
        scores[at] = visible = select(lane_numbers() < (length - at).to(I32), biased, -math.inf)
        peak.set(larger(visible, peak))
    highest = fold(peak, larger)
    for at in loop(0, length, LANES):
        scores[at] = weights = exp(floats(scores, at) - highest)
        mass.set(mass + weights)
    # A key that overflowed fp16 must not pass for a large score.
    share = 1 / total(mass) + highest * 0
    for at in loop(0, length, LANES):
        scores[at] = floats(scores, at) * share


def _mix(call: Invocation, row: Value, path: Path, scores: Pointer, room: Value) -> None:
    width, size = call.value("WIDTH"), call.value("head_size")
    for start in loop(0, width, PANEL):
        columns = [start + offset for offset in range(0, PANEL, LANES)]
        weights = [scores + smaller(at // size, call.value("heads") - 1) * room for at in columns]
        sums = [filled(0) for _ in columns]
        for position in loop(0, path.length):
            values = path.slot(position) + width
            for mixed, at, weight in zip(sums, columns, weights, strict=True):
                mixed.set(multiply_add(floats(values, at), weight[position], mixed))
        for mixed, at in zip(sums, columns, strict=True):
            call["result"][row * width + at] = mixed


def _attend(call: Invocation, cross: bool) -> None:
    heads, size = call.value("heads"), call.value("head_size")
    fitting = (size > 0) & (size % LANES).equals(0) & (heads * size <= call.value("WIDTH"))
    call.require(fitting & (heads > 0), "heads that fit the cache")
    for row in call.shared(call.value("rows")):
        path = Path(call, row, cross)
        room = (path.length + (LANES - 1)) // LANES * LANES
        scores = scratch(F32, heads * room)
        _score(call, row, cross, scores, room)
        for head in loop(0, heads):
            bias = None
            if not cross:
                own = call.value("positions") - call.field(row, Field.POSITION)
                bias = call["bias"] + (head * call.value("distances") + own)
            _softmax(scores + head * room, path.length, bias)
        if cross:
            _observe(call, row, path.length, scores, room)
        _mix(call, row, path, scores, room)


def _observe(call: Invocation, row: Value, length: Value, scores: Pointer, room: Value) -> None:
    observed, heads = call.field(row, Field.OBSERVED), call.value("heads")
    with when(observed >= 0):
        first = (observed * call.value("layers") + call.value("layer")) * heads
        for head in loop(0, heads):
            weights = call["attention"] + (first + head) * call.value("longest")
            for position in loop(0, length):
                weights[position] = scores[head * room + position]


def _require_columns(call: Invocation, parts: int) -> None:
    wide_enough = call.value("COLUMNS").equals(parts * call.value("WIDTH"))
    call.require(wide_enough, f"{parts} columns for each of the cache's")


def _self_attention(call: Invocation) -> None:
    _require_columns(call, 3)
    reach = 2 * call.value("positions") + LANES
    call.require(call.value("distances") >= reach, "a bias for every distance")
    _store(call)
    _attend(call, cross=False)


def _cross_attention(call: Invocation) -> None:
    _require_columns(call, 1)
    layer = call.value("layer")
    call.require((layer >= 0) & (layer < call.value("layers")), "one of the layers")
    _attend(call, cross=True)


def _store_source(call: Invocation) -> None:
    _require_columns(call, 2)
    _store(call)


CACHED = {
    "projected": Tensor("float32", ("rows", "COLUMNS")),
    "table": TABLE,
    "paths": Tensor("int32", ("paths", "positions")),
    "cache": Tensor("float16", ("slots", 2, "WIDTH")),  # written in place
}
_MIXED = {"result": Tensor("float32", ("rows", "WIDTH"))}
_HEADS = {"heads": int, "head_size": int}
STORE = Operator("Store", CACHED, {"result": Tensor("float32", (0,))}, {}, _store_source)
SELF_ATTENTION = Operator(
    "SelfAttention",
    CACHED | {"bias": Tensor("float32", ("heads", "distances"))},
    _MIXED,
    _HEADS,
    _self_attention,
)
CROSS_ATTENTION = Operator(
    "CrossAttention",
    CACHED | {"attention": Tensor("float32", ("observed", "layers", "heads", "longest"))},
    _MIXED,
    _HEADS | {"layer": int},
    _cross_attention,
)
