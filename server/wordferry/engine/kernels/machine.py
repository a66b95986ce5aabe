"""Tells LLVM which CPU and system the code is for."""

import ctypes
import platform
import sys
from functools import cache
from typing import Any, NamedTuple

from llvmlite import binding
from numpy._core._multiarray_umath import __cpu_features__  # type: ignore[import-not-found]

_HWCAP, _HWCAP2 = 16, 26
_ASK_FOR_TILES = (158, 0x1023, 18)  # arch_prctl, ARCH_REQ_XCOMP_PERM and XFEATURE_XTILEDATA


class Target(NamedTuple):
    """In LLVM's words."""

    triple: str
    cpu: str
    features: str

    @property
    def has_tiles(self) -> bool:
        return "+amx-int8" in self.features

    def without_tiles(self) -> "Target":
        return self._replace(features=self.features.replace("+amx-", "-amx-"))

    def machine(self) -> Any:
        if self.triple == host().triple:  # the others would take memory
            binding.initialize_native_target()
            binding.initialize_native_asmprinter()
        else:
            binding.initialize_all_targets()
            binding.initialize_all_asmprinters()
        # As Numba does: llvmlite's loader takes the large code model, and on x86 no other linking.
        reloc = "static" if self.triple.startswith("x86") else "default"
        target = binding.Target.from_triple(self.triple)
        return target.create_target_machine(self.cpu, self.features, 3, reloc, jit=True)


@cache
def host() -> Target:
    triple = binding.get_process_triple()
    if platform.machine().lower() not in ("aarch64", "arm64"):
        features = sorted(binding.get_host_cpu_features().flatten().split(","))
        found = Target(triple, binding.get_host_cpu_name(), ",".join(features))
        return found if found.has_tiles and _may_use_tiles() else found.without_tiles()
    # LLVM does not report Arm's dot products.
    if sys.platform == "linux":
        ask = ctypes.CDLL(None).getauxval
        return Target(triple, "generic", arm_features(ask(_HWCAP), ask(_HWCAP2)))
    return Target(triple, "generic", "+neon" + ",+dotprod" * bool(__cpu_features__["ASIMDDP"]))


def _may_use_tiles() -> bool:
    """Linux lends AMX's registers only to a process that asks."""
    if sys.platform != "linux":
        return False
    return not ctypes.CDLL(None).syscall(*map(ctypes.c_long, _ASK_FOR_TILES))


def arm_features(capabilities: int, more: int) -> str:
    """From the two words in which Linux states them."""
    present = {"+neon": 1, "+dotprod": capabilities >> 20 & 1, "+i8mm": more >> 13 & 1}
    return ",".join(filter(present.get, present))


def has_dot_products() -> bool:
    """Whether this CPU has instructions that multiply bytes and add up the products."""
    return not {"+avx2", "+dotprod"}.isdisjoint(host().features.split(","))
