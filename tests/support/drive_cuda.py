"""Takes a bundle through every kind of step on the CUDA provider, and prints what that did.

Usage: python -m support.drive_cuda BUNDLE [PRECISION], in the stand-in's environment.
"""

import json
import os
import sys
from pathlib import Path

from support.engines import runner_for, step
from support.stand_in import take_counts
from wordferry.engine.gpu.device import CudaDevice
from wordferry.engine.kernels.records import Line, Step
from wordferry.engine.runners.encoder import encoders
from wordferry.engine.search.batch import write_feeds
from wordferry.engine.step import Arrival, Budget, Demand, Feed
from wordferry.models.families import open_bundle

BUDGET = Budget(256, 2048, 128 * 256, 256 * 256)
RUNS = ("first", "recorded", "proven", "replayed")
placed = {}


class Recording(CudaDevice):
    replays = True

    def _options(self):
        options = super()._options()
        options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
        return options

    def open(self, graph, replayed=False):
        session = super().open(graph, replayed and self.replays)
        for part in session.opened.get_provider_graph_assignment_info():
            nodes = placed.setdefault(part.ep_name, {}).setdefault(graph.name, [])
            nodes += [(node.name, node.op_type) for node in part.get_nodes()]
        return session


def kinds_of_step(runner):
    """For each, what its first run did, and its fourth. A ban is part of Firefox's every step."""
    asked = {"probes": [(0, 3)], "heads": [(0, 0)], "source_length": 4}
    kinds = {
        "lone": (1, 1, lambda at: Feed([0], [0], at, banned=[(0, 1)])),
        "watched": (1, 1, lambda at: Feed([0], [0], at, **asked)),
        "beams": (3, 4, lambda at: Feed([3, 4, 5, 6], [0, 0, 1, 2], at, 5)),
        "bulk": (200, 1, lambda at: Feed([0], [0], at)),
    }
    for name, (count, beams, feed) in kinds.items():
        runner.admit({n: Arrival(n, (5, 6, 7, 1), Demand(beams, 4, 100)) for n in range(count)})
        yield f"{name}, encoded", take_counts()
        for at in range(4):
            step(runner, dict.fromkeys(range(count), feed(at)))
            yield f"{name}, {RUNS[at]}", take_counts()
        for place in range(count):
            runner.release(place)
    runner.admit({0: Arrival(0, (5, 1), Demand(1, 2, 90))})
    take_counts()
    for at in range(4 * (int(runner.rows.cells[Step.WIDEST]) > 1)):
        write_feeds(runner.rows, {0: Feed([3] * 9, [0] * 9, 9 * at, probes=[(1, 3)])})
        lines = runner.rows.arrays()[Step.LINES]
        lines[:, Line.POSITION] += lines[:, Line.BEAM]
        lines[:, Line.BEAM] = 0
        runner.step()
        yield f"known, {RUNS[at]}", take_counts()
    runner.admit({1: Arrival(1, (5, 1) * 40, Demand(1, 80, 300))})  # which rearranges the cache
    yield "moved", take_counts()


def main(folder, precision="fp16"):
    bundle, device = open_bundle(Path(folder)), Recording(int(os.environ.get("STAND_IN_USED", 0)))
    counts, device.replays = {}, precision == "fp16"  # no other could be recorded
    if bundle.manifest.family == "embedding":
        variant = next(v for v in bundle.manifest.variants if v.precision == precision)
        [encoder] = encoders(bundle, variant, device)
        take_counts()
        encoder.encode([[5], [6, 7, 8] * 9])
        counts["encoded"] = take_counts()
    else:
        runner = runner_for(bundle, precision, BUDGET, device)
        take_counts()
        if precision == "fp16":
            counts |= kinds_of_step(runner)
    print(json.dumps({"placed": placed, "counts": counts}))


if __name__ == "__main__":
    main(*sys.argv[1:])
