"""What 100,000 calls leave behind, many of them cancelled, late, wrong or never read."""

import argparse
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks import loading, setting
from support import checkpoints
from support.probing import metric
from support.processes import serve
from support.soak import soak

GAUGES = ("running_rows", "queue_sentences", "cache_used_ratio", "calls_in_flight")
STAGES = 5


def tiny_bundle(folder):
    (folder / "checkpoint").mkdir()
    checkpoints.BUILDERS["t5"](folder / "checkpoint")
    checkpoints.export(folder / "checkpoint", folder / "t5", ["int8"])
    return folder / "t5"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=100_000)
    parser.add_argument("--warm-up", type=int, default=2000, help="calls")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        flags = [tiny_bundle(Path(folder)), "--device", "cpu", "--metrics-port", 0]
        with serve(*flags, command=loading.command_apart()) as server:

            def state():
                time.sleep(3)
                gauges = (metric(server, name) for name in GAUGES)
                return [loading.megabytes(server.process.pid), *gauges]

            loading.wait(soak(server.address, args.warm_up, seed=STAGES))
            states, endings = {0: state()}, Counter()
            for stage in range(STAGES):
                endings += loading.wait(soak(server.address, args.calls // STAGES, seed=stage))
                states[endings.total()] = state()
                setting.note(f"{endings.total():,} calls: {states[endings.total()]}")
            log = server.log.read_text()
    setting.print_machine("grpcio")
    setting.print_table(["ending", "calls"], endings.most_common())
    setting.print_table(
        ["calls after the warm-up", "MB resident", *GAUGES],
        [[f"{calls:,}", f"{size:.1f}", *gauges] for calls, (size, *gauges) in states.items()],
    )
    size, *gauges = states[endings.total()]
    if any(gauges) or size > 1.1 * states[0][0] or "Traceback" in log:
        sys.exit(f"The server is not as it was. Its log:\n{log}")


if __name__ == "__main__":
    main()
