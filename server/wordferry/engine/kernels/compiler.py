"""As a command, it takes a program's name and the words of a Target, and prints an object file."""

import sys

import numpy as np
from llvmlite import binding, ir

from wordferry.engine.kernels import search, slots, tiles
from wordferry.engine.kernels.language import F64, I64, Value, emit, intrinsic, routine
from wordferry.engine.kernels.layout import PANEL
from wordferry.engine.kernels.library import Library
from wordferry.engine.kernels.machine import Target, host
from wordferry.engine.kernels.operators import OPERATORS
from wordferry.engine.kernels.vectors import Cpu


def write_program(program: str, features: str) -> ir.Module:
    module = ir.Module()
    cpu = Cpu(frozenset(f[1:] for f in features.split(",") if f.startswith("+")))
    for operator in OPERATORS if program == "operators" else ():
        operator.write(module, cpu)
    routine(module, "power", _power)
    if cpu.has_tiles:
        tiles.write(module)
    (slots if program == "operators" else search).write(module)
    return module


def _power(base: Value, exponent: Value) -> Value:
    found = intrinsic("llvm.pow.f64", F64, base.to(F64).raw, exponent.to(F64).raw)
    return Value(emit().fptosi(found.raw, I64))


def compile_module(module: ir.Module, target: Target) -> bytes:
    machine = target.machine()
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    parsed = binding.parse_assembly(str(module))
    parsed.verify()
    options = binding.create_pipeline_tuning_options(speed_level=2)
    # The kernels are unrolled and vectorised by hand.
    options.loop_unrolling = options.loop_vectorization = options.slp_vectorization = False
    passes = binding.create_pass_builder(machine, options)
    passes.getModulePassManager().run(parsed, passes)
    return bytes(machine.emit_object(parsed))


def multiplies_tiles(code: Library) -> bool:
    generator, inputs = np.random.default_rng(0), 3 * PANEL
    rows = generator.integers(0, 256, (tiles.TILE_ROWS, inputs), np.uint8)
    weights = generator.integers(-128, 128, (inputs // 4, PANEL, 4), np.int8)
    sums = np.zeros((len(rows), PANEL), np.int32)
    multiply = code.routine("multiply_tiles", 4)
    multiply(rows.ctypes.data, weights.ctypes.data, inputs, sums.ctypes.data)
    return np.array_equal(sums, rows.astype(np.int32) @ weights.swapaxes(1, 2).reshape(inputs, -1))


def main(program: str, target: Target) -> None:
    code = compile_module(write_program(program, target.features), target)
    if target == host():
        # LLVM links no function of the C library unless it finds them all, and does not say so.
        if (loaded := Library(code)).routine("power", 2)(2, 5) != 32:
            sys.exit("the code is not linked")
        if target.has_tiles and not multiplies_tiles(loaded):
            sys.exit("AMX gives wrong sums")
    sys.stdout.buffer.write(code)


if __name__ == "__main__":
    main(sys.argv[1], Target(*sys.argv[2:]))
