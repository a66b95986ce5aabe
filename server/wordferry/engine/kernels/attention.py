"""Attention over a cache of single slots, each with one token's keys and values in fp16.

A row reads the slots on its path, in the order of their positions. So nothing is padded, beams
share their ancestors, and the rounding does not depend on where a slot lies.
"""

import math
from functools import partial

from wordferry.engine.kernels.invocation import TABLE, Invocation, Operator, Tensor
from wordferry.engine.kernels.language import (
    ADDRESS,
    F16,
    F32,
    I32,
    I64,
    Pointer,
    Value,
    Variable,
    constant,
    loop,
    scratch,
    select,
    when,
)
from wordferry.engine.kernels.layout import LANES, PANEL, Field
from wordferry.engine.kernels.sentence_attention import attend_together, mark_sentences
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
    store_where,
    total,
)

_BLOCK = 8  # slots that are scored together
_LINE = 32  # numbers in a cache line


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

    def slots(self) -> Pointer:
        """Their addresses. The last stands in for a block of those past the end."""
        addresses = scratch(ADDRESS, self.length + _BLOCK)
        for position in loop(0, self.length + _BLOCK):
            addresses[position] = self.slot(smaller(position, self.length - 1)).address
        return addresses


class _Fetcher:
    """Asks for the next row's slots a little at a time, so that memory never stands idle."""

    def __init__(self, call: Invocation, path: Path) -> None:
        self._slots, self._last, self._size = path.slots(), path.length, 2 * call.value("WIDTH")
        self._position = Variable(constant(I64, 0))
        self._next, self._left = Variable(self._slots[0]), Variable(self._size)

    def fetch(self) -> None:
        """As much as a block's vectors hold."""
        start = Pointer(self._next.now(), F16)
        for line in range(0, _BLOCK * LANES, _LINE):
            prefetch(start + line, level=2)
        self._next.set((start + _BLOCK * LANES).address)
        self._left.set(self._left - _BLOCK * LANES)
        with when(self._left.equals(0)):
            self._position.set(smaller(self._position + 1, self._last))
            self._next.set(self._slots[self._position])
            self._left.set(self._size)


def _store(call: Invocation) -> None:
    """A row's keys and values are its last columns."""
    size, columns = 2 * call.value("WIDTH"), call.value("COLUMNS")
    for row in call.shared(call.value("rows")):
        slot = Path(call, row, cross=False).slot(call.field(row, Field.POSITION))
        projected = call["projected"] + ((row + 1) * columns - size)
        for at in loop(0, size, LANES):
            slot[at] = floats(projected, at).to(F16)


class _Row:
    """One row's attention, of all heads."""

    def __init__(self, call: Invocation, row: Value, cross: bool) -> None:
        self._call, self._row, self._cross = call, row, cross
        self._heads, self._size = call.value("heads"), call.value("head_size")
        path = Path(call, row, cross)
        self._length, self._slots = path.length, path.slots()
        self._ahead = _Fetcher(call, Path(call, smaller(row + 1, call.value("rows") - 1), cross))
        self._room = (path.length + (LANES - 1)) // LANES * LANES
        self._scores = scratch(F32, self._heads * self._room)
        self._shares = scratch(F32, self._heads)  # what makes a head's weights add up to 1

    def attend(self) -> None:
        call = self._call
        self._score()
        self._softmax()
        if self._cross:
            self._observe()
        paired = (self._size % (2 * LANES)).equals(0)
        wide = paired & (call.value("WIDTH") % (_BLOCK * LANES)).equals(0)
        if call.cpu.accumulators < _BLOCK:
            return self._mix(PANEL // LANES, 1)
        with when(wide):
            self._mix(_BLOCK, 2)
        with when(wide.equals(0)):
            self._mix(PANEL // LANES, 1)

    def _score(self) -> None:
        query = self._call["projected"] + self._row * self._call.value("COLUMNS")

        def products(keys: list[Pointer], start: Value, part: range) -> list[Variable]:
            sums = [filled(0) for _ in part]
            for at in loop(start, start + self._size, LANES):
                if part.start == 0:
                    self._ahead.fetch()
                for slot_sum, index in zip(sums, part, strict=True):
                    slot_sum.set(multiply_add(floats(keys[index], at), floats(query, at), slot_sum))
            return sums

        for first in loop(0, self._length, _BLOCK):
            keys = [Pointer(self._slots[first + index], F16) for index in range(_BLOCK)]
            for head in loop(0, self._heads):
                sums = eight_totals(self._call.cpu, partial(products, keys, head * self._size))
                self._scores[head * self._room + first] = sums

    def _softmax(self) -> None:
        """Each pass takes every head, so that none waits for the last."""
        call, length, peaks = self._call, self._length, self._shares
        for head in loop(0, self._heads):
            scores, peak = self._scores + head * self._room, filled(-math.inf)
            for at in loop(0, length, LANES):
                own = floats(scores, at)
                if not self._cross:
                    start = call.value("positions") - call.field(self._row, Field.POSITION)
                    own += floats(call["bias"], head * call.value("distances") + start + at)
                scores[at] = own = select(lane_numbers() < (length - at).to(I32), own, -math.inf)
                peak.set(larger(own, peak))
            peaks[head] = fold(peak, larger)
        for head in loop(0, self._heads):
            scores, mass = self._scores + head * self._room, filled(0)
            for at in loop(0, length, LANES):
                scores[at] = weights = exp(floats(scores, at) - peaks[head])
                mass.set(mass + weights)
            # A key that overflowed fp16 must not pass for a large score.
            self._shares[head] = 1 / total(mass) + peaks[head] * 0

    def _observe(self) -> None:
        call, observed = self._call, self._call.field(self._row, Field.OBSERVED)
        with when(observed >= 0):
            first = (observed * call.value("layers") + call.value("layer")) * self._heads
            for head in loop(0, self._heads):
                scores, share = self._scores + head * self._room, self._shares[head]
                weights = call["attention"] + (first + head) * call.value("longest")
                for at in loop(0, self._length, LANES):
                    visible = lane_numbers() < (self._length - at).to(I32)
                    store_where(weights + at, floats(scores, at) * share, visible)

    def _mix(self, vectors: int, together: int) -> None:
        """So many vectors of columns at once, of which so many in a row are of one head."""
        width = self._call.value("WIDTH")
        for start in loop(0, width, vectors * LANES):
            columns = [start + index * LANES for index in range(vectors)]
            heads = [smaller(at // self._size, self._heads - 1) for at in columns[::together]]
            sums, scores = (
                [filled(0) for _ in columns],
                [self._scores + h * self._room for h in heads],
            )
            for position in loop(0, self._length):
                self._ahead.fetch()
                values = Pointer(self._slots[position], F16) + (width + start)
                weights = [own[position] for own in scores]
                for index, mixed in enumerate(sums):
                    value = floats(values, index * LANES)
                    mixed.set(multiply_add(value, weights[index // together], mixed))
            for index, (mixed, at) in enumerate(zip(sums, columns, strict=True)):
                share = self._shares[heads[index // together]]
                self._call["result"][self._row * width + at] = mixed * share


def _require_heads(call: Invocation) -> None:
    heads, size = call.value("heads"), call.value("head_size")
    fitting = (size > 0) & (size % LANES).equals(0) & (heads * size <= call.value("WIDTH"))
    call.require(fitting & (heads > 0), "heads that fit the cache")


def _require_columns(call: Invocation, parts: int) -> None:
    wide_enough = call.value("COLUMNS").equals(parts * call.value("WIDTH"))
    call.require(wide_enough, f"{parts} columns for each of the cache's")


def _self_attention(call: Invocation) -> None:
    _require_columns(call, 3)
    reach = 2 * call.value("positions") + LANES
    call.require(call.value("distances") >= reach, "a bias for every distance")
    _require_heads(call)
    _store(call)
    mark_sentences(call, whole := call["whole"])
    for row in call.shared(call.value("rows")):
        with when(whole[row].equals(0)):
            _Row(call, row, cross=False).attend()
        with when(whole[row].differs(0) & (call.field(row, Field.POSITION) % LANES).equals(0)):
            attend_together(call, row)


def _cross_attention(call: Invocation) -> None:
    _require_columns(call, 1)
    layer = call.value("layer")
    call.require((layer >= 0) & (layer < call.value("layers")), "one of the layers")
    _require_heads(call)
    for row in call.shared(call.value("rows")):
        _Row(call, row, cross=True).attend()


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
    {"whole": Tensor("int32", ("rows",))},
)
CROSS_ATTENTION = Operator(
    "CrossAttention",
    CACHED | {"attention": Tensor("float32", ("observed", "layers", "heads", "longest"))},
    _MIXED,
    _HEADS | {"layer": int},
    _cross_attention,
)
