"""Draws a learning curve."""

from collections.abc import Sequence
from pathlib import Path

from wordferry.report.plots.output import figure


def plot_learning_curve(
    path: Path,
    title: str,
    losses: Sequence[tuple[int, float]],
    validations: Sequence[tuple[int, float, float]],
) -> None:
    """`losses` has (step, loss) points, and `validations` (step, loss, BLEU)."""
    steps, held_out, bleu = zip(*validations, strict=True)
    with figure(path, title, (10, 3.8), ()) as drawn:
        drawn.suptitle(title)
        left, right = drawn.subplots(1, 2)
        left.plot([step for step, _ in losses], [loss for _, loss in losses], label="training")
        left.plot(steps, held_out, marker="o", markersize=3, label="validation")
        left.set(xlabel="Step", ylabel="Loss (nats a token)")
        left.legend()
        right.plot(steps, bleu, marker="o", markersize=3, color="C1")
        right.set(xlabel="Step", ylabel="Validation BLEU (greedy)")
        for axes in (left, right):
            axes.grid(alpha=0.3)
