"""Times our server, through gRPC, against CTranslate2 at its best settings for the same calls."""

import os
import statistics
import time
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, replace

from benchmarks import loading, setting
from benchmarks.baseline import KERNELS, Settings, start_baseline
from support.processes import serve
from wordferry_client import Client

HEADER = [
    "tokens a second (BLEU)",
    "Wordferry",
    "CTranslate2",
    "ratio (range)",
    "with verify=False",
    "peak MB: ours, theirs, ratio",
    "CTranslate2's best",
]
_KERNEL_TRIAL = 32  # sentences
_HOPELESS = 4  # times slower than the best kernels, as MKL's are on AMD


@dataclass(frozen=True)
class Cell:
    name: str
    calls: list  # each a list of pairs
    beam: int
    cores: int = 1
    verifies: bool = True

    @property
    def pairs(self):
        return [pair for call in self.calls for pair in call]


class Ours:
    def __init__(self, server, client, subject):
        self.pid = server.process.pid
        self._client = client
        fixed = {"min_length": subject.length - 1, "max_length": subject.length, "raw": True}
        self._options = {"to": subject.to} | (fixed if subject.length else {})

    def given(self, **options):
        other = copy(self)
        other._options = self._options | options
        return other

    def translate(self, sentences, beam):
        started = time.perf_counter()
        if len(sentences) == 1:
            results = [self._client.translate(sentences[0], beam=beam, **self._options)]
        else:
            results = self._client.translate_batch(sentences, beam=beam, **self._options)
        texts, tokens = [r.text for r in results], sum(r.target_token_count for r in results)
        return texts, tokens, time.perf_counter() - started


@contextmanager
def start_ours(subject, device, *flags):
    env = setting.EVERY_CORE if device == "cuda" else None
    with serve(subject.bundle, "--device", device, *flags, env=env) as server:  # noqa: SIM117
        with Client(server.address) as client:
            yield Ours(server, client, subject)


def kinds(pairs, few, many):
    """The calls for each kind of row."""
    single = [[pair] for pair in setting.spread(pairs, few)]
    return [("one at a time", single), ("bulk", [setting.spread(pairs, many)])]


def run(systems, calls, beam):
    """Each one's texts and speed. They take turns at every call, and so see the same noise."""
    texts, tokens, seconds = ([kind() for _ in systems] for kind in (list, int, float))
    for call in calls:
        for index, system in enumerate(systems):
            output, count, spent = system.translate([english for english, _ in call], beam)
            texts[index] += output
            tokens[index] += count
            seconds[index] += spent
    return texts, [count / spent for count, spent in zip(tokens, seconds, strict=True)]


def engines(subject, device):
    """The baseline's kernels or number types that are worth tuning on this machine."""
    if device == "cuda":
        return [Settings(device, compute_type=kind) for kind in ("float16", "int8_float16")]
    speeds, calls = {}, [setting.spread(subject.pairs, 2)]
    for settings in (Settings(kernels=kernels) for kernels in KERNELS):
        with start_baseline(subject, settings) as baseline:
            speeds[settings] = max(run([baseline], calls, 1)[1][0] for _ in range(2))
        setting.note(f"CTranslate2, {settings}: {speeds[settings]:.0f}")
    kept = [each for each, speed in speeds.items() if speed * _HOPELESS > max(speeds.values())]
    if "avx512f" in setting.processor()[1]:
        kept += [replace(each, avx512=True) for each in kept]
    return kept


def tune(subject, cell, choices):
    """Varies one setting at a time, on the very sentences to be timed."""
    speeds, device = {}, choices[0].device

    def fastest(candidates, calls):
        for settings in candidates:
            if (key := (settings, calls is cell.calls)) not in speeds:
                with start_baseline(subject, settings) as baseline:
                    run([baseline], [cell.pairs[:2]], cell.beam)
                    [speeds[key]] = run([baseline], calls, cell.beam)[1]
                setting.note(f"CTranslate2, {cell.name}, {settings}: {speeds[key]:.0f}")
        return max(candidates, key=lambda settings: speeds[settings, calls is cell.calls])

    lone = len(cell.calls) > 1
    few = cell.calls[::3] if lone else [setting.spread(cell.pairs, _KERNEL_TRIAL)]
    best = fastest(choices, few)
    if lone:
        return best
    best, before = replace(best, batch=32 if cell.beam == 1 else 16), None
    if cell.cores > 1 or device == "cuda":
        shapes = [(2, 1), (1, 2 if device == "cpu" else 1)]
        best = fastest([replace(best, threads=shape) for shape in shapes], cell.calls)
    while best != before:  # until a size beats both of its neighbours
        sizes = (best.batch, best.batch // 2, best.batch * 2)
        near = [replace(best, batch=size) for size in sizes if 0 < size < 2 * len(cell.pairs)]
        best, before = fastest(near, cell.calls), best
    others = [replace(other, threads=best.threads, batch=best.batch) for other in choices]
    return fastest([best, replace(best, by_tokens=True), *others], cell.calls)


def take_turns(ours, peer, cell, repeats):
    """Their texts, their speeds in each round, and the cells for ratios and memory.

    No peer verifies its translations, so ours also takes a turn without that.
    """
    with loading.peak_memory(ours.pid, peer.pid) as memory:  # also the warm-up
        texts, _ = run([ours, peer], cell.calls, cell.beam)
    rounds, systems = [], [ours, peer, *[ours.given(verify=False)] * cell.verifies]
    for repeat in range(repeats):
        order = -1 if repeat % 2 else 1
        rounds.append(run(systems[::order], cell.calls, cell.beam)[1][::order])
        setting.note(f"{cell.name}: {[*map(round, rounds[-1])]}")
    own, theirs, *unverified = zip(*rounds, strict=True)
    ratios = [
        setting.ratios(own, theirs),
        *([setting.ratios(u, theirs) for u in unverified] or "–"),
    ]
    sizes = f"{memory[0]:,.0f}, {memory[1]:,.0f}, {memory[0] / memory[1]:.2f}"
    return texts, (own, theirs), [*ratios, sizes]


def compare(subject, cell, choices, repeats):
    """A row under HEADER. Every process, our client too, has just the cell's cores."""
    device = choices[0].device
    if device == "cpu":
        os.sched_setaffinity(0, loading.cores(cell.cores))
    settings = tune(subject, cell, choices)
    with start_ours(subject, device) as ours, start_baseline(subject, settings) as baseline:
        texts, rounds, figures = take_turns(ours, baseline, cell, repeats)
    os.sched_setaffinity(0, loading.CORES)
    speeds = [
        f"{statistics.median(speed):,.0f}"
        + ("" if subject.length else f" ({setting.bleu(text, cell.pairs):.1f})")
        for speed, text in zip(rounds, texts, strict=True)
    ]
    row = [cell.name, *speeds, *figures, settings]
    setting.note(" | ".join(map(str, row)))
    return row
