"""Takes a bundle through every kind of step on the CUDA provider, and prints what that did.

Usage: drive_cuda.py BUNDLE PRECISION, with the stand-in for CUDA's libraries preloaded.
"""

import ctypes
import json
import sys
from pathlib import Path

from support.engines import runner_for, step
from wordferry.engine.device import CudaDevice
from wordferry.engine.runners.encoder import encoders
from wordferry.engine.runtime import ort
from wordferry.engine.step import Arrival, Demand, Feed
from wordferry.models.families import open_bundle

plain_options = ort.SessionOptions
placed = {}


def recording_options():
    options = plain_options()
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    return options


class Recording(CudaDevice):
    def open(self, graph):
        session = super().open(graph)
        for part in session.get_provider_graph_assignment_info():
            nodes = placed.setdefault(part.ep_name, {}).setdefault(graph.name, [])
            nodes += [(node.name, node.op_type) for node in part.get_nodes()]
        return session


def counter(name):
    return ctypes.c_long.in_dll(ctypes.CDLL(None), name)


def exercise(runner):
    runner.admit({0: Arrival(0, (5, 6, 7, 1), Demand(4, 4, 100))})
    step(runner, {0: Feed([0], [0], 0, 8)})
    long, short = Arrival(1, (5, 1) * 40, Demand(1, 80, 300)), Arrival(2, (1,), Demand(1, 1, 300))
    runner.admit({1: long, 2: short})
    runner.release(1)  # leaves a free entry between the other two
    for at in range(8):
        beams = Feed([3, 4, 5, 6], [0, 0, 0, 0], at + 1, 8, banned=[(1, 2)] * (at % 2))
        asked = {"probes": [(0, 3)] * (at % 3), "heads": [(0, 0)] * (at > 5), "source_length": 1}
        step(runner, {0: beams, 2: Feed([0], [0], at, **asked)})


ort.SessionOptions = recording_options
bundle, precision = open_bundle(Path(sys.argv[1])), sys.argv[2]
if bundle.manifest.family == "embedding":
    variant = next(v for v in bundle.manifest.variants if v.precision == precision)
    encoders(bundle, variant, Recording())[0].encode([[5], [6, 7, 8] * 9])
else:
    runner = runner_for(bundle, precision, device=Recording())
    counter("largest_copy").value = 0
    if precision == "fp16":
        exercise(runner)
counts = {name: counter(name).value for name in ("launches", "invalid_launches", "largest_copy")}
print(json.dumps({"placed": placed, **counts}))
