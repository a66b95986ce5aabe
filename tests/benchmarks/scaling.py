"""What a second core gives one client connection, as a worker or as a thread."""

import os
import statistics
from collections import defaultdict

from benchmarks import loading, setting
from support.processes import serve
from wordferry_client._load.summary import summarize
from wordferry_client._load.workload import Workload

SHAPES = [(1, 1), (1, 2), (2, 1)]  # workers, and threads for each


def main():
    parser = setting.parser(__doc__)
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    workload = Workload(setting.ntrex(args.data), "de", options={"beam": 1})
    bundle, speeds, memory = setting.export(args.work, "int8"), defaultdict(list), {}
    os.sched_setaffinity(0, loading.CORES[:2])
    for workers, threads in SHAPES * args.repeats:
        with serve(bundle, "--device", "cpu", "--workers", workers, "--threads", threads) as server:
            idle = loading.proportional_megabytes(server.process.pid)
            run = loading.wait(loading.with_callers(server.address, workload, 128, args.seconds))
            busy = loading.proportional_megabytes(server.process.pid)
        memory[workers, threads] = f"{idle:.0f}, {busy:.0f}"
        speeds[workers, threads].append(summarize(run, None, 128).tokens_per_second)
    rows = []
    for shape in SHAPES:
        speed, ratio = statistics.median(speeds[shape]), setting.ratios(speeds[shape], speeds[1, 1])
        rows.append([*shape, f"{speed:,.0f}", ratio, memory[shape]])
    setting.print_machine()
    setting.print_table(
        ["workers", "threads", "tokens a second", "× one (range)", "MB: idle, busy"], rows
    )


if __name__ == "__main__":
    main()
