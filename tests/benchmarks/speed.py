"""Output tokens a second on one core: Wordferry through gRPC, CTranslate2 and transformers."""

import os
import statistics
import time
from collections import defaultdict

from benchmarks import setting
from benchmarks.systems import CTranslate2, Transformers, Wordferry
from support.processes import serve
from wordferry_client import Client

BASELINE_BATCH = {1: 32, 4: 8}


def timed(system, pairs, beam, batch=None):
    started = time.perf_counter()
    texts, tokens = system.translate([english for english, _ in pairs], beam, batch)
    return texts, tokens, time.perf_counter() - started


def best_batch_size(system, pairs, beam):
    """Tries CTranslate2 on the very sentences to be timed, until a size beats both neighbours."""
    speeds = {}
    best = 64 if beam == 1 else 32
    while untried := [
        size
        for size in (best // 2, best, best * 2)
        if 0 < size < 2 * len(pairs) and size not in speeds
    ]:
        for size in untried:
            _, tokens, seconds = timed(system, pairs, beam, size)
            speeds[size] = tokens / seconds
            setting.note(
                f"CTranslate2, beam {beam}, batches of {size}: {speeds[size]:.0f} tokens/s"
            )
        best = max(speeds, key=speeds.get)
    return best


def measure(systems, calls, beam):
    """Every system makes each call in turn, so that all see the same noise from the machine."""
    texts, tokens, seconds = defaultdict(list), defaultdict(int), defaultdict(float)
    for call in calls:
        for name, (system, batch) in systems.items():
            output, count, spent = timed(system, call, beam, batch)
            texts[name] += output
            tokens[name] += count
            seconds[name] += spent
    return texts, {name: tokens[name] / seconds[name] for name in systems}


def run_cell(label, systems, calls, beam, repeats):
    speeds, texts = defaultdict(list), {}
    for repeat in range(repeats):
        # The baseline is slow, and runs once. The others take turns to go first.
        names = [name for name in systems if repeat == 0 or name != "transformers"]
        names = names[::-1] if repeat % 2 else names
        outputs, measured = measure({name: systems[name] for name in names}, calls, beam)
        texts |= outputs
        for name, speed in measured.items():
            speeds[name].append(speed)
        setting.note(f"{label}: " + ", ".join(f"{n} {s:.0f}" for n, s in measured.items()))
    pairs = [pair for call in calls for pair in call]
    ratios = [a / b for a, b in zip(speeds["Wordferry"], speeds["CTranslate2"], strict=True)]
    cells = [
        f"{statistics.median(speeds[name]):,.0f} ({setting.bleu(texts[name], pairs):.1f})"
        for name in systems
    ]
    return [label, *cells, f"{statistics.median(ratios):.2f} ({min(ratios):.2f}–{max(ratios):.2f})"]


def main():
    parser = setting.parser(__doc__)
    parser.add_argument("--single", type=int, default=40, help="sentences, one at a time")
    parser.add_argument("--bulk", type=int, default=400, help="sentences, in one call")
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    pairs = setting.ntrex(args.data)
    single, bulk = setting.spread(pairs, args.single), setting.spread(pairs, args.bulk)
    bundle = setting.export(args.work, "int8")

    # The server inherits this, so our client and server share the one core that each peer gets.
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    peer, baseline = CTranslate2(args.work), Transformers()
    rows = []
    with serve(bundle, "--device", "cpu") as server, Client(server.address) as client:
        ours = Wordferry(client)
        for system in (ours, peer, baseline):
            timed(system, single[:4], 4)
        for beam, search in ((1, "greedy"), (4, "beam 4")):
            size = best_batch_size(peer, bulk, beam)
            systems = {
                "Wordferry": (ours, None),
                "CTranslate2": (peer, size),
                "transformers": (baseline, BASELINE_BATCH[beam]),
            }
            for label, calls in (
                (f"one at a time, {search}", [[pair] for pair in single]),
                (f"bulk, {search} (CTranslate2 in batches of {size})", [bulk]),
            ):
                rows.append(run_cell(label, systems, calls, beam, args.repeats))
    setting.print_machine("onnxruntime", "ctranslate2", "transformers", "torch")
    setting.print_table(["tokens a second (BLEU)", *systems, "× CTranslate2 (range)"], rows)


if __name__ == "__main__":
    main()
