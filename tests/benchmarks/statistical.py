"""The statistical aligner beside eflomal: error rate, time and memory on the same text."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks import gold, setting
from support.processes import COMMAND
from wordferry.align.symmetrize import Symmetrization, symmetrize
from wordferry.models.links.posteriors import Posteriors
from wordferry.text.tables.corpus import read_pairs, read_parallel


def timed(command, output=os.devnull, env=None):
    """Seconds, and the peak resident MB as GNU time gives it, which leaves out this process."""
    with Path(output).open("w") as file, tempfile.NamedTemporaryFile("r") as peak:
        start = time.perf_counter()
        measured = ["time", "--format=%M", f"--output={peak.name}", *command]
        subprocess.run(measured, stdout=file, check=True, env=os.environ | (env or {}))
        return time.perf_counter() - start, int(peak.read()) * 1024 / 1e6


def write_corpus(work, pairs):
    sides = [work / "corpus.en", work / "corpus.fr"]
    sides[0].write_text("".join(pair.source.lower() + "\n" for pair in pairs), "utf-8")
    sides[1].write_text("".join(pair.target.lower() + "\n" for pair in pairs), "utf-8")
    return sides


def last_links(path, test):
    return gold.parse_links(path.read_text().splitlines()[-len(test.pairs) :])


def ours(work, sides, test, env=None):
    command = [*COMMAND, "align", "--method", "statistical", "--source", sides[0]]
    seconds, peak = timed([*command, "--target", sides[1]], work / "ours.links", env)
    return seconds, peak, 100 * test.score(last_links(work / "ours.links", test)).error_rate


def eflomal(work, sides, test):
    """With its defaults. Symmetrising is left out of its time."""
    files = [work / "eflomal.forward", work / "eflomal.reverse"]
    command = [Path(sys.executable).with_name("eflomal-align"), "-s", sides[0], "-t", sides[1]]
    seconds, peak = timed([*command, "-f", files[0], "-r", files[1], "--overwrite"])
    both = []
    for (source, target), *directions in zip(
        test.pairs, *(last_links(file, test) for file in files), strict=True
    ):
        grids = np.zeros((2, len(source), len(target)))
        for grid, links in zip(grids, directions, strict=True):
            for link in links:
                grid[link] = 1
        both.append(Posteriors(*grids))
    rates = {}
    for how in set(Symmetrization) - {Symmetrization.AVERAGE}:
        links = [{*map(tuple, np.argwhere(symmetrize(p, how, None)).tolist())} for p in both]
        rates[how.name.lower()] = 100 * test.score(links).error_rate
    best = min(rates, key=rates.get)
    return seconds, peak, rates[best], best


def summary(values, digits):
    low, middle, high = min(values), statistics.median(values), max(values)
    return f"{middle:.{digits}f} ({low:.{digits}f}–{high:.{digits}f})"


def main():
    parser = setting.parser(__doc__, (*gold.FRENCH, *gold.HANSARDS))
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    test = gold.french(args.data, args.work)
    hansards = list(read_parallel(*gold.paths(args.data, gold.HANSARDS), "latin-1"))
    sentences = list(read_pairs(gold.paths(args.data, gold.FRENCH)[0], None))
    setting.print_machine("numba", "eflomal")

    sides = write_corpus(args.work, hansards + sentences)
    with tempfile.TemporaryDirectory() as empty:
        cold = ours(args.work, sides, test, {"NUMBA_CACHE_DIR": empty})
    ours(args.work, write_corpus(args.work, sentences), test)  # fills the cache of compiled loops
    sides = write_corpus(args.work, hansards + sentences)
    rounds = [
        (ours(args.work, sides, test), eflomal(args.work, sides, test)) for _ in range(args.rounds)
    ]
    mine, theirs = zip(*rounds, strict=True)
    baseline = f"eflomal, {' or '.join(sorted({run[3] for run in theirs}))}"
    rows = []
    for name, runs in (("Wordferry", mine), ("Wordferry, first run", [cold]), (baseline, theirs)):
        seconds, peaks, rates, *_ = zip(*runs, strict=True)
        ratios = [own / other[0] for own, other in zip(seconds, theirs, strict=False)]
        figures = (summary(rates, 1), summary(seconds, 0), summary(ratios, 2))
        rows.append((name, *figures, f"{max(peaks):.0f}"))
    setting.print_table(("", "AER", "Seconds", "× eflomal's time", "Peak MB"), rows)

    rows = []
    for tenths in (1, 2, 5, 10):
        pairs = hansards[: len(hansards) * tenths // 10] + sentences
        seconds, peak, rate = ours(args.work, write_corpus(args.work, pairs), test)
        each = f"{seconds / len(pairs) * 1e6:.0f}"
        rows.append((f"{len(pairs):,}", f"{rate:.1f}", f"{seconds:.1f}", each, f"{peak:.0f}"))
    setting.print_table(("Pairs", "AER", "Seconds", "µs a pair", "Peak MB"), rows)


if __name__ == "__main__":
    main()
