"""A bundle, loaded: a model that translates, or one that only aligns."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from wordferry.base.bundle import Bundle
from wordferry.base.manifest import (
    AlignmentHead,
    BaseManifest,
    Manifest,
    Precision,
    TranslatingManifest,
)
from wordferry.base.meter import QueueLimits
from wordferry.base.results import Languages, Method, ModelInfo
from wordferry.engine.backend import Backend
from wordferry.engine.device import Device
from wordferry.engine.shortlist import Shortlist
from wordferry.engine.step import Budget
from wordferry.models.gate import Gate
from wordferry.models.links.posteriors import WordAligner
from wordferry.models.llm.prompt import Prompt
from wordferry.models.tokenizer import TextCodec

LLM_FAMILY = "llm"


@dataclass(frozen=True, slots=True)
class Resources:
    """What a model may use."""

    device: Device
    precision: Precision | None = None  # by default the fastest
    budget: Budget = field(default_factory=Budget)
    limits: QueueLimits = field(default_factory=QueueLimits)


class Footprint(NamedTuple):
    """In bytes."""

    resident: int  # once it is loaded
    working: int  # more, with a full batch
    shared: int = 0  # of the resident ones, that several processes need only once


@dataclass(frozen=True, slots=True)
class Family:
    """What a kind of model can do. Other code asks this, and never for the family's name."""

    description: str  # completes "the model is ..."
    manifest: type[BaseManifest]
    load: Callable[[str, "Family", Bundle[Any], Resources], "Loaded"] | None  # from a bundle
    aligns: Method | None  # by what it learns while it translates, or as its only job
    graphs: bool = True  # runs on ONNX Runtime, and so may run on CUDA
    token_by_token: bool = False  # can score a translation, continue one and bound its length


@dataclass(frozen=True, slots=True, eq=False)
class _Loaded:
    name: str
    family: Family
    digest: str
    device: str
    precision: str  # empty if it has no graphs
    gate: Gate
    close: Callable[[], None]


@dataclass(frozen=True, slots=True, eq=False)
class AlignerModel(_Loaded):
    manifest: BaseManifest
    aligner: WordAligner
    languages: tuple[str, str] | None = None  # None takes any

    @property
    def method(self) -> Method:
        assert self.family.aligns
        return self.family.aligns

    def info(self) -> ModelInfo:
        pairs = [([self.languages[0]], [self.languages[1]])] if self.languages else []
        running = (self.device, self.precision)
        return _info(self.name, self.digest, self.manifest, *running, self.method, pairs)


@dataclass(frozen=True, eq=False)
class Model(_Loaded):
    manifest: TranslatingManifest
    source_tokenizer: TextCodec
    target_tokenizer: TextCodec
    backend: Backend
    heads: tuple[AlignmentHead, ...] = ()  # of attention, those that align
    aligner: AlignerModel | None = None  # for pairs that the model did not write
    shortlist: Shortlist | None = None
    adapts: bool = False  # whether its searches can lean on a datastore
    least_doubt: float = 0.0  # in nats, that it has of a token even where it is sure
    prompt: Prompt | None = None  # of a language model, which is sent text and no tokens

    @cached_property
    def longest_target(self) -> int:
        return self.manifest.longest_target

    @cached_property
    def readable(self) -> dict[bool, set[str]]:
        """The characters that it is known to read and write, by whether the source is Latin."""
        return {False: set(), True: set()}

    @cached_property
    def plain_characters(self) -> dict[str, set[str]]:
        """Those that are known to need no preparing, by the source's language."""
        return {}

    def info(self) -> ModelInfo:
        method = self.aligner.method if self.aligner else self.family.aligns
        running = (self.device, self.precision)
        info = translating_info(self.name, self.digest, self.manifest, *running, method)
        return replace(info, formality=self.prompt.follows_formality) if self.prompt else info


@dataclass(frozen=True, slots=True, eq=False)
class RemoteModel(_Loaded):
    """One that other processes have loaded."""

    described: ModelInfo

    def info(self) -> ModelInfo:
        return self.described


Loaded = Model | AlignerModel | RemoteModel


def translating_info(
    name: str,
    digest: str,
    manifest: TranslatingManifest,
    device: str,
    precision: str,
    method: Method | None,
) -> ModelInfo:
    groups = [([*group.sources], [*group.targets]) for group in manifest.languages]
    return replace(
        _info(name, digest, manifest, device, precision, method, groups if method else []),
        languages=groups,
        max_source_tokens=manifest.limits.source_tokens,
        max_target_tokens=manifest.longest_target,
        default_beam_size=manifest.decoding.beam_size,
        shortlist=bool(manifest.shortlist),
    )


def _info(
    name: str,
    digest: str,
    manifest: BaseManifest,
    device: str,
    precision: str,
    method: Method | None,
    aligned: Languages,
) -> ModelInfo:
    where = (device, precision, manifest.origin.source, manifest.origin.license)
    return ModelInfo(
        name, digest, manifest.family, *where, method, aligned, origin=_origin(manifest, digest)
    )


def _origin(manifest: BaseManifest, digest: str) -> str:
    """A digest changes with the precision and the release that a model is exported by."""
    own, files = manifest.origin, manifest.files
    if not isinstance(manifest, Manifest):
        return digest
    if manifest.weights:
        return f"{own.source}@{files[manifest.weights]}"
    if manifest.shortlist:  # Marian's own files have no revision
        return f"{own.source}@{files[manifest.source_vocabulary.sentencepiece]}"
    return f"{own.source}@{own.revision}" if own.revision else digest
