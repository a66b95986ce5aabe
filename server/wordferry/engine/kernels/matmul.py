"""int8 matrix multiplication. Integer sums are exact, so no tiling or skipping changes a result."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from wordferry.engine.kernels import tiles
from wordferry.engine.kernels.invocation import Invocation, Operator, Tensor
from wordferry.engine.kernels.language import (
    F32,
    I8,
    I16,
    I32,
    Pointer,
    Value,
    Variable,
    constant,
    loop,
    scratch,
    when,
)
from wordferry.engine.kernels.layout import LANES, PANEL
from wordferry.engine.kernels.rows import (
    NORM,
    NORM_ATTRIBUTES,
    ROUNDED,
    STATES,
    quantize_states,
)
from wordferry.engine.kernels.tiles import TILE_ROWS
from wordferry.engine.kernels.vectors import (
    floats,
    larger,
    multiply_add,
    prefetch,
    quads,
    smaller,
)

_STRIPS = PANEL // LANES  # vectors across a panel
_LINE = 64  # bytes in a cache line, and in a vector
_NEAR = 6144  # bytes; how far ahead a block that streams its weights asks for them
_TALLEST = 6
_RUN = 8  # so many pairs of products of a byte and a nibble stay under 2^16

_Add = Callable[[int, Value, Value], None]  # takes which sum, four inputs and a strip's weights


@dataclass(frozen=True, slots=True)
class MatMul:
    """A call's rounded rows times weights in panels, each [input / 4, column, 4 inputs].

    With nibbles, two neighbouring strips of columns share their bytes.
    """

    call: Invocation
    outputs: Value
    weights: Pointer
    offsets: Pointer  # what each column's sum starts from, to undo the rows' zero point
    finish: Callable[[Value, Value, Value], None]  # takes a row, a column and a vector of sums
    factors: Sequence[Pointer]  # what `finish` reads for each column
    nibbles: bool = False

    def run(self, rows: Value) -> None:
        size = self.call.value("INPUTS") // 4 * self._stride
        for panel in self.call.shared(self.outputs // PANEL):
            weights = self.weights + panel * size
            for array in (self.offsets, *self.factors):
                for strip in range(_STRIPS):
                    prefetch(array + ((panel + 1) * PANEL + strip * LANES), level=1)
            if not self.call.cpu.has_tiles:
                self._by_vectors(rows, panel, weights, size)
                continue
            with when(rows >= TILE_ROWS):
                self._by_tiles(rows, panel, weights, size)
            with when(rows < TILE_ROWS):
                self._by_vectors(rows, panel, weights, size)

    def _by_vectors(self, rows: Value, panel: Value, weights: Pointer, size: Value) -> None:
        height, starts = min(_TALLEST, self.call.cpu.accumulators), self._starts(panel, weights)
        # All blocks but the last fetch an equal share of the next panel as they go.
        blocks = (rows - 1) // height
        pace = (blocks + (self._stride - 1)) // larger(blocks, 1)
        for block in loop(0, blocks):
            ahead = weights + size + block * (size // blocks)
            self._block(block * height, height, panel, weights, starts, ahead, pace)
        for rest in range(1, height + 1):
            with when((rows - blocks * height).equals(rest)):
                self._block(blocks * height, rest, panel, weights, starts)

    def _by_tiles(self, rows: Value, panel: Value, weights: Pointer, size: Value) -> None:
        """The last tile overlaps the one before it."""
        inputs, sums, whole = self.call.value("INPUTS"), scratch(I32, TILE_ROWS * PANEL), weights
        if self.nibbles:
            whole = scratch(I8, inputs * PANEL)
            for quad in loop(0, inputs // 4):
                for strip in range(_STRIPS):
                    unpacked = self._strip(weights + quad * self._stride, strip)
                    whole[(quad * _STRIPS + strip) * _LINE] = unpacked
        pace = size // _LINE // rows + 1  # lines of the next panel to fetch with each row
        with tiles.configured():
            for done in loop(0, rows, TILE_ROWS):
                first = smaller(done, rows - TILE_ROWS)
                tiles.multiply(self.call["bytes"] + first * inputs, whole, inputs, sums)
                for row in loop(done, first + TILE_ROWS):
                    for line in loop(row * pace, (row + 1) * pace):
                        prefetch(weights + size + line * _LINE, level=2)
                    for at in range(0, PANEL, LANES):
                        own, column = (
                            sums.load((row - first) * PANEL + at, LANES),
                            panel * PANEL + at,
                        )
                        self.finish(row, column, own + self.offsets.load(column, LANES))

    @property
    def _stride(self) -> int:
        """A panel's bytes for four inputs."""
        return 4 * PANEL // (2 if self.nibbles else 1)

    def _starts(self, panel: Value, weights: Pointer) -> Pointer:
        """A panel's offsets, and what `flipped_dot` takes from its sums if that is used."""
        offsets, cpu = self.offsets + panel * PANEL, self.call.cpu
        if not cpu.only_signed:
            return offsets
        starts, zeros = scratch(I32, PANEL), constant(I32, 0, LANES)
        sums = [Variable(zeros) for _ in range(_STRIPS)]
        for quad in loop(0, self.call.value("INPUTS") // 4):
            place = weights + quad * self._stride
            for strip, taken in enumerate(sums):
                taken.set(cpu.flipped_dot(taken, zeros, self._strip(place, strip)))
        for strip, taken in enumerate(sums):
            starts[strip * LANES] = offsets.load(strip * LANES, LANES) - taken
        return starts

    def _block(
        self,
        first: Value,
        height: int,
        panel: Value,
        weights: Pointer,
        starts: Pointer,
        ahead: Pointer | None = None,
        pace: Value | int = 0,
    ) -> None:
        cpu, inputs = self.call.cpu, self.call.value("INPUTS")
        breadth = next(n for n in (4, 2, 1) if n * height <= cpu.accumulators)
        rows = [(self.call["bytes"] + (first + row) * inputs).of(I32) for row in range(height)]
        for start in range(0, _STRIPS, breadth):
            strips = range(start, start + breadth)
            columns = [panel * PANEL + strip * LANES for strip in strips]
            sums = [Variable(starts.load(s * LANES, LANES)) for _ in rows for s in strips]
            for quad, add in self._quads(sums):
                place = weights + quad * self._stride
                if ahead:
                    prefetch(ahead + quad * pace, level=2)
                elif start == 0:
                    for line in range(0, self._stride, _LINE):
                        prefetch(place + (_NEAR + line), level=1)
                loaded = [self._strip(place, strip) for strip in strips]
                for index, row in enumerate(rows):
                    four = row[quad].spread(LANES)
                    for strip, strip_weights in enumerate(loaded):
                        add(index * breadth + strip, four, strip_weights)
            for index, strip_sum in enumerate(sums):
                self.finish(first + index // breadth, columns[index % breadth], strip_sum.now())

    def _quads(self, sums: list[Variable]) -> Iterator[tuple[Value, _Add]]:
        """Loops over the inputs in fours, with the way to add their products to one of the sums."""
        cpu, count = self.call.cpu, self.call.value("INPUTS") // 4
        if not (self.nibbles and cpu.adds_pairs):
            dot = cpu.flipped_dot if cpu.only_signed else cpu.dot
            for quad in loop(0, count):
                yield quad, lambda at, *factors: sums[at].set(dot(sums[at], *factors))
            return
        # Products with nibbles are small, so a run of them adds up in 16 bits, from the lowest.
        runs = [Variable(constant(I16, 0, 2 * LANES)) for _ in sums]
        for whole in sums:
            whole.set(whole + (count // _RUN << 16).to(I32))
        for first in loop(0, count, _RUN):
            for run in runs:
                run.set(-(1 << 15))
            for quad in loop(first, first + _RUN):
                yield quad, lambda at, *factors: runs[at].set(runs[at] + cpu.pairs(*factors))
            for whole, run in zip(sums, runs, strict=True):
                whole.set(whole + cpu.widened(run))

    def _strip(self, place: Pointer, strip: int) -> Value:
        if not self.nibbles:
            return quads(place, strip * _LINE)
        return (quads(place, strip // 2 * _LINE) >> 4 * (strip % 2)) & 0x0F0F0F0F


def write(call: Invocation, row: Value, column: Value, sums: Value, step: Value) -> None:
    at = row * call.value("OUTPUTS") + column
    scales = floats(call["scales"], column) * step
    result = Variable(multiply_add(sums.to(F32), scales, floats(call["bias"], column)))
    with when(call["residual"].given):
        result.set(result + floats(call["residual"], at))
    call["result"][at] = result


def _linear(call: Invocation) -> None:
    def finish(row: Value, column: Value, sums: Value) -> None:
        write(call, row, column, sums, call["steps"][row])

    quantize_states(call, call.value("rectified").differs(0))
    factors = (call["scales"], call["bias"])
    MatMul(call, call.value("OUTPUTS"), call["weights"], call["offsets"], finish, factors).run(
        call.value("rows")
    )


RESULT = {"result": Tensor("float32", ("rows", "OUTPUTS"))}
FINISH = {
    "scales": Tensor("float32", ("OUTPUTS",)),
    "bias": Tensor("float32", ("OUTPUTS",)),
    "residual": Tensor("float32", ("rows", "OUTPUTS"), optional=True),
}
_DENSE = {
    "weights": Tensor("int8", ("OUTPUTS", "INPUTS")),
    "offsets": Tensor("int32", ("OUTPUTS",)),
}
LINEAR = Operator(
    "Linear",
    STATES | NORM | _DENSE | FINISH,
    RESULT,
    NORM_ATTRIBUTES | {"rectified": int},
    _linear,
    ROUNDED,
)
