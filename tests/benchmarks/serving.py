"""The highest Poisson rate at the same p95: our engine, and CTranslate2 with a batcher."""

import math
import statistics
import time
from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks import contest, loading, setting, subjects
from benchmarks.batcher import Settings, serve_baseline
from support.processes import COMMAND, serve
from wordferry.report.plots.load import plot_latency
from wordferry_client import Client
from wordferry_client._load.summary import summarize
from wordferry_client._load.workload import Workload

OURS, BASELINE = "Wordferry", "the peer"
P95 = {1: 1.0, 4: 2.0}  # seconds, by beam; with beam 4, even an idle baseline takes 1 s
STEP = 1.25  # between the rates that are tried
FEW = 7  # calls a second; a lower rate runs for longer, or its p95 would rest on two or three
CHOICES = {
    "size": (2, 4, 8, 16, 32),
    "split": (0, 2, 4),
    "delay": (0, 0.02),
}
HEADER = ["calls a second", "p95", OURS, BASELINE, "ratio (range)", "its best"]


def probe(address, workload, rate, seconds):
    """The p95 at a rate. A failed call counts as too slow."""
    seconds *= max(1, FEW / rate)
    run = loading.wait(loading.at_rate(address, workload, rate, seconds, warm_up=seconds / 10))
    summary = summarize(run, rate, None)
    assert not summary.generator.bottleneck, summary.generator
    return max(summary.latency.p95, 10 * max(P95.values()) if summary.failed else 0)


def crossing(rate, target):
    """Yields rates and is sent their p95, until two neighbours lie on both sides of the target.

    Returns the rate between them at which p95 is on target, interpolated in logarithms.
    """
    p95 = yield rate
    step = STEP if p95 <= target else 1 / STEP
    while ((later := (yield rate * step)) <= target) == (p95 <= target):
        rate, p95 = rate * step, later
        assert rate > 0.1, "no rate meets the target"
    return rate * step ** (math.log(target / p95) / math.log(later / p95))


def search(addresses, starts, workload, target, seconds, curves):
    """The systems take turns, so that all see the same noise from the machine."""
    searches = {name: crossing(starts[name], target) for name in addresses}
    rates = {name: next(steps) for name, steps in searches.items()}
    while searches:
        for name, steps in list(searches.items()):
            p95 = probe(addresses[name], workload, rates[name], seconds)
            setting.note(f"{name} at {rates[name]:.3g} a second: p95 {p95:.3f} s")
            curves[name].append((rates[name], p95))
            try:
                rates[name] = steps.send(p95)
            except StopIteration as found:
                rates[name] = found.value
                del searches[name]
    return rates


def lone_rate(address, workload):
    """Calls a second, one after another. A search starts here."""
    with Client(address) as client:
        began, pairs = time.perf_counter(), setting.spread(workload.pairs, 15)
        for text, _ in pairs:
            client.translate(text, to=workload.to, **workload.options)
    return len(pairs) / (time.perf_counter() - began)


def tune(start_baseline, firsts, choices, workload, target, seconds):
    """Varies one setting at a time, on the timed sentences, just past the baseline's limit."""
    alone, p95 = {}, {}
    for settings in firsts:
        with start_baseline(settings) as server:
            alone[settings] = lone_rate(server.address, workload)
    best = max(alone, key=alone.get)
    with start_baseline(best) as server:
        only = {BASELINE: server.address}, {BASELINE: alone[best]}
        rate = search(*only, workload, target, seconds, defaultdict(list))[BASELINE]
    for field, values in choices.items():
        for settings in (replace(best, **{field: value}) for value in values):
            if settings not in p95:
                with start_baseline(settings) as server:
                    p95[settings] = probe(server.address, workload, STEP * rate, seconds)
                setting.note(f"{settings} at {STEP * rate:.3g} a second: p95 {p95[settings]:.3f} s")
        best = min(p95, key=p95.get)
    return best, rate


def compare(args, ours, start_baseline, firsts, choices, workload, target):
    """A row under HEADER without its name, and every point that was measured."""
    settings, rate = tune(start_baseline, firsts, choices, workload, target, args.seconds * 2 / 3)
    rounds, curves = [], defaultdict(list)
    with ours as own, start_baseline(settings) as theirs:
        addresses = {OURS: own.address, BASELINE: theirs.address}
        rates = {OURS: STEP * lone_rate(own.address, workload), BASELINE: rate}
        for seed in range(args.repeats):
            seeded = replace(workload, seed=seed)
            rates = search(addresses, rates, seeded, target, args.seconds, curves)
            rounds.append((rates[OURS], rates[BASELINE]))
    sides = list(zip(*rounds, strict=True))
    medians = (f"{statistics.median(side):.3g}" for side in sides)
    row = [f"{target:g} s", *medians, setting.ratios(*sides), settings]
    setting.note(" | ".join(map(str, row)))
    return row, curves


def parser(description, seconds, **more):
    made = setting.parser(description, **more)
    made.add_argument("--seconds", type=float, default=seconds, help="for each rate, at least")
    made.add_argument("--repeats", type=int, default=3)
    return made


def main():
    own = parser(__doc__, 15, devices=True)
    own.add_argument("--beams", type=int, nargs="+", choices=P95, default=list(P95))
    own.add_argument("--plot", type=Path, default=Path("build/bench/latency.png"))
    args = own.parse_args()
    subject, rows, plotted = subjects.t5(args), [], {}
    engines = contest.engines(subject, args.device)
    prefix = loading.keep_apart() if args.device == "cpu" else []
    start_baseline = partial(serve_baseline, prefix, subject)
    for beam in args.beams:
        name, greedy = setting.SEARCHES[beam], beam == 1
        workload = Workload(subject.pairs, "de", options={"beam": beam, "raw": True})
        ours = serve(subject.bundle, "--device", args.device, command=[*prefix, *COMMAND])
        firsts = [Settings(engine, early=greedy) for engine in engines]
        choices = CHOICES | {"early": (greedy, False)}  # it has no callback for beams
        row, curves = compare(args, ours, start_baseline, firsts, choices, workload, P95[beam])
        rows.append([name, *row])
        plotted |= {f"{system}, {name}": sorted(points) for system, points in curves.items()}
    setting.print_machine("ctranslate2", device=args.device)
    setting.print_table(HEADER, rows)
    title = f"p95 latency beside CTranslate2: t5-small on {args.device}"
    plot_latency(args.plot, title, plotted, None)


if __name__ == "__main__":
    main()
