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
from wordferry.bundle import Bundle, file_digests, open_bundle, write_manifest
from wordferry.engine.device import Device
from wordferry.engine.recipe import Recipe
from wordferry.engine.step import Budget
from wordferry.engine.variants import choose_variant
from wordferry.gate import QueueLimits
from wordferry.manifest import (
    AlignmentHead,
    CacheShape,
    Limits,
    Manifest,
    Origin,
    Precision,
    VocabularyFiles,
)
from wordferry.model import load_model
from wordferry_export.checkpoint import Checkpoint, Vocabulary
from wordferry_export.models.rnn import Rnn
from wordferry_export.saved import WEIGHTS
from wordferry_export.tracing import state_shape
from wordferry_export.variant import check_head_size, write_variant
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
    with tqdm(total=2 * len(precisions) + 1, unit="step", disable=None, leave=False) as progress:
        variants = []
        for precision in precisions:
            progress.set_description(f"Exporting {precision} graphs")
            variants.append(write_variant(checkpoint.model, precision, folder, portable))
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
        for variant in variants:
            progress.set_description(f"Verifying {variant.precision} graphs")
            verify(bundle, variant, checkpoint)
            logger.info("Checked the %s graphs: they match PyTorch.", variant.precision)
            progress.update()
        progress.set_description("Choosing the heads that align")
        heads = _alignment_heads(bundle) if description.heads else ()
        write_manifest(folder, msgspec.structs.replace(description, alignment_heads=heads))


def _alignment_heads(bundle: Bundle[Manifest]) -> tuple[AlignmentHead, ...]:
    device = Device()
    recipe = Recipe(bundle, choose_variant(bundle, device, None), device, Budget())
    model = load_model("", recipe, QueueLimits())
    with closing(model.backend):
        return asyncio.run(choose_heads(model))


def _write_vocabulary(vocabulary: Vocabulary, folder: Path, side: str) -> VocabularyFiles:
    files = VocabularyFiles(
        f"{side}.spm", f"{side}.pieces.json", vocabulary.unknown_token, vocabulary.tight_punctuation
    )
    (folder / files.sentencepiece).write_bytes(vocabulary.sentencepiece)
    (folder / files.pieces).write_text(json.dumps(vocabulary.pieces, ensure_ascii=False), "utf-8")
    return files
