"""Arithmetic on vectors of 16 lanes, which LLVM splits up for a CPU that has narrower ones."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from llvmlite import ir

from wordferry.engine.kernels.language import (
    F32,
    I8,
    I16,
    I32,
    I64,
    VOID,
    Operand,
    Pointer,
    Value,
    Variable,
    alike,
    as_long_as,
    constant,
    emit,
    intrinsic,
    select,
    size_of,
    vector_of,
)
from wordferry.engine.kernels.layout import LANES

ROUNDER = 1.5 * 2**23  # adding it leaves the nearest integer in a float's low bits
_TOP_BITS = -0x7F7F7F80  # of four bytes
_EVEN = [0, 2, 8, 10, 4, 6, 12, 14]  # of two vectors of eight, half by half
# Of exp(x) for |x| ≤ ln 2 / 2, from the highest power. The relative error is below 3e-7.
_SERIES = [1 / math.factorial(power) for power in range(6, -1, -1)]


@dataclass(frozen=True, slots=True)
class Cpu:
    features: frozenset[str]  # as LLVM knows them

    @property
    def accumulators(self) -> int:
        """How many vectors stay in registers beside a product's operands."""
        return 24 if "avx512bw" in self.features else 6 if "neon" in self.features else 4

    @property
    def has_tiles(self) -> bool:
        return "amx-int8" in self.features

    @property
    def compresses(self) -> bool:
        return "avx512bw" in self.features

    @property
    def only_signed(self) -> bool:
        """Whether `flipped_dot` is the faster by far, since the CPU multiplies signed bytes."""
        return "dotprod" in self.features and "i8mm" not in self.features

    @property
    def adds_pairs(self) -> bool:
        """Whether a dot product is `pairs` and then `widened`, for want of one instruction."""
        vnni = "avx512vnni" if "avx512bw" in self.features else "avxvnni"
        return "avx2" in self.features and vnni not in self.features

    def dot(self, sums: Value, unsigned: Value, signed: Value) -> Value:
        """Adds to each lane of `sums` the products of that lane's four bytes in the other two.

        Without VNNI, the sum of the first two products and that of the last two must each fit
        16 bits.
        """
        if "i8mm" in self.features:
            return _neon("usdot", sums, unsigned, signed)
        if self.only_signed:
            zeros = constant(I32, 0, LANES)
            return self.flipped_dot(sums, unsigned, signed) - self.flipped_dot(zeros, zeros, signed)
        if self.adds_pairs:
            return sums + self.widened(self.pairs(unsigned, signed))
        if "avx2" in self.features:
            names = ("avx512.vpdpbusd.512", "avx512.vpdpbusd.256")
            return self._instruction(*names, I32, sums, unsigned, signed)
        products = (unsigned.bits(I8, 64).to(I32) & 255) * signed.bits(I8, 64).to(I32)
        return sum((products.pick(range(byte, 64, 4)) for byte in range(4)), sums)

    def flipped_dot(self, sums: Value, unsigned: Value, signed: Value) -> Value:
        """The same with 128 taken from each unsigned byte, by flipping its top bit."""
        return _neon("sdot", sums, unsigned ^ _TOP_BITS, signed)

    def pairs(self, unsigned: Value, signed: Value) -> Value:
        """The products of neighbouring bytes, added in 16 bits."""
        names = ("avx512.pmaddubs.w.512", "avx2.pmadd.ub.sw")
        return self._instruction(*names, I16, unsigned.bits(I8, 64), signed.bits(I8, 64))

    def widened(self, pairs: Value) -> Value:
        """Neighbouring 16-bit numbers, added in 32 bits."""
        names = ("avx512.pmaddw.d.512", "avx2.pmadd.wd")
        return self._instruction(*names, I32, pairs, constant(I16, 1, 2 * LANES))

    def _instruction(self, whole: str, half: str, element: Any, *operands: Value) -> Value:
        """Uses the first on 512 bits, or else the second on each half."""
        lanes = 512 // size_of(element)
        if "avx512bw" in self.features:
            raws = (operand.raw for operand in operands)
            return intrinsic(f"llvm.x86.{whole}", vector_of(element, lanes), *raws)
        low, high = (
            intrinsic(
                f"llvm.x86.{half}",
                vector_of(element, lanes // 2),
                *(o.pick(range(o.lanes // 2 * n, o.lanes // 2 * (n + 1))).raw for o in operands),
            )
            for n in range(2)
        )
        return low.pick(range(lanes), high)


def _neon(name: str, sums: Value, *factors: Value) -> Value:
    """Uses a dot product of 128 bits on each quarter."""
    first, second, third, fourth = (
        intrinsic(
            f"llvm.aarch64.neon.{name}.v4i32.v16i8",
            vector_of(I32, 4),
            sums.pick(lanes).raw,
            *(factor.pick(lanes).bits(I8, 16).raw for factor in factors),
        )
        for lanes in (range(start, start + 4) for start in range(0, LANES, 4))
    )
    return first.pick(range(8), second).pick(range(LANES), third.pick(range(8), fourth))


def floats(array: Pointer, index: Operand) -> Value:
    """A vector of fp32, from fp32 or fp16."""
    loaded = array.load(index, LANES)
    return loaded if array.element is F32 else loaded.to(F32)


def quads(array: Pointer, index: Operand) -> Value:
    """64 bytes, four in each lane."""
    return (array + index).of(I32).load(0, LANES)


def store_where(place: Pointer, vector: Value, wanted: Value) -> None:
    """Writes some lanes of a vector of fp32, and does not touch the memory of the others."""
    name = f"llvm.masked.store.v{vector.lanes}f32.p0"
    intrinsic(name, VOID, vector.raw, place.address.raw, I32(4), wanted.raw)


def load_where(place: Pointer, wanted: Value) -> Value:
    """The same for reading. The other lanes are zero."""
    zeros, name = constant(F32, 0, wanted.lanes), f"llvm.masked.load.v{wanted.lanes}f32.p0"
    return intrinsic(name, zeros.type, place.address.raw, I32(4), wanted.raw, zeros.raw)


def transposed(vectors: Sequence[Value]) -> list[Value]:
    """Of LANES vectors."""
    half = LANES // 2
    low = [lane // 2 + LANES * (lane % 2) for lane in range(LANES)]
    for _ in range(half.bit_length()):
        pairs = zip(vectors[:half], vectors[half:], strict=True)
        vectors = [a.pick([n + shift for n in low], b) for a, b in pairs for shift in (0, half)]
    return [*vectors]


def compressed(vector: Value, wanted: Value) -> Value:
    """Some lanes of 32-bit integers, moved to the front. Only AVX-512 does that quickly."""
    name, rest = f"llvm.experimental.vector.compress.v{vector.lanes}i32", vector.raw
    return intrinsic(name, vector.type, vector.raw, wanted.raw, rest)


def filled(number: float) -> Variable:
    return Variable(constant(F32, number, LANES))


def lane_numbers() -> Value:
    return Value(ir.Constant(vector_of(I32, LANES), list(range(LANES))))


def _on_floats(name: str, *operands: Operand) -> Value:
    raws = alike(*operands)
    lanes = Value(raws[0]).lanes
    return intrinsic(f"llvm.{name}.{f'v{lanes}' if lanes else ''}f32", raws[0].type, *raws)


def multiply_add(left: Operand, right: Operand, addend: Operand) -> Value:
    return _on_floats("fmuladd", left, right, addend)


def absolute(value: Value) -> Value:
    return _on_floats("fabs", value)


def square_root(value: Value) -> Value:
    return _on_floats("sqrt", value)


def log(scalar: Value) -> Value:
    return _on_floats("log", scalar)


def larger(left: Value, right: Operand) -> Value:
    return select(left > right, left, right)


def smaller(left: Value, right: Operand) -> Value:
    return select(left < right, left, right)


def exp(value: Value) -> Value:
    """Clipped to the powers −64 to 64, so that no result or product of one is subnormal."""
    value = smaller(larger(value, -64.0), 64.0)
    rounded = multiply_add(value, 1 / math.log(2), ROUNDER)
    rest = multiply_add(rounded - ROUNDER, -math.log(2), value)
    series = constant(F32, _SERIES[0], value.lanes)
    for coefficient in _SERIES[1:]:
        series = multiply_add(series, rest, coefficient)
    lanes = value.lanes
    return (series.bits(I32, lanes) + (rounded.bits(I32, lanes) << 23)).bits(F32, lanes)


def rough_exp(value: Value) -> Value:
    """Within 4%, and right on average (Schraudolph, 1999). The power must be at most 80."""
    bits = multiply_add(larger(value, -64.0), 2**23 / math.log(2), (127 - 0.0575) * 2**23)
    whole = emit().fptosi(bits.raw, vector_of(I32, value.lanes))
    return Value(whole).bits(F32, value.lanes)


def fold(vector: Value, combine: Callable[[Value, Value], Value]) -> Value:
    while (half := vector.lanes // 2) >= 1:
        vector = combine(vector.pick(range(half)), vector.pick(range(half, 2 * half)))
    return Value(emit().extract_element(vector.raw, I32(0)))


def total(vector: Value) -> Value:
    return fold(vector, Value.__add__)


def fold_each(vectors: Sequence[Value], combine: Callable[[Value, Value], Value]) -> Value:
    """`fold` for each of LANES vectors, as the lanes of one."""
    for run in (8, 4, 2, 1):  # half of the lanes that each still has
        first = [lane for lane in range(2 * LANES) if lane // run % 2 == 0]
        second = [lane + run for lane in first]
        pairs = zip(vectors[::2], vectors[1::2], strict=True)
        vectors = [combine(a.pick(first, b), a.pick(second, b)) for a, b in pairs]
    return vectors[0]


def _totals(vectors: Sequence[Value]) -> Value:
    """The sums of eight vectors, in eight lanes, for a third of the work of eight `total`s."""
    if vectors[0].lanes < LANES:  # such a CPU is slow to shuffle between a vector's halves
        for _ in range(2):
            pairs = zip(vectors[::2], vectors[1::2], strict=True)
            vectors = [a.pick(_EVEN, b) + a.pick([n + 1 for n in _EVEN], b) for a, b in pairs]
        low = [*range(4), *range(8, 12)]
        return vectors[0].pick(low, vectors[1]) + vectors[0].pick([n + 4 for n in low], vectors[1])
    for run in (8, 4, 2):  # half of the lanes that each sum still has
        first = [lane for lane in range(2 * LANES) if lane // run % 2 == 0]
        second = [lane + run for lane in first]
        pairs = zip(vectors[::2], vectors[1::2], strict=True)
        vectors = [a.pick(first, b) + a.pick(second, b) for a, b in pairs]
    return vectors[0].pick(range(0, LANES, 2)) + vectors[0].pick(range(1, LANES, 2))


def eight_totals(cpu: Cpu, accumulate: Callable[[range], Sequence[Value]]) -> Value:
    """`accumulate` gives some of the eight vectors, and is asked for as many as fit registers."""
    if cpu.accumulators >= 8:
        return _totals(accumulate(range(8)))
    halves = (
        vector.pick(range(8)) + vector.pick(range(8, LANES))
        for part in (range(4), range(4, 8))
        for vector in accumulate(part)
    )
    return _totals([*halves])


def count_true(conditions: Value) -> Value:
    kind = ir.IntType(conditions.lanes)
    count = intrinsic(f"llvm.ctpop.i{size_of(kind)}", kind, conditions.bits(kind).raw)
    return count.to(I64)


def first_true(bits: Value) -> Value:
    """The place of a number's lowest bit that is set."""
    kind = bits.type
    return intrinsic(f"llvm.cttz.i{size_of(kind)}", kind, bits.raw, ir.IntType(1)(1)).to(I64)


def true_lanes(conditions: Value) -> Iterator[Value]:
    """Loops over the lanes that are true."""
    left = Variable(conditions.bits(ir.IntType(conditions.lanes)))
    for _ in as_long_as(lambda: left.differs(0)):
        lane = first_true(left.now())
        left.set(left & (left - 1))
        yield lane


def prefetch(place: Pointer, level: int) -> None:
    """Asks for a cache line in the given level. Any address is safe."""
    intrinsic("llvm.prefetch.p0", VOID, place.address.raw, I32(0), I32(4 - level), I32(1))
