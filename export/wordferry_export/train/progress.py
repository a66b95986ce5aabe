"""How far a training has come. A checkpoint stores it as JSON."""

import math

from msgspec import Struct, field

from wordferry_export.train.settings import Settings

_LONGEST_WARMUP = 0.1  # of a budget


class Validation(Struct, frozen=True):
    step: int
    seconds: float
    loss: float  # in nats for each token, without smoothing
    bleu: float  # of greedy translations


class Progress(Struct):
    settings: Settings
    corpus: str  # the digest of the training and validation text
    step: int = 0
    epoch: int = 0  # those that are complete
    batch: int = 0  # the next one of this epoch
    seconds: float = 0.0
    losses: list[tuple[int, float]] = field(default_factory=list)  # (step, recent training loss)
    validations: list[Validation] = field(default_factory=list)
    kept: list[int] = field(default_factory=list)  # steps whose weights are on disk, best first

    def spent(self, epoch_batches: int) -> float | None:
        """The share of the budget that runs out first, or None if there is no budget."""
        settings = self.settings
        uses = (
            (self.seconds / 60, settings.minutes),
            (self.step, settings.steps),
            (self.epoch + self.batch / epoch_batches, settings.epochs),
        )
        return max((used / limit for used, limit in uses if limit is not None), default=None)

    def learning_rate(self, epoch_batches: int) -> float:
        """After the warm-up it falls to zero at the budget's end, or else with 1/√step."""
        warm = (self.step + 1) / max(1, self.settings.warmup)
        spent = self.spent(epoch_batches)
        if spent is None:
            return self.settings.learning_rate * min(warm, 1 / math.sqrt(warm))
        rising = min(1, max(warm, spent / _LONGEST_WARMUP))
        return self.settings.learning_rate * rising * max(0, 1 - spent)

    @property
    def stalled(self) -> bool:
        """Whether `patience` validations in a row have bettered neither BLEU nor the loss."""
        earlier, recent = (
            self.validations[: -self.settings.patience],
            self.validations[-self.settings.patience :],
        )
        return (
            bool(earlier)
            and max(v.bleu for v in recent) <= max(v.bleu for v in earlier)
            and min(v.loss for v in recent) >= min(v.loss for v in earlier)
        )

    def add(self, validation: Validation) -> None:
        self.validations.append(validation)
        rivals = [v for v in self.validations if v.step in (*self.kept, validation.step)]
        self.kept = [v.step for v in sorted(rivals, key=rank)][: self.settings.average]


def rank(validation: Validation) -> tuple[float, float]:
    """The best is the least."""
    return -validation.bleu, validation.loss
