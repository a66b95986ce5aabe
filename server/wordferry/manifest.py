"""The versioned description of a bundle, and the checks that a bundle passes before it is used."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from wordferry.errors import BundleError

FILE_NAME = "manifest.json"
FORMAT_VERSION = 1
GRAPH_INTERFACE = 1  # the inputs and outputs of the graphs; see docs/bundles.md
FAMILY = "transformer"

Precision = Literal["int8", "fp32", "fp16"]
Positive = Annotated[int, Meta(gt=0)]
Tokens = tuple[Annotated[int, Meta(ge=0)], ...]


class SourceLanguage(Struct, frozen=True):
    """The tokens around a sentence in this language."""

    before: Tokens
    after: Tokens


class TargetLanguage(Struct, frozen=True):
    """How the model is told to write this language."""

    prompt: Tokens = ()  # starts the encoder's input: T5's task, Marian's >>xx<<
    forced: Tokens = ()  # starts the decoder's output: M2M-100's language token


class LanguageGroup(Struct, frozen=True):
    """The model translates each of these sources into each of these targets."""

    sources: Annotated[dict[str, SourceLanguage], Meta(min_length=1)]
    targets: Annotated[dict[str, TargetLanguage], Meta(min_length=1)]


class Limits(Struct, frozen=True):
    source_tokens: Positive
    target_tokens: Positive  # decoder positions, forced tokens included


class Decoding(Struct, frozen=True):
    """The checkpoint's own rules and defaults for generation."""

    start_token: int
    end_token: int
    beam_size: Positive = 4
    length_penalty: float = 1.0
    suppressed: tuple[Tokens, ...] = ()  # sequences that are never completed
    suppressed_first: Tokens = ()
    end_at_limit: bool = False  # the last allowed position holds the end token
    stop_early: bool = False  # as soon as a beam's worth of hypotheses has finished


class VocabularyFiles(Struct, frozen=True):
    sentencepiece: str
    pieces: str  # a JSON list by token id; null where a token stands for no text
    unknown_token: int
    tight_punctuation: bool = False  # decoding drops the space before . , ? and !


class CacheShape(Struct, frozen=True):
    layers: Positive
    heads: Positive
    head_size: Positive


class Variant(Struct, frozen=True):
    """One set of graphs."""

    device: Literal["cpu", "cuda"]  # what it is made for
    precision: Precision
    interface: int
    encoder: str
    step: str
    move: str


class Origin(Struct, frozen=True):
    """Where the weights came from, so that any variant can be made again."""

    source: str
    revision: str = ""
    license: str = ""


class Manifest(Struct, frozen=True, kw_only=True):
    format_version: int = FORMAT_VERSION
    name: str
    family: str = FAMILY
    origin: Origin
    config: dict[str, Any]  # the PyTorch definition's; the server does not read it
    languages: Annotated[tuple[LanguageGroup, ...], Meta(min_length=1)]
    limits: Limits
    decoding: Decoding
    source_vocabulary: VocabularyFiles
    target_vocabulary: VocabularyFiles
    cache: CacheShape
    variants: tuple[Variant, ...]
    files: dict[str, str]  # SHA-256 of every other file, by its path in the bundle


@dataclass(frozen=True, slots=True)
class Bundle:
    """A folder whose manifest has been read and whose files match it."""

    folder: Path
    manifest: Manifest
    digest: str


class _Versioned(Struct):
    format_version: int


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_manifest(folder: Path, manifest: Manifest) -> None:
    (folder / FILE_NAME).write_bytes(msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")


def open_bundle(folder: Path) -> Bundle:
    """Reads a bundle's manifest and checks every file against it."""
    try:
        data = _read_manifest(folder)
        manifest = _parse(folder, data)
        _check_files(folder, manifest)
    except OSError as error:
        raise BundleError(f"Cannot read {error.filename or folder}: {error.strerror}.") from None
    return Bundle(folder, manifest, "sha256:" + hashlib.sha256(data).hexdigest())


def _read_manifest(folder: Path) -> bytes:
    if (folder / FILE_NAME).is_file():
        return (folder / FILE_NAME).read_bytes()
    if not folder.exists():
        problem = "does not exist"
    elif (folder / "config.json").is_file():
        problem = "is a checkpoint, not a bundle"
    else:
        problem = f"is not a bundle: it has no {FILE_NAME}"
    raise BundleError(
        f"{folder} {problem}. Make a bundle with `wordferry export SOURCE --out DIR`."
    )


def _parse(folder: Path, data: bytes) -> Manifest:
    try:
        text = data.decode(json.detect_encoding(data))  # an editor may have added a BOM
        version = msgspec.json.decode(text, type=_Versioned).format_version
        if version > FORMAT_VERSION:
            raise too_new(folder, f"format version {version}", f"up to {FORMAT_VERSION}")
        manifest = msgspec.json.decode(text, type=Manifest)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise damaged(folder, f"{FILE_NAME} is not valid ({error})") from None
    if manifest.family != FAMILY:
        raise too_new(folder, f"a model of the family {manifest.family!r}", repr(FAMILY))
    return manifest


def _check_files(folder: Path, manifest: Manifest) -> None:
    used = [name for v in manifest.variants for name in (v.encoder, v.step, v.move)]
    for vocabulary in (manifest.source_vocabulary, manifest.target_vocabulary):
        used += [vocabulary.sentencepiece, vocabulary.pieces]
    for name in used:
        if name not in manifest.files:
            raise damaged(folder, f"{FILE_NAME} has no digest for {name}")
    for name, digest in manifest.files.items():
        if Path(name).is_absolute() or ".." in Path(name).parts:
            raise damaged(folder, f"{FILE_NAME} names {name}, which is outside the bundle")
        if not (folder / name).is_file():
            raise damaged(folder, f"{name} is missing")
        if file_digest(folder / name) != digest:
            raise damaged(folder, f"{name} does not match its digest")


def damaged(folder: Path, problem: str) -> BundleError:
    return BundleError(f"The bundle {folder} is damaged: {problem}. Copy or export it again.")


def too_new(folder: Path, found: str, known: str) -> BundleError:
    return BundleError(
        f"The bundle {folder} was made by a newer Wordferry: it has {found}, and this release "
        f"reads {known}. Upgrade Wordferry, or export the model again with this release."
    )
