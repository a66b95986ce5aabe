"""The HTTP front beside gRPC, under `wordferry load`, with a model so fast that the front shows."""

import json
import os
import statistics

from benchmarks import setting
from support.firefox import fetch_students
from support.processes import COMMAND, output, serve

CALLERS = (1, 8, 32)


def main():
    parser = setting.parser(__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--duration", default="3")
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    fetch_students(args.work)
    bundle, lines = setting.export(args.work, "int8", str(args.work / "enpt")), args.work / "lines"
    lines.write_text("".join(f"{source}\n" for source, _ in setting.ntrex(args.data)))
    load = [*COMMAND, "load", "-i", lines, "--to", "pt", "--json", "--duration", args.duration]
    load += ["--warmup", "0.5", "--concurrency", ",".join(map(str, CALLERS))]
    first, *_, last = sorted(os.sched_getaffinity(0))
    setting.print_machine("aiohttp", "grpcio")
    os.sched_setaffinity(0, {first})
    with serve(bundle, "--device", "cpu", "--http-port", 0) as server:
        os.sched_setaffinity(0, {last})
        runs = {server.address: [], server.url: []}
        for _ in range(args.rounds):
            for front, found in runs.items():
                found.append([*map(json.loads, output(*load, "--server", front).splitlines())])
    rows = []
    for index, callers in enumerate(CALLERS):
        fronts = [[each[index] for each in found] for found in runs.values()]
        rates = [[run["calls_per_second"] for run in front] for front in fronts]
        slow = [[1000 * run["latency"]["p95"] for run in front] for front in fronts]
        medians = (f"{statistics.median(each):.0f}" for each in (*rates, *slow))
        rows.append([callers, *medians, setting.ratios(rates[1], rates[0])])
    header = ["Callers", "gRPC, calls a second", "HTTP", "gRPC, p95 ms", "HTTP", "Ratio of rates"]
    setting.print_table(header, rows)


if __name__ == "__main__":
    main()
