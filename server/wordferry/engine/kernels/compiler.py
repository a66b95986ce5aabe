"""Compiles the operators. As a program, it takes a CPU and its features, and prints an Image."""

import ctypes
import platform
import sys
from typing import Any

import msgspec
from llvmlite import binding, ir

from wordferry.engine.kernels.image import Image
from wordferry.engine.kernels.linker import link
from wordferry.engine.kernels.operators import OPERATORS
from wordferry.engine.kernels.vectors import Cpu

_HWCAP, _HWCAP2 = 16, 26


def host_cpu() -> tuple[str, str]:
    """Its name and features, in LLVM's words."""
    if platform.machine() == "aarch64":  # where LLVM does not report the dot products
        ask = ctypes.CDLL(None).getauxval
        return arm_cpu(ask(_HWCAP), ask(_HWCAP2))
    return binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()


def arm_cpu(capabilities: int, more: int) -> tuple[str, str]:
    """From the two words in which Linux states them."""
    present = {"+neon": 1, "+dotprod": capabilities >> 20 & 1, "+i8mm": more >> 13 & 1}
    return "generic", ",".join(filter(present.get, present))


def target_machine(name: str, features: str) -> Any:
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    arm = "+neon" in features.split(",")
    target = binding.Target.from_triple(f"{'aarch64' if arm else 'x86_64'}-unknown-linux-gnu")
    return target.create_target_machine(name, features, opt=3, reloc="pic", codemodel="small")


def write_operators(name: str, features: str) -> ir.Module:
    module = ir.Module()
    cpu = Cpu(name, frozenset(f[1:] for f in features.split(",") if f.startswith("+")))
    for operator in OPERATORS:
        operator.write(module, cpu)
    return module


def compile_module(module: ir.Module, machine: Any) -> Image:
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    parsed = binding.parse_assembly(str(module))
    parsed.verify()
    options = binding.create_pipeline_tuning_options(speed_level=2)
    # The kernels are unrolled and vectorised by hand.
    options.loop_unrolling = options.loop_vectorization = options.slp_vectorization = False
    passes = binding.create_pass_builder(machine, options)
    passes.getModulePassManager().run(parsed, passes)
    return link(bytes(machine.emit_object(parsed)))


if __name__ == "__main__":
    asked = sys.argv[1:]
    image = compile_module(write_operators(*asked), target_machine(*asked))
    sys.stdout.buffer.write(msgspec.msgpack.encode(image))
