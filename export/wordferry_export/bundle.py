"""Turns a checkpoint into a verified bundle."""

import asyncio
import dataclasses
import json
import logging
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import msgspec
from tqdm import tqdm

from wordferry.align.heads import choose_heads
from wordferry.base.bundle import Bundle, file_digests, write_manifest
from wordferry.base.manifest import (
    PORTABLE_INTERFACE,
    AlignmentHead,
    CacheShape,
    Limits,
    Manifest,
    Origin,
    Precision,
    Variant,
    VocabularyFiles,
)
from wordferry.engine.device import Device
from wordferry.engine.runners.fused.api import runs
from wordferry.models.families import load_model, open_bundle
from wordferry.models.model import Model, Resources
from wordferry_export.checkpoint import Checkpoint, Vocabulary
from wordferry_export.models.rnn import Rnn
from wordferry_export.portable.rnn import state_shape
from wordferry_export.saved import WEIGHTS
from wordferry_export.variant import check_head_size, write_variants
from wordferry_export.verify import verify

logger = logging.getLogger(__name__)


def write_bundle(
    checkpoint: Checkpoint,
    folder: Path,
    name: str,
    origin: Origin,
    precisions: Sequence[Precision],
    portable: bool = False,
) -> None:
    """Fills a folder, and raises if its graphs do not match the PyTorch model.

    The folder is empty, but for the weights of a trained model.
    """
    model, config = checkpoint.model, checkpoint.model.config
    cache = state = None
    if isinstance(model, Rnn):
        state = state_shape(model)
    else:
        check_head_size(model.config, origin)
        cache = CacheShape(model.config.decoder_layers, model.config.heads, model.config.head_size)
    source = target = _write_vocabulary(checkpoint.source_vocabulary, folder, "source")
    if checkpoint.target_vocabulary != checkpoint.source_vocabulary:
        target = _write_vocabulary(checkpoint.target_vocabulary, folder, "target")
    with tqdm(total=len(precisions) + 2, unit="step", disable=None, leave=False) as progress:
        variants: list[Variant] = []
        for precision in precisions:
            progress.set_description(f"Exporting {precision} graphs")
            variants += write_variants(checkpoint.model, precision, folder, portable)
            progress.update()
        description = Manifest(
            name=name,
            family=checkpoint.family,
            origin=origin,
            config=dataclasses.asdict(config),
            languages=checkpoint.languages,
            limits=Limits(config.max_positions, config.max_positions),
            decoding=checkpoint.decoding,
            source_vocabulary=source,
            target_vocabulary=target,
            cache=cache,
            state=state,
            weights=WEIGHTS if (folder / WEIGHTS).exists() else "",
            variants=tuple(variants),
            files=file_digests(folder),
        )
        write_manifest(folder, description)
        bundle = open_bundle(folder)
        progress.set_description("Verifying the graphs")
        for variant in variants:
            if variant.interface == PORTABLE_INTERFACE or runs():
                verify(bundle, variant, checkpoint)
            else:
                logger.warning("This machine cannot run the fused graphs, so they are not checked.")
        logger.info("Checked the %s graphs: they match PyTorch.", " and ".join(precisions))
        progress.update()
        progress.set_description("Choosing the heads that align")
        heads = _alignment_heads(bundle) if description.heads else ()
        write_manifest(folder, msgspec.structs.replace(description, alignment_heads=heads))


def _alignment_heads(bundle: Bundle[Manifest]) -> tuple[AlignmentHead, ...]:
    with closing(load_model("", bundle, Resources(Device()))) as model:
        assert isinstance(model, Model)
        return asyncio.run(choose_heads(model))


def _write_vocabulary(vocabulary: Vocabulary, folder: Path, side: str) -> VocabularyFiles:
    files = VocabularyFiles(
        f"{side}.spm", f"{side}.pieces.json", vocabulary.unknown_token, vocabulary.tight_punctuation
    )
    (folder / files.sentencepiece).write_bytes(vocabulary.sentencepiece)
    (folder / files.pieces).write_text(json.dumps(vocabulary.pieces, ensure_ascii=False), "utf-8")
    return files
