"""Decodes on buffers that, like a GPU's, crash the process if the host touches them.

Usage: python -m support.guarded BUNDLE [peek]. Prints whether the results equal an ordinary run's.
"""

import ctypes
import mmap
import sys
from pathlib import Path

from support.engines import decode, engine_for
from wordferry.engine.backend import Job
from wordferry.engine.device import Device
from wordferry.engine.step import Budget
from wordferry.models.families import open_bundle

NO_ACCESS = 0


class GuardedDevice(Device):
    frees_when_idle = False

    def __init__(self):
        super().__init__(1)
        self.regions = []
        self.graphs_run = set()

    def allocate(self, size):
        buffer = super().allocate(size)
        self.regions.append((buffer.address, size))
        self.protect(NO_ACCESS)
        return buffer

    def run(self, session, binding):
        self.graphs_run.add(id(session))
        self.protect(mmap.PROT_READ | mmap.PROT_WRITE)
        super().run(session, binding)
        self.protect(NO_ACCESS)

    def protect(self, access):
        for address, size in self.regions:
            assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(address), size, access) == 0


def main():
    bundle = open_bundle(Path(sys.argv[1]))
    budget = Budget(rows=10, encoded_tokens=30, source_slots=256, target_slots=512)
    jobs = [
        Job(source=tuple(range(3, 4 + 3 * n)), min_length=n, max_length=n + 9, beam_size=1 + n % 4)
        for n in range(14)
    ]
    with engine_for(bundle, "fp16", budget) as engine:
        expected = decode(engine, jobs)
    device = GuardedDevice()
    with engine_for(bundle, "fp16", budget, device) as engine:
        actual = decode(engine, jobs)
        if "peek" in sys.argv:
            ctypes.string_at(device.regions[0][0], 1)
    decoded = all(isinstance(outcome, tuple) for outcome in actual)
    print(f"same: {decoded and actual == expected}, graphs: {len(device.graphs_run)}")


if __name__ == "__main__":
    main()
