"""Reads the corpus, and leaves its tokens and a checkpoint to go on from in the store."""

import logging
from collections.abc import Iterable
from dataclasses import replace

from wordferry.base.errors import InputError
from wordferry.text.tables.corpus import TextPair
from wordferry_export.checkpoint import Checkpoint
from wordferry_export.train.data import encode
from wordferry_export.train.progress import Progress
from wordferry_export.train.settings import FIXED, Settings, flag
from wordferry_export.train.shortlist import extended
from wordferry_export.train.spool import Spool, filled
from wordferry_export.train.start import given_model, new_model
from wordferry_export.train.store import Store

logger = logging.getLogger(__name__)


def prepare(
    store: Store, settings: Settings, pairs: Iterable[TextPair], dev: Iterable[TextPair] | None
) -> None:
    model, progress = store.load() if store.checkpoint.exists() else (None, None)
    if progress and progress.step:
        _change_settings(store, progress, settings)
    else:  # there is nothing to lose
        model, progress = given_model(settings) if settings.init else None, None
    corpus = Spool(store.text, pairs, None if dev is None else filled(dev))
    try:
        if progress and progress.corpus != corpus.digest:
            raise _mismatch(store, "other training or development text")
        model = model or new_model(settings, corpus)
        if not progress and (shortlist := model.checkpoint.shortlist):
            shortlist = extended(shortlist, model.checkpoint, corpus.whole())
            model = replace(model, checkpoint=replace(model.checkpoint, shortlist=shortlist))
        _encode(store, corpus, model.checkpoint, settings)
    finally:
        store.text.unlink()
    store.save(model, progress or Progress(settings, corpus.digest), model.tensors)


def _change_settings(store: Store, progress: Progress, settings: Settings) -> None:
    for field in Settings.__struct_fields__:
        old, new = getattr(progress.settings, field), getattr(settings, field)
        if old != new:
            old, new = ("unset" if value in (None, "") else value for value in (old, new))
            change = f"{flag(field)} {old}, not {new}"
            if field in FIXED:
                raise _mismatch(store, change)
            logger.info("So far, this training had %s.", change)
    if settings.batch_tokens != progress.settings.batch_tokens:
        progress.batch = 0  # the epoch is cut anew
    progress.settings = settings
    logger.info("Resuming from step %s in %s.", f"{progress.step:,}", store.folder)


def _mismatch(store: Store, difference: str) -> InputError:
    return InputError(
        f"{store.folder} holds an unfinished training with {difference}. Repeat its command to "
        "resume it, or remove that folder to start again."
    )


def _encode(store: Store, corpus: Spool, checkpoint: Checkpoint, settings: Settings) -> None:
    longest = min(settings.max_length, checkpoint.model.config.max_positions)
    count, long = encode(store.training, corpus, checkpoint, longest)
    if corpus.empty or long:
        message = "Skipped %d pairs with an empty side and %d with more than %d tokens on a side."
        logger.warning(message, corpus.empty, len(long), longest)
    held_out, long = encode(store.validation, corpus.dev, checkpoint, longest)
    if long:
        logger.warning("Skipped %d development pairs with more than %d tokens.", len(long), longest)
    skipped = set(long)
    store.write_references([pair.target for i, pair in enumerate(corpus.dev) if i not in skipped])
    weights = sum(weight.numel() for weight in checkpoint.model.parameters())
    counts = (count, held_out, len(checkpoint.target_vocabulary.pieces), weights)
    message = "%s pairs to train on and %s to validate on; %s pieces and %s weights."
    logger.info(message, *(f"{number:,}" for number in counts))
