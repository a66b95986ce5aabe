"""Five times the calls that a server can take, for a minute: alone, and two behind Envoy."""

import time
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, replace

import psutil

from benchmarks import loading, setting
from support.mesh import mesh
from support.processes import serve
from wordferry_client._load.summary import summarize
from wordferry_client._load.workload import Workload

FACTOR = 5


@dataclass(frozen=True)
class Case:
    flags: tuple[str, ...] = ()
    beam: int = 4
    deadline: float | None = None
    envoy: bool = False


CASES = {
    "default": Case(),
    "greedy": Case(beam=1),
    "deadline": Case(deadline=10),
    "max-wait": Case(("--max-wait", "1")),
    "envoy": Case(("--max-wait", "1"), envoy=True),
    "envoy-greedy": Case(("--max-wait", "1"), beam=1, envoy=True),
}


@contextmanager
def running(case, bundle, command):
    """The address, the servers' process ids, and a count of the replicas that Envoy ejected."""
    arguments = (bundle, "--device", "cpu", *case.flags)
    if case.envoy:
        with mesh(*arguments, command=command) as proxied:
            pids = [replica.process.pid for replica in proxied.replicas]
            yield (
                proxied.address,
                pids,
                lambda: proxied.stat("outlier_detection.ejections_enforced_total"),
            )
    else:
        with serve(*arguments, command=command) as server:
            yield server.address, [server.process.pid], lambda: ""


def model_seconds(pids):
    """The CPU time of each server's busiest thread, which is its model's."""
    threads = (psutil.Process(pid).threads() for pid in pids)
    return sum(max(thread.user_time + thread.system_time for thread in each) for each in threads)


class Watch:
    """Samples the servers during a run's measured time."""

    def __init__(self, pids):
        self._pids, self._samples = pids, {}

    def __call__(self, run):
        now = time.monotonic()
        if run.start <= now < run.end and (second := int(now - run.start)) not in self._samples:
            memory = sum(map(loading.megabytes, self._pids))
            self._samples[second] = (now, model_seconds(self._pids), memory)

    @property
    def model_share(self):
        first, *_, last = self._samples.values()
        return (last[1] - first[1]) / (last[0] - first[0])

    @property
    def megabytes_by_third(self):
        sizes = [size for *_, size in self._samples.values()]
        return [max(sizes[n * len(sizes) // 3 : (n + 1) * len(sizes) // 3]) for n in range(3)]


async def peak(servers, workload, seconds):
    """With callers enough to fill every batch."""
    address, pids, _ = servers
    callers, watch = (64 if workload.options["beam"] == 1 else 40) * len(pids), Watch(pids)
    run = await loading.with_callers(address, workload, callers, seconds, watch)
    return summarize(run, None, callers), watch.model_share


async def measure(case, reference, servers, pairs, seconds):
    """The peak is that of a `reference` with default settings, just before and just after."""
    address, pids, ejections = servers
    workload = Workload(pairs, "de", options={"beam": case.beam}, timeout=None)
    await loading.at_rate(address, workload, 5, 5)  # overload meets a server that is in use
    before, share = await peak(reference, workload, seconds / 2)
    rate, watch = FACTOR * before.calls_per_second, Watch(pids)
    flood = replace(workload, timeout=case.deadline)
    run = await loading.at_rate(address, flood, rate, seconds, watch, loading.FILL_SECONDS)
    after, _ = await peak(reference, workload, seconds / 2)
    summary = summarize(run, rate, None)
    setting.note(f"{before.tokens_per_second:.0f} and {after.tokens_per_second:.0f}; {summary}")
    assert before.failed == after.failed == summary.generator.unsent == 0
    most = (before.tokens_per_second + after.tokens_per_second) / 2
    failed = Counter({status: each.latency.count for status, each in summary.errors.items()})
    return [
        f"{rate:.0f}",
        f"{summary.tokens_per_second / most:.0%} ({summary.tokens_per_second:,.0f} of {most:,.0f})",
        f"{watch.model_share / share:.0%}",
        f"{summary.latency.p95:.1f} s",
        f"{failed.pop('UNAVAILABLE'):,}",
        f"{1000 * summary.errors['UNAVAILABLE'].latency.p99:.0f} ms",
        ", ".join(f"{count:,} {status}" for status, count in failed.items()) or 0,
        ", ".join(f"{size:.0f}" for size in watch.megabytes_by_third),
        ejections(),
    ]


def main():
    parser = setting.parser(__doc__)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    args = parser.parse_args()
    pairs, bundle = setting.ntrex(args.data), setting.export(args.work, "int8")
    command, rows = loading.command_apart(), []
    for name in args.cases:
        case = CASES[name]
        with (
            running(replace(case, flags=()), bundle, command) as reference,
            running(case, bundle, command) as servers,
        ):
            rows.append(
                [name, *loading.wait(measure(case, reference, servers, pairs, args.seconds))]
            )
    setting.print_machine("grpcio")
    header = ["calls a second", "tokens a second, of the peak", "model's CPU time, of the peak's"]
    header += ["p95", "refused", "their p99", "other failures", "MB in each third", "ejected"]
    setting.print_table(["", *header], rows)


if __name__ == "__main__":
    main()
