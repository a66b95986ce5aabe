"""Runs the operators of any x86 CPU on this one, with each special instruction spelled out.

The definitions follow Intel's manual, saturation included.
"""

from llvmlite import ir

from wordferry.engine.kernels.compiler import (
    compile_module,
    host_cpu,
    target_machine,
    write_operators,
)
from wordferry.engine.kernels.image import Library


def emulated(features):
    module = write_operators("x86-64-v2", features)
    special = [f for f in module.functions if f.name.startswith("llvm.x86.")]
    for function in special:
        _define(function)
        function.name = function.name.replace("llvm.x86.", "emulated.")
        for node in (i for f in module.functions for b in f.blocks for i in b.instructions):
            node._clear_string_cache()
        function.__dict__.pop("_StringReferenceCaching__cached_refstr", None)
    return Library(compile_module(module, target_machine(*host_cpu())))


def _define(function):
    new, lanes = ir.IRBuilder(function.append_basic_block()), function.return_value.type.count
    function.linkage = "internal"

    def vector(bits, values):
        return ir.Constant(ir.VectorType(ir.IntType(bits), len(values)), list(values))

    def summed(first, second, bits, group, widen_first):
        """The products of `group` neighbouring elements, added in 32 bits."""
        narrow, wide = (ir.VectorType(ir.IntType(size), lanes * group) for size in (bits, 32))
        left = widen_first(new.bitcast(first, narrow), wide)
        products = new.mul(left, new.sext(new.bitcast(second, narrow), wide))
        total = vector(32, [0] * lanes)
        for start in range(group):
            picks = vector(32, range(start, lanes * group, group))
            total = new.add(total, new.shuffle_vector(products, products, picks))
        return total

    if "vpdpbusd" in function.name:
        sums, unsigned, signed = function.args
        new.ret(new.add(sums, summed(unsigned, signed, 8, 4, new.zext)))
    elif ".ub." in function.name or "maddubs" in function.name:
        total = summed(*function.args, 8, 2, new.zext)
        for beyond, bound in ((">", 32767), ("<", -32768)):
            limit = vector(32, [bound] * lanes)
            total = new.select(new.icmp_signed(beyond, total, limit), limit, total)
        new.ret(new.trunc(total, function.return_value.type))
    else:
        assert "pmadd" in function.name, function.name
        new.ret(summed(*function.args, 16, 2, new.sext))
