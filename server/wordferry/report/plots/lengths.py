"""Draws BLEU and chrF against the length of the source."""

from collections.abc import Sequence
from pathlib import Path

from wordferry.report.evaluation import Evaluation
from wordferry.report.plots.output import figure, label

_MARKERS = "os^DvP"  # so that the lines differ in grey too


def plot_by_length(path: Path, evaluations: Sequence[tuple[str, Evaluation]]) -> None:
    """Each is a model's name and its scores on the same sentences."""
    first = evaluations[0][1]
    ticks = [f"{group.span}\n({group.sentences:,})" for group in first.by_length]
    names = [label(name) for name, _ in evaluations]
    size = (max(10, 1.4 * len(ticks)), 3.8)
    with figure(path, "Scores by source length", size, names) as drawn:
        for axes, metric in zip(drawn.subplots(1, 2), ("BLEU", "chrF"), strict=True):
            for index, (_, scores) in enumerate(evaluations):
                points = [getattr(group, metric.lower()) for group in scores.by_length]
                axes.plot(points, marker=_MARKERS[index % len(_MARKERS)])
            axes.set_xticks(range(len(ticks)), ticks)
            axes.set(xlabel=f"Source {first.length_unit} (sentences)", ylabel=metric)
            axes.grid(alpha=0.3)
        # Given apart from the lines, a name that starts with "_" is shown too.
        drawn.legend(axes.lines, names, loc="upper center", ncols=4, frameon=False)
