"""The model that a training starts from: a new one, or the one that `--init` names."""

from dataclasses import replace
from pathlib import Path

import torch
from torch import nn

from wordferry.base.errors import CheckpointError
from wordferry.base.languages import closest
from wordferry.base.manifest import (
    Decoding,
    LanguageGroup,
    Manifest,
    Origin,
    SourceLanguage,
    TargetLanguage,
)
from wordferry.base.sources import (
    MANIFEST,
    is_checkpoint,
    is_firefox,
    marian_models,
    trained_weights,
)
from wordferry.models.families import open_bundle
from wordferry.service.bundles import Bundles
from wordferry_export import saved
from wordferry_export.checkpoint import Checkpoint
from wordferry_export.importers.folder import Folder
from wordferry_export.importers.languages import LanguageChoice
from wordferry_export.importers.registry import import_checkpoint
from wordferry_export.models.definition import TransformerConfig
from wordferry_export.models.network import Network
from wordferry_export.models.rnn import Rnn, RnnConfig
from wordferry_export.models.transformer import Transformer
from wordferry_export.native.importer import import_marian
from wordferry_export.recovery import recovered
from wordferry_export.saved import Saved
from wordferry_export.train.settings import RNN_SIZES, TRANSFORMER_SIZES, Settings
from wordferry_export.train.spool import Spool
from wordferry_export.train.vocabulary import END, START, learn_vocabulary
from wordferry_export.variant import check_head_size

_POSITIONS = 512  # at least
_FINE_TUNED = ", fine-tuned"


def new_model(settings: Settings, corpus: Spool) -> Saved:
    vocabulary = learn_vocabulary(corpus, settings.vocabulary)
    torch.manual_seed(settings.seed)
    model = _build(settings, len(vocabulary.pieces))
    nn.init.normal_(model.output.weight, std=model.output.in_features**-0.5)  # the embeddings too
    group = _group(settings, SourceLanguage((), (END,)), TargetLanguage())
    checkpoint = Checkpoint(model, vocabulary, vocabulary, (group,), Decoding(START, END))
    return Saved(checkpoint, Origin("wordferry train"))


def _build(settings: Settings, vocabulary: int) -> Transformer | Rnn:
    positions = max(_POSITIONS, settings.max_length)
    if settings.family != "transformer":
        widths = RNN_SIZES[settings.preset]
        return Rnn(
            RnnConfig(
                vocabulary=vocabulary,
                embedding=widths.embedding,
                hidden=widths.hidden,
                context=widths.context,
                attention=widths.embedding if settings.family == "attention-rnn" else 0,
                max_positions=positions,
            )
        )
    size = TRANSFORMER_SIZES[settings.preset]
    return Transformer(
        TransformerConfig(
            source_vocabulary=vocabulary,
            target_vocabulary=vocabulary,
            width=size.width,
            heads=size.heads,
            head_size=size.width // size.heads,
            encoder_layers=size.layers,
            decoder_layers=size.layers,
            encoder_feed_forward=size.feed_forward,
            decoder_feed_forward=size.feed_forward,
            max_positions=positions,
            pre_norm=size.pre_norm,
        )
    )


def given_model(settings: Settings) -> Saved:
    """It is left with the one language pair that it is now trained on."""
    checkpoint, origin = _read(settings)
    if checkpoint.family != settings.family:
        raise CheckpointError(
            f"{settings.init} is of the family {checkpoint.family}. Fine-tune it with `wordferry "
            f"train {checkpoint.family}`."
        )
    if isinstance(checkpoint.model, Transformer):
        check_head_size(checkpoint.model.config, origin)
    # A model that has one pair may be taught another, under the tokens that it already knows.
    group = checkpoint.languages[0]
    source = closest(settings.source_language, group.sources)
    target = closest(settings.target_language, group.targets)
    if not (source and target):
        checkpoint = replace(checkpoint, shortlist=None)
    source, target = source or next(iter(group.sources)), target or next(iter(group.targets))
    only = _group(settings, group.sources[source], group.targets[target])
    name = origin.source.removesuffix(_FINE_TUNED) + _FINE_TUNED
    return Saved(
        replace(checkpoint, languages=(only,)), Origin(name, origin.revision, origin.license)
    )


def _read(settings: Settings) -> tuple[Checkpoint, Origin]:
    source, revision = settings.init, None
    if is_firefox(source):
        bundles = Bundles(settings.mirror)
        source = str(bundles.registry.fetch(bundles.release(source)))
    if path := trained_weights(source):
        if settings.prompt is not None:
            raise CheckpointError(f"--prompt is for Hugging Face checkpoints, unlike {source}.")
        model = saved.load(path)
        return model.checkpoint, model.origin
    if Path(source, MANIFEST).is_file():
        manifest = (bundle := open_bundle(Path(source))).manifest
        if not isinstance(manifest, Manifest):
            raise CheckpointError(
                f"{source} is of the family {manifest.family}, which cannot be fine-tuned."
            )
        if not manifest.origin.revision:
            if read := recovered(bundle):
                return _trainable(read), manifest.origin
            raise CheckpointError(
                f"The bundle {source} holds graphs, and no weights to train. Give --init the "
                f"folder {manifest.origin.source}, which it was exported from."
            )
        source, revision = manifest.origin.source, manifest.origin.revision
    choice = LanguageChoice(
        (settings.source_language,), (settings.target_language,), settings.prompt
    )
    if is_checkpoint(Path(source)) and marian_models(Path(source)):
        read, origin = import_marian(Path(source), choice)
        return _trainable(read), origin
    folder = Folder(source, revision)
    return import_checkpoint(folder, choice), folder.origin()


def _trainable(read: Checkpoint[Network]) -> Checkpoint:
    """Training moves the heads that align, so they are chosen again."""
    sides = (read.source_vocabulary, read.target_vocabulary)
    model = Transformer.of(read.model)
    return Checkpoint(model, *sides, read.languages, read.decoding, shortlist=read.shortlist)


def _group(settings: Settings, source: SourceLanguage, target: TargetLanguage) -> LanguageGroup:
    return LanguageGroup({settings.source_language: source}, {settings.target_language: target})
