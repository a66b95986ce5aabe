"""The SSRU, which stands for self-attention in the decoders of Firefox's models.

A token's cell lies in fp32 in the slot that would hold its keys and values. So beams share their
ancestors as they do with attention, and a known prefix can pass in one step.
"""

from wordferry.engine.kernels.attention import CACHED, Path
from wordferry.engine.kernels.invocation import Invocation, Operator, Tensor
from wordferry.engine.kernels.language import F32, loop, select
from wordferry.engine.kernels.layout import LANES, Field
from wordferry.engine.kernels.vectors import exp, floats, larger, multiply_add


def _recur(call: Invocation) -> None:
    width = call.value("INPUTS")
    call.require(call.value("COLUMNS").equals(2 * width), "an input and a gate for each state")
    call.require(width <= call.value("WIDTH"), "slots that hold a cell")
    for row in loop(0, call.value("rows")):  # in order, since a row may continue the one before
        path, position = Path(call, row, cross=False), call.field(row, Field.POSITION)
        before, cells = (path.slot(at).of(F32) for at in (larger(position - 1, 0), position))
        projected = call["projected"] + row * 2 * width
        for at in loop(0, width, LANES):
            fresh, keep = floats(projected, at), 1 / (1 + exp(0 - floats(projected, width + at)))
            old = select(position > 0, floats(before, at), 0)
            cells[at] = cell = multiply_add(keep, old - fresh, fresh)
            added = select(cell < 0, 0, cell)  # which lets a NaN through
            call["result"][row * width + at] = floats(call["states"], row * width + at) + added


_STATES = Tensor("float32", ("rows", "INPUTS"))
RECUR = Operator("Recur", CACHED | {"states": _STATES}, {"result": _STATES}, {}, _recur)
