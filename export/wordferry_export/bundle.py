"""Turns a checkpoint into a verified bundle."""

import dataclasses
import json
import logging
from collections.abc import Sequence
from pathlib import Path

from tqdm import tqdm

from wordferry import manifest
from wordferry.errors import CheckpointError
from wordferry.manifest import CacheShape, Limits, Manifest, Origin, Precision, VocabularyFiles
from wordferry_export.checkpoint import Checkpoint, Vocabulary
from wordferry_export.variant import write_variant
from wordferry_export.verify import verify

logger = logging.getLogger(__name__)


def write_bundle(
    checkpoint: Checkpoint, folder: Path, name: str, origin: Origin, precisions: Sequence[Precision]
) -> None:
    """Fills an empty folder, and raises if its graphs do not match the PyTorch model."""
    config = checkpoint.model.config
    if config.head_size % 8:
        raise CheckpointError(
            f"{origin.source} has attention heads of size {config.head_size}; ONNX Runtime's "
            "attention needs a multiple of 8."
        )
    source = target = _write_vocabulary(checkpoint.source_vocabulary, folder, "source")
    if checkpoint.target_vocabulary != checkpoint.source_vocabulary:
        target = _write_vocabulary(checkpoint.target_vocabulary, folder, "target")
    with tqdm(total=2 * len(precisions), unit="step", disable=None, leave=False) as progress:
        variants = []
        for precision in precisions:
            progress.set_description(f"Exporting {precision} graphs")
            variants.append(write_variant(checkpoint.model, precision, folder))
            progress.update()
        files = sorted(path for path in folder.rglob("*") if path.is_file())
        description = Manifest(
            name=name,
            origin=origin,
            config=dataclasses.asdict(config),
            languages=checkpoint.languages,
            limits=Limits(config.max_positions, config.max_positions),
            decoding=checkpoint.decoding,
            source_vocabulary=source,
            target_vocabulary=target,
            cache=CacheShape(config.decoder_layers, config.heads, config.head_size),
            variants=tuple(variants),
            files={f.relative_to(folder).as_posix(): manifest.file_digest(f) for f in files},
        )
        manifest.write_manifest(folder, description)
        bundle = manifest.open_bundle(folder)
        for variant in variants:
            progress.set_description(f"Verifying {variant.precision} graphs")
            error = verify(bundle, variant, checkpoint)
            logger.info(
                "The %s graphs match PyTorch: log-probabilities differ by %.2g%% on average.",
                variant.precision,
                100 * error,
            )
            progress.update()


def _write_vocabulary(vocabulary: Vocabulary, folder: Path, side: str) -> VocabularyFiles:
    files = VocabularyFiles(
        f"{side}.spm", f"{side}.pieces.json", vocabulary.unknown_token, vocabulary.tight_punctuation
    )
    (folder / files.sentencepiece).write_bytes(vocabulary.sentencepiece)
    (folder / files.pieces).write_text(json.dumps(vocabulary.pieces, ensure_ascii=False), "utf-8")
    return files
