"""int8 products on Intel's AMX, whose registers are tiles of 16 lines of 64 bytes.

A panel's weights need no other layout: a line of a tile has four inputs of 16 columns.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from wordferry.engine.kernels.language import (
    I8,
    I16,
    I32,
    I64,
    VOID,
    Cells,
    Pointer,
    Value,
    constant,
    intrinsic,
    loop,
    routine,
    scratch,
)
from wordferry.engine.kernels.layout import LANES, PANEL

TILE_ROWS = 16
_LINE, _TILES = 64, 8
_STRIPS = range(PANEL // LANES)  # each has its sums in the tile of its number
_INPUTS, _WEIGHTS = 4, (5, 6, 7)


def _instruction(name: str, *arguments: Value | int) -> None:
    """A number names a tile."""
    raws = (each.raw if isinstance(each, Value) else I8(each) for each in arguments)
    intrinsic(f"llvm.x86.{name}", VOID, *raws)


@contextmanager
def configured() -> Iterator[None]:
    """For this thread."""
    config = scratch(I8, _LINE)
    config[0] = constant(I8, 0, _LINE)
    config[0] = 1  # the palette
    config[16], config[48] = constant(I16, _LINE, _TILES), constant(I8, TILE_ROWS, _TILES)
    _instruction("ldtilecfg", config.address)
    yield
    _instruction("tilerelease")


def multiply(rows: Pointer, weights: Pointer, inputs: Value, sums: Pointer) -> None:
    """TILE_ROWS rows of unsigned bytes times a panel, into [row, column]."""
    across = constant(I64, 4 * PANEL)  # bytes, from one line of weights or of sums to the next
    for strip in _STRIPS:
        _instruction("tilezero", strip)
    for at in loop(0, inputs, _LINE):
        _instruction("tileloadd64", _INPUTS, (rows + at).address, inputs)
        for strip in _STRIPS:
            own, place = _WEIGHTS[strip % len(_WEIGHTS)], weights + (at * PANEL + strip * _LINE)
            _instruction("tileloadd64", own, place.address, across)
            _instruction("tdpbusd", strip, _INPUTS, own)
    for strip in _STRIPS:
        _instruction("tilestored64", strip, (sums + strip * LANES).address, across)


def write(module: Any) -> None:
    """Adds `multiply` by itself, so that a machine can be tried before it is trusted."""

    def alone(rows: Value, weights: Value, inputs: Value, sums: Value) -> None:
        with configured():
            factors = (Cells.at(address).of(I8) for address in (rows, weights))
            multiply(next(factors), next(factors), inputs, Cells.at(sums).of(I32))

    routine(module, "multiply_tiles", alone)
