"""Turns a multilingual encoder into a verified bundle."""

import dataclasses
import logging
import random
from collections.abc import Sequence
from pathlib import Path

import torch

from wordferry.base.bundle import Bundle, file_digests, write_manifest
from wordferry.base.manifest import EmbeddingManifest, EncoderVariant, Origin, Precision
from wordferry.engine.device import Device
from wordferry.engine.runners.encoder import encoders
from wordferry.models.families import open_bundle
from wordferry_export.checkpoint import EncoderCheckpoint
from wordferry_export.variant import check_head_size, write_encoder_variants
from wordferry_export.verify import mismatch

logger = logging.getLogger(__name__)

_TOKENIZER = "tokenizer.json"
_LENGTHS = (1, 41, 23, 2, 67)
_TOLERANCE: dict[Precision, float] = {"fp32": 1e-4, "fp16": 1e-3, "int8": 0.05}  # of 1 - cosine


def write_embedding_bundle(
    checkpoint: EncoderCheckpoint,
    folder: Path,
    name: str,
    origin: Origin,
    precisions: Sequence[Precision],
    portable_only: bool = False,
) -> None:
    """Fills an empty folder, and raises if its graphs do not match the PyTorch model."""
    config, frame = checkpoint.model.config, checkpoint.frame
    check_head_size(config, origin)
    (folder / _TOKENIZER).write_text(checkpoint.tokenizer, "utf-8")
    network = checkpoint.model.network()
    variants = tuple(
        v for p in precisions for v in write_encoder_variants(network, p, folder, portable_only)
    )
    manifest = EmbeddingManifest(
        name=name,
        origin=origin,
        config=dataclasses.asdict(config),
        tokenizer=_TOKENIZER,
        unknown_token=checkpoint.unknown_token,
        frame=frame,
        window=config.max_positions - len(frame.before) - len(frame.after),
        width=config.width,
        variants=variants,
        files=file_digests(folder),
    )
    write_manifest(folder, manifest)
    bundle = open_bundle(folder)
    for variant in variants:
        _verify(bundle, variant, checkpoint)
        logger.info("Checked the %s graph: it matches PyTorch.", variant.precision)


@torch.no_grad()
def _verify(
    bundle: Bundle[EmbeddingManifest], variant: EncoderVariant, checkpoint: EncoderCheckpoint
) -> float:
    generator, model, frame = random.Random(0), checkpoint.model, checkpoint.frame
    tokens = range(model.config.source_vocabulary)
    windows = [generator.choices(tokens, k=min(k, bundle.manifest.window)) for k in _LENGTHS]
    [encoder] = encoders(bundle, variant, Device().with_threads(1))
    encoded = encoder.encode(windows)
    cosines = []
    for window, found in zip(windows, encoded, strict=True):
        framed = torch.tensor([[*frame.before, *window, *frame.after]])
        expected = model.vectors(model(framed, torch.ones_like(framed, dtype=torch.bool)))[0]
        cosines.append((expected[len(frame.before) :][: len(window)] * torch.tensor(found)).sum(-1))
    cosine = float(torch.cat(cosines).mean())
    if not abs(1 - cosine) <= _TOLERANCE[variant.precision]:
        raise mismatch(variant, f"the mean cosine of their vectors is {cosine:.4f}")
    return cosine
