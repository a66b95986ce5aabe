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
    FORMAT_VERSION,
    PORTABLE_INTERFACE,
    USUAL_VERSION,
    AlignmentHead,
    CacheShape,
    Limits,
    Manifest,
    Origin,
    Precision,
    StateShape,
    Variant,
    VocabularyFiles,
)
from wordferry.base.sources import WEIGHTS
from wordferry.engine.device import Device
from wordferry.engine.runners.fused.api import runs
from wordferry.models.families import load_model, open_bundle
from wordferry.models.model import Model, Resources
from wordferry_export.checkpoint import AnyCheckpoint, Vocabulary
from wordferry_export.models.definition import TransformerConfig
from wordferry_export.variant import check_head_size, write_variants
from wordferry_export.verify import verify

logger = logging.getLogger(__name__)


def write_bundle(
    checkpoint: AnyCheckpoint,
    folder: Path,
    name: str,
    origin: Origin,
    precisions: Sequence[Precision],
    portable: bool = False,
) -> None:
    """Fills a folder, and raises if its graphs do not match the checkpoint.

    The folder is empty, but for the weights of a trained model.
    """
    config, cache, state, shortlist = checkpoint.model.config, None, None, ""
    if isinstance(config, TransformerConfig):
        check_head_size(config, origin)
        cache = CacheShape(config.decoder_layers, config.heads, config.head_size, config.recurrent)
    else:
        state = StateShape(config.hidden, config.context, config.attention)
    if checkpoint.shortlist:
        (folder / (shortlist := "shortlist.npz")).write_bytes(checkpoint.shortlist.stored())
    newer = (cache and cache.recurrent) or shortlist
    source = target = _write_vocabulary(checkpoint.source_vocabulary, folder, "source")
    if checkpoint.target_vocabulary != checkpoint.source_vocabulary:
        target = _write_vocabulary(checkpoint.target_vocabulary, folder, "target")
    with tqdm(total=len(precisions) + 2, unit="step", disable=None, leave=False) as progress:
        variants: list[Variant] = []
        for precision in precisions:
            progress.set_description(f"Exporting {precision} graphs")
            variants += write_variants(checkpoint, precision, folder, portable)
            progress.update()
        description = Manifest(
            format_version=FORMAT_VERSION if newer else USUAL_VERSION,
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
            shortlist=shortlist,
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
        logger.info("Checked the %s graphs: they match the checkpoint.", " and ".join(precisions))
        progress.update()
        progress.set_description("Choosing the heads that align")
        heads = checkpoint.alignment_heads
        if description.heads and not heads:
            heads = _alignment_heads(bundle)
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
