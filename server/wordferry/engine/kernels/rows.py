"""Normalises rows, and rounds each to bytes with a scale of its own."""

import math

from wordferry.engine.kernels.invocation import Invocation, Operator, Tensor
from wordferry.engine.kernels.language import (
    F32,
    I8,
    I32,
    Pointer,
    Value,
    Variable,
    constant,
    loop,
    scratch,
    select,
    when,
)
from wordferry.engine.kernels.layout import LANES, PANEL, Norm
from wordferry.engine.kernels.vectors import (
    ROUNDER,
    absolute,
    filled,
    floats,
    fold,
    larger,
    multiply_add,
    smaller,
    square_root,
    total,
)

ZERO = 128  # the byte that stands for 0 in a row that has both signs
_ROWS_A_TASK = 8
_VECTORS = range(0, PANEL, LANES)  # worked on side by side, so that none waits for the last

STATES = {"states": Tensor("float32", ("rows", "INPUTS"))}
NORM = {name: Tensor("float32", ("INPUTS",), optional=True) for name in ("gain", "shift")}
NORM_ATTRIBUTES = {"norm": int, "epsilon": float, "width": int}  # the width before padding
ROUNDED = {"bytes": Tensor("uint8", ("rows", "INPUTS")), "steps": Tensor("float32", ("rows",))}


def normalize(call: Invocation, row: Pointer, result: Pointer) -> None:
    inputs, width = call.value("INPUTS"), call.value("width").to(F32)
    mean, factor = Variable(constant(F32, 0)), Variable(constant(F32, 1))
    with when(call.value("norm").equals(Norm.LAYER)):
        sums = filled(0)
        for at in loop(0, inputs, LANES):
            sums.set(sums + floats(row, at))
        mean.set(total(sums) / width)
    with when(call.value("norm").differs(Norm.NONE)):
        squares = [filled(0) for _ in _VECTORS]
        for at in loop(0, inputs, PANEL):
            for square, offset in zip(squares, _VECTORS, strict=True):
                centred = floats(row, at + offset) - mean
                square.set(multiply_add(centred, centred, square))
        padding = (inputs.to(F32) - width) * mean * mean
        spread = larger(total(sum(squares[1:], squares[0].now())) - padding, 0) / width
        factor.set(1 / square_root(spread + call.value("epsilon")))
    for at in loop(0, inputs, LANES):
        scaled = Variable((floats(row, at) - mean) * factor * floats(call["gain"], at))
        with when(call["shift"].given):
            scaled.set(scaled + floats(call["shift"], at))
        result[at] = scaled


def quantize(row: Pointer, inputs: Value, rectified: Value, result: Pointer) -> Value:
    """Writes a row's bytes, and returns its step.

    A rectified row passes through a ReLU, and gives all 256 bytes to the positive side.
    """
    floor = select(rectified, constant(F32, 0), -math.inf)
    peaks, faults = [filled(0) for _ in _VECTORS], [filled(0) for _ in _VECTORS]
    for at in loop(0, inputs, PANEL):
        for peak, fault, offset in zip(peaks, faults, _VECTORS, strict=True):
            values = floats(row, at + offset)
            peak.set(larger(absolute(larger(values, floor)), peak))
            fault.set(multiply_add(values, 0, fault))  # a maximum would hide a NaN
    largest = fold(larger(larger(peaks[0], peaks[1]), larger(peaks[2], peaks[3])), larger)
    step = larger(largest, 1e-30) / select(rectified, constant(F32, 255), 127)
    rounder, inverse = select(rectified, constant(F32, ROUNDER), ROUNDER + ZERO), 1 / step
    for at in loop(0, inputs, LANES):
        rounded = multiply_add(larger(floats(row, at), floor), inverse, rounder)
        result[at] = rounded.bits(I32, LANES).to(I8)
    return step + total(sum(faults[1:], faults[0].now()))


def quantize_states(call: Invocation, rectified: Value) -> None:
    """From STATES, through NORM if it has a gain, into ROUNDED."""
    rows, inputs = call.value("rows"), call.value("INPUTS")
    for task in call.shared((rows + (_ROWS_A_TASK - 1)) // _ROWS_A_TASK):
        normalized = scratch(F32, inputs)
        for row in loop(task * _ROWS_A_TASK, smaller((task + 1) * _ROWS_A_TASK, rows)):
            states = call["states"] + row * inputs
            with when(call["gain"].given):
                normalize(call, states, normalized)
            ready = Pointer(select(call["gain"].given, normalized.address, states.address), F32)
            call["steps"][row] = quantize(ready, inputs, rectified, call["bytes"] + row * inputs)


def _normalize_all(call: Invocation) -> None:
    call.require(call["gain"].given, "a gain")
    for row in loop(0, call.value("rows")):
        start = row * call.value("INPUTS")
        normalize(call, call["states"] + start, call["result"] + start)


NORMALIZE = Operator(
    "Normalize", STATES | NORM, {"result": STATES["states"]}, NORM_ATTRIBUTES, _normalize_all
)
