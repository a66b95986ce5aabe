"""Shows a training's progress: a bar or log lines, and the learning curve."""

import logging
import sys
import time
from pathlib import Path
from typing import Never

import torch
from tqdm import tqdm

from wordferry.report.plots.training import plot_learning_curve
from wordferry_export.train.cluster import Cluster
from wordferry_export.train.progress import Progress
from wordferry_export.train.store import CURVE

logger = logging.getLogger(__name__)

_STEPS_IN_A_POINT = 10
_QUIET_SECONDS = 60.0  # between the lines of a log, and between drawings of the curve
_BUDGET_BAR = "{percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"


class Report:
    def __init__(
        self,
        progress: Progress,
        folder: Path,
        cluster: Cluster,
        half: torch.dtype | None,
        epoch_steps: int,
    ) -> None:
        self._progress, self._folder, self._leads = progress, folder, cluster.leads
        self._loss, self._tokens = 0.0, 0
        self._counted = self._logged = self._drawn = time.monotonic()
        self._bar: tqdm[Never] | None = None
        threads = f" with {torch.get_num_threads()} thread(s)" * (cluster.device.type == "cpu")
        logger.info(
            "Training in %s on %s%s%s; an epoch has %s steps.",
            str(half or torch.float32).removeprefix("torch."),
            cluster.device.type,
            threads,
            f" in each of {cluster.size} processes" * (cluster.size > 1),
            f"{epoch_steps:,}",
        )

    def step(self, loss: float, tokens: int, spent: float | None) -> None:
        progress, now = self._progress, time.monotonic()
        self._loss, self._tokens = self._loss + loss, self._tokens + tokens
        status = (
            f"step {progress.step:,}, epoch {progress.epoch + 1}, "
            f"loss {self._loss / self._tokens:.2f}, "
            f"{self._tokens / (now - self._counted):,.0f} tokens/s"
        )
        if progress.step % _STEPS_IN_A_POINT == 0:
            progress.losses.append((progress.step, round(self._loss / self._tokens, 4)))
            self._loss, self._tokens, self._counted = 0.0, 0, now
        if self._leads and sys.stderr.isatty():
            self._show(status, spent)
        elif now - self._logged >= _QUIET_SECONDS:
            self._logged = now
            logger.info("At %s%s.", status, "" if spent is None else f"; {spent:.0%} done")

    def validation(self) -> None:
        last = self._progress.validations[-1]
        best = ", the best so far" * (self._progress.kept[0] == last.step)
        message = "Step %s, after %.1f minutes: validation loss %.3f and BLEU %.1f%s."
        logger.info(message, f"{last.step:,}", last.seconds / 60, last.loss, last.bleu, best)
        if self._leads and time.monotonic() - self._drawn >= _QUIET_SECONDS:
            draw_curve(self._progress, self._folder)
            self._drawn = time.monotonic()

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()

    def _show(self, status: str, spent: float | None) -> None:
        if self._bar is None:
            layout = "{elapsed}{postfix}" if spent is None else _BUDGET_BAR
            self._bar = tqdm(total=1, initial=min(1, spent or 0), bar_format=layout, leave=False)
        self._bar.n = min(1, spent or 0)
        self._bar.set_postfix_str(status)


def draw_curve(progress: Progress, folder: Path) -> None:
    settings = progress.settings
    title = f"{settings.family}, {settings.source_language}→{settings.target_language}"
    points = [(v.step, v.loss, v.bleu) for v in progress.validations]
    plot_learning_curve(folder / CURVE, title, progress.losses, points)
