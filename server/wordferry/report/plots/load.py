"""Draws latency against throughput."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from wordferry.report.plots.output import figure, label


def plot_latency(
    path: Path,
    title: str,
    curves: Mapping[str, Sequence[tuple[float, float]]],
    target: float | None,
) -> None:
    """Each curve has (calls a second, seconds) points, in order of load."""
    with figure(path, title, (7, 4.2), curves) as drawn:
        axes = drawn.subplots()
        for name, points in curves.items():
            rates, seconds = [rate for rate, _ in points], [second for _, second in points]
            axes.plot(rates, seconds, marker="o", label=label(name, 60))
        if target:
            axes.axhline(target, color="grey", linestyle="--", label="p95 target")
        axes.set(title=title, xlabel="Successful calls a second", ylabel="Seconds", yscale="log")
        axes.set_xlim(left=0)
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axes.yaxis.set_minor_formatter(NullFormatter())
        axes.grid(alpha=0.3)
        axes.legend()
