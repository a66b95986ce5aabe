"""A trained model in one versioned safetensors file. docs/bundle-format.md describes the format."""

from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

import msgspec
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from wordferry.base.errors import CheckpointError
from wordferry.base.files import leftovers, write_whole
from wordferry.base.manifest import Decoding, LanguageGroup, Origin
from wordferry.engine.shortlist import Shortlist
from wordferry_export.checkpoint import Checkpoint, Vocabulary
from wordferry_export.models.definition import TransformerConfig
from wordferry_export.models.rnn import Rnn, RnnConfig
from wordferry_export.models.transformer import Transformer

FORMAT_VERSION = 1
_VERSION_KEY = "wordferry_format"
_MODEL, _SHORTLIST = "model.", "shortlist."


@dataclass(frozen=True, slots=True)
class Saved:
    checkpoint: Checkpoint
    origin: Origin
    # What only an unfinished training has: JSON, and tensors whose names the trainer chose.
    training: str = ""
    tensors: dict[str, Tensor] = field(default_factory=dict)


class _Header(msgspec.Struct):
    family: str
    config: dict[str, Any]
    source_vocabulary: Vocabulary
    target_vocabulary: Vocabulary | None  # None if it is the source's
    languages: tuple[LanguageGroup, ...]
    decoding: Decoding
    origin: Origin


def save(path: Path, saved: Saved) -> None:
    """Whenever it is killed, `path` is the whole old file or the whole new one."""
    checkpoint = saved.checkpoint
    source, target = checkpoint.source_vocabulary, checkpoint.target_vocabulary
    header = _Header(
        checkpoint.family,
        asdict(checkpoint.model.config),
        source,
        None if target == source else target,
        checkpoint.languages,
        checkpoint.decoding,
        saved.origin,
    )
    metadata = {_VERSION_KEY: str(FORMAT_VERSION), "model": msgspec.json.encode(header).decode()}
    if saved.training:
        metadata["training"] = saved.training
    weights: dict[str, Tensor] = dict(checkpoint.model.named_parameters(_MODEL[:-1]))
    for name, array in asdict(checkpoint.shortlist).items() if checkpoint.shortlist else ():
        weights[_SHORTLIST + name] = torch.from_numpy(array)
    tensors = {k: v.detach().cpu().contiguous() for k, v in (weights | saved.tensors).items()}
    try:
        for leftover in leftovers(path):  # of a training that was killed
            leftover.unlink()
        write_whole(path, lambda new: save_file(tensors, new, metadata))
    except (OSError, SafetensorError) as error:
        raise CheckpointError(f"Cannot write {path}: {error}.") from None


def load(path: Path) -> Saved:
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            _check_version(path, metadata)
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        header = msgspec.json.decode(metadata["model"], type=_Header)
        model = _build(header)
        _fill(model, tensors)
        shortlist = _shortlist(tensors)
    except (OSError, SafetensorError, msgspec.MsgspecError, KeyError, ValueError) as error:
        raise CheckpointError(f"{path} is damaged or cannot be read: {error}.") from None
    source, target = header.source_vocabulary, header.target_vocabulary
    checkpoint = Checkpoint(
        model, source, target or source, header.languages, header.decoding, shortlist=shortlist
    )
    return Saved(checkpoint, header.origin, metadata.get("training", ""), tensors)


def _check_version(path: Path, metadata: dict[str, str]) -> None:
    if _VERSION_KEY not in metadata:
        raise CheckpointError(
            f"{path} was not written by `wordferry train`. For a Hugging Face checkpoint, give the "
            "folder that holds config.json."
        )
    if int(metadata[_VERSION_KEY]) > FORMAT_VERSION:
        raise CheckpointError(
            f"{path} was made by a newer Wordferry: it has format version "
            f"{metadata[_VERSION_KEY]}, and this release reads up to {FORMAT_VERSION}. Upgrade "
            "Wordferry."
        )


def _shortlist(tensors: dict[str, Tensor]) -> Shortlist | None:
    """Takes it out of `tensors`."""
    names = [_SHORTLIST + each.name for each in fields(Shortlist)]
    return Shortlist(*(tensors.pop(n).numpy() for n in names)) if names[0] in tensors else None


def _build(header: _Header) -> Transformer | Rnn:
    if header.family == "transformer":
        return Transformer(msgspec.convert(header.config, TransformerConfig)).eval()
    return Rnn(msgspec.convert(header.config, RnnConfig)).eval()


@torch.no_grad()
def _fill(model: nn.Module, tensors: dict[str, Tensor]) -> None:
    """Takes the model's weights out of `tensors`."""
    for name, weight in model.named_parameters():
        stored = tensors.pop(_MODEL + name)
        if stored.shape != weight.shape or not stored.isfinite().all():
            raise ValueError(f"{name} does not hold {tuple(weight.shape)} finite numbers")
        weight.copy_(stored)
