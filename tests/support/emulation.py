"""Runs the operators of any x86 CPU on this one, with each special instruction spelled out.

The definitions follow Intel's manual, saturation included.
"""

from llvmlite import ir

from wordferry.engine.kernels import language as kernel
from wordferry.engine.kernels.compiler import compile_module, write_program
from wordferry.engine.kernels.language import I8, I16, I32, I64, VOID, Pointer, loop, when
from wordferry.engine.kernels.library import Library
from wordferry.engine.kernels.machine import host


def emulated(features):
    module = write_program("operators", features)
    special = [f for f in module.functions if f.name.startswith("llvm.x86.")]
    for function in special:
        name = function.name.removeprefix("llvm.x86.")
        (_define_for_tiles if hasattr(_Tiles, name) else _define)(function)
        function.name, function.linkage = f"emulated.{name}", "internal"
        for node in (i for f in module.functions for b in f.blocks for i in b.instructions):
            node._clear_string_cache()
        function.__dict__.pop("_StringReferenceCaching__cached_refstr", None)
    return Library(compile_module(module, host()))


class _Tiles:
    """AMX. There is one set of tiles, which a thread holds while it has them configured."""

    def __init__(self, module):
        if not (state := module.globals.get("tiles")):
            state = ir.GlobalVariable(module, ir.ArrayType(I8, 128 + 8 * 1024), "tiles")
            state.initializer, state.type = ir.Constant(state.value_type, None), kernel.ADDRESS
            state.align = 64
        self._lock = Pointer(kernel.Value(state), I8)
        self._config = self._lock + 64

    def _tile(self, number):
        """Its memory, its rows and their bytes. The process ends if it is not configured."""
        number = number.to(I64)
        rows, size = self._config[48 + number], (self._config + 16).of(I16)[number]
        with when(self._config[0].differs(1) | (rows < 1) | (rows > 16) | (size > 64)):
            kernel.intrinsic("abort", VOID)
        return self._config + (64 + 1024 * number), rows.to(I64), size.to(I64)

    def ldtilecfg(self, address):
        kernel.intrinsic("pthread_mutex_lock", I32, self._lock.address.raw)
        self._config[0] = Pointer(address, I8).load(0, 64)

    def tilerelease(self):
        self._config[0] = 0
        kernel.intrinsic("pthread_mutex_unlock", I32, self._lock.address.raw)

    def tilezero(self, number):
        tile, _, _ = self._tile(number)
        for at in loop(0, 1024):
            tile[at] = 0

    def tileloadd64(self, number, address, stride):
        tile, rows, size = self._tile(number)
        for row in loop(0, rows):
            kernel.copy(tile + 64 * row, Pointer(address, I8) + row * stride, size)

    def tilestored64(self, number, address, stride):
        tile, rows, size = self._tile(number)
        for row in loop(0, rows):
            kernel.copy(Pointer(address, I8) + row * stride, tile + 64 * row, size)

    def tdpbusd(self, result, unsigned, signed):
        (sums, rows, _), (left, _, depth), (right, _, _) = map(
            self._tile, (result, unsigned, signed)
        )
        for row in loop(0, rows):
            for at in loop(0, depth):
                line = right.load(64 * (at // 4), 64).bits(I32, 16)
                column = (line >> (at % 4 * 8).to(I32)).to(I8).to(I32)
                own = (sums + 64 * row).of(I32)
                own[0] = own.load(0, 16) + column * (left[64 * row + at].to(I32) & 255)


def _define_for_tiles(function):
    module, name = function.module, function.name.removeprefix("llvm.x86.")
    with kernel.function(module, name, VOID, *(each.type for each in function.args)) as arguments:
        getattr(_Tiles(module), name)(*arguments)
    module.globals[name].attributes.add("noinline")
    new = ir.IRBuilder(function.append_basic_block())
    new.call(module.globals[name], function.args)
    new.ret_void()


def _define(function):
    new, lanes = ir.IRBuilder(function.append_basic_block()), function.return_value.type.count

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
