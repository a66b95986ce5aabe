"""What `wordferry load` shows: progress, a row or a JSON object for each run, and a plot."""

import json
import logging
import sys
import time
from dataclasses import asdict
from pathlib import Path

from tqdm import tqdm

from wordferry_client._load.run import Run
from wordferry_client._load.summary import Seconds, Summary, Target, percentiles

logger = logging.getLogger(__name__)

_HEADER = (
    *("LOAD", "CALLS", "FAILED", "CALLS/S", "SENTENCES/S", "TOKENS/S"),
    *("P50 MS", "P95 MS", "P99 MS"),
)
_LABEL_WIDTH = 20
_BAR_SECONDS, _LOG_SECONDS = 0.5, 5.0


def level(rate: float | None, callers: int | None) -> str:
    return f"{rate:g}/s" if rate else f"{callers} at once"


class Progress:
    """A bar on a terminal, and a line now and then in a log."""

    def __init__(self, name: str, run: Run) -> None:
        self._name = name
        form = "{desc} {bar:10} {n:.0f}/{total:.0f} s{postfix}"
        self._bar = tqdm(total=run.duration, bar_format=form, disable=None, leave=False)
        self._every = _BAR_SECONDS if sys.stderr.isatty() else _LOG_SECONDS
        self._shown, self._counted = time.monotonic(), 0

    def show(self, run: Run) -> None:
        if (now := time.monotonic()) - self._shown < self._every:
            return
        latest = run.samples[self._counted :]
        good = [sample.ended - sample.scheduled for sample in latest if not sample.error]
        p95 = f"p95 {1000 * seconds.p95:,.0f} ms, " if (seconds := percentiles(good)) else ""
        state = (
            f"{len(good) / (now - self._shown):,.1f} calls/s, {p95}"
            f"{len(latest) - len(good):,} failed, {run.in_flight:,} in flight"
        )
        self._shown, self._counted = now, len(run.samples)
        stage = "warming up" if now < run.start else "measuring" if now < run.end else "finishing"
        if sys.stderr.isatty():
            self._bar.n = min(max(now - run.start, 0), run.duration)
            self._bar.set_description_str(f"{self._name}, {stage}", refresh=False)
            self._bar.set_postfix_str(state)
        else:
            logger.info("%s, %s: %s", self._name, stage, state)

    def close(self) -> None:
        self._bar.close()


class Report:
    def __init__(self, target: Target | None, as_json: bool, plot: Path | None) -> None:
        self._target = target
        self._as_json = as_json
        self._plot = plot
        self._summaries: list[Summary] = []

    def misses(self, summary: Summary) -> list[str]:
        return self._target.misses(summary) if self._target else []

    def add(self, summary: Summary) -> None:
        misses = self.misses(summary)
        if self._as_json:
            print(json.dumps(asdict(summary) | {"missed": misses}, ensure_ascii=False), flush=True)
        else:
            for row in [_HEADER] * (not self._summaries) + _rows(summary):
                print(_line(row), flush=True)
        self._summaries.append(summary)
        name, generator = level(summary.rate, summary.concurrency), summary.generator
        for status, failures in summary.errors.items():
            logger.warning("%s: %s, for example: %s", name, status, failures.example)
        if misses:
            logger.warning("%s misses the target: %s.", name, "; ".join(misses))
        if generator.bottleneck:
            logger.warning(
                "%s: the load generator is the bottleneck, so the server may do better than this. "
                "It used %.0f%% of a core and woke up to %.0f ms late. Give it a free core, or "
                "share the load between several.",
                *(name, 100 * generator.cpu, 1000 * generator.lag_p99),
            )

    def found(self, rate: float | None) -> None:
        above = [summary for summary in self._summaries if (summary.rate or 0) > (rate or 0)]
        limited = bool(above) and min(above, key=lambda s: s.rate or 0).generator.bottleneck
        if self._as_json:
            print(json.dumps({"highest_rate": rate, "limited_by_generator": limited}))
        elif rate:
            doubt = " The generator set this limit, not the server." * limited
            print(f"The highest rate that meets the target is {rate:g} calls a second.{doubt}")
        else:
            print("No rate meets the target.")

    def close(self) -> None:
        """Draws the runs that have ended, also after an interruption."""
        if self._plot and self._summaries:
            from wordferry.report.plots.load import plot_latency

            runs = sorted(self._summaries, key=lambda run: run.rate or run.concurrency or 0)
            curves = {
                name: [(r.calls_per_second, getattr(r.latency, name)) for r in runs if r.latency]
                for name in ("p50", "p95", "p99")
            }
            target = self._target.p95 if self._target else None
            plot_latency(self._plot, "Latency against throughput", curves, target)


def _rows(summary: Summary) -> list[tuple[str, ...]]:
    rates = (summary.calls_per_second, summary.sentences_per_second, summary.tokens_per_second)
    counts = (f"{summary.calls:,}", f"{summary.failed:,}", *(f"{rate:,.1f}" for rate in rates))
    rows = [(level(summary.rate, summary.concurrency), *counts, *_milliseconds(summary.latency))]
    parts = dict(summary.latency_by_kind) if len(summary.latency_by_kind) > 1 else {}
    if summary.first_piece:
        parts["first piece"] = summary.first_piece
    for name, seconds in parts.items():
        rows.append((f"  {name}", f"{seconds.count:,}", *[""] * 4, *_milliseconds(seconds)))
    for status, failures in summary.errors.items():
        seconds = failures.latency
        rows.append((f"  {status}", "", f"{seconds.count:,}", *[""] * 3, *_milliseconds(seconds)))
    return rows


def _milliseconds(seconds: Seconds | None) -> list[str]:
    values = (seconds.p50, seconds.p95, seconds.p99) if seconds else ()
    return [f"{1000 * value:,.1f}" for value in values] or ["-"] * 3


def _line(row: tuple[str, ...]) -> str:
    cells = (cell.rjust(max(len(name), 8)) for cell, name in zip(row[1:], _HEADER[1:], strict=True))
    return " ".join((row[0].ljust(_LABEL_WIDTH), *cells))
