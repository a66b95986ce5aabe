"""A training from end to end: two texts in, a bundle out."""

import logging
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import msgspec
import torch

from wordferry.base.errors import SetupError
from wordferry.base.manifest import Precision
from wordferry.base.sources import WEIGHTS
from wordferry.text.tables.corpus import TextPair
from wordferry_export import saved
from wordferry_export.bundle import write_bundle
from wordferry_export.staging import check_target, staged
from wordferry_export.train.cluster import Cluster
from wordferry_export.train.loop import Trainer
from wordferry_export.train.prepare import prepare
from wordferry_export.train.progress import Progress, Validation, rank
from wordferry_export.train.report import draw_curve
from wordferry_export.train.settings import Settings
from wordferry_export.train.store import Store

logger = logging.getLogger(__name__)

HISTORY = "training.json"


@dataclass(frozen=True, slots=True)
class Output:
    folder: Path
    name: str
    precisions: Sequence[Precision]
    replace: bool


def train(
    settings: Settings,
    pairs: Iterable[TextPair],
    dev: Iterable[TextPair] | None,
    output: Output,
    cluster: Cluster,
) -> None:
    store = Store(output.folder)
    with ExitStack() as stack:

        def begin() -> None:
            check_target(output.folder, output.replace)
            stack.enter_context(store.claimed())
            prepare(store, settings, pairs, dev)

        cluster.share(begin)
        if not store.checkpoint.exists():
            raise SetupError(f"Every machine must see the same {store.folder}; this one does not.")
        try:
            trainer = Trainer(store, cluster)
            trainer.run()
        except torch.OutOfMemoryError:
            raise SetupError(
                "The device's memory is full. Resume with a lower --batch-tokens, and a higher "
                "--accumulate to make up for it."
            ) from None
        if cluster.leads:
            _write(trainer, _choose_weights(trainer, store), output)
            store.checkpoint.unlink()


def _choose_weights(trainer: Trainer, store: Store) -> Validation:
    """Leaves the model with the mean of the best weights, or the very best if that does better."""
    progress, model = trainer.progress, trainer.model.checkpoint.model
    [best] = [v for v in progress.validations if v.step == progress.kept[0]]
    if len(progress.kept) > 1:
        _average(model, [store.kept(step) for step in progress.kept])
        mean = trainer.score()
        message = "The mean of the %d best checkpoints has validation loss %.3f and BLEU %.1f."
        logger.info(message, len(progress.kept), mean.loss, mean.bleu)
        if rank(mean) <= rank(best):
            return mean
    _average(model, [store.kept(best.step)])
    logger.info("Keeping the weights of step %s, with BLEU %.1f.", f"{best.step:,}", best.bleu)
    if not best.step:
        logger.warning("Fine-tuning brought no gain. Try another --learning-rate, or more time.")
    return best


@torch.no_grad()
def _average(model: torch.nn.Module, paths: Sequence[Path]) -> None:
    for count, path in enumerate(paths, 1):
        others = saved.load(path).checkpoint.model.parameters()
        for weight, other in zip(model.parameters(), others, strict=True):
            weight.lerp_(other.to(weight.device), 1 / count)


def _write(trainer: Trainer, result: Validation, output: Output) -> None:
    model = trainer.model
    model.checkpoint.model.cpu().eval()
    logger.info("Exporting %s to %s graphs.", output.name, " and ".join(output.precisions))
    with staged(output.folder, output.replace) as staging:
        saved.save(staging / WEIGHTS, model)
        write_bundle(model.checkpoint, staging, output.name, model.origin, output.precisions)
        # The manifest does not list these two, so they may be removed.
        draw_curve(trainer.progress, staging)
        (staging / HISTORY).write_bytes(_history(trainer.progress, result))
    logger.info("Wrote the bundle %s. Try: wordferry serve %s", output.folder, output.folder)


def _history(progress: Progress, result: Validation) -> bytes:
    fields = ("settings", "step", "epoch", "seconds", "validations", "losses")
    history = {"loss": result.loss, "bleu": result.bleu}
    return msgspec.json.encode(history | {f: getattr(progress, f) for f in fields}) + b"\n"
