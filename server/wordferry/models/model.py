"""A bundle, loaded: a model that translates, or one that only aligns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from wordferry.base.bundle import Bundle
from wordferry.base.manifest import AlignmentHead, BaseManifest, Precision, TranslatingManifest
from wordferry.base.meter import QueueLimits
from wordferry.base.results import Method, ModelInfo
from wordferry.engine.backend import Backend
from wordferry.engine.device import Device
from wordferry.engine.step import Budget
from wordferry.models.gate import Gate
from wordferry.models.links.posteriors import WordAligner
from wordferry.models.tokenizer import TextCodec


@dataclass(frozen=True, slots=True)
class Resources:
    """What a model may use."""

    device: Device  # with the threads of all the workers together
    precision: Precision | None = None  # by default the fastest
    workers: int = 1  # a single one is a thread of this process
    budget: Budget = field(default_factory=Budget)
    limits: QueueLimits = field(default_factory=QueueLimits)


@dataclass(frozen=True, slots=True)
class Family:
    """What a kind of model can do. Other code asks this, and never for the family's name."""

    description: str  # completes "the model is ..."
    manifest: type[BaseManifest]
    load: Callable[[str, "Family", Bundle[Any], Resources], "Loaded"]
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

    def _info(self, manifest: BaseManifest, **abilities: Any) -> ModelInfo:
        where = (self.device, self.precision, manifest.origin.source, manifest.origin.license)
        return ModelInfo(self.name, self.digest, manifest.family, *where, **abilities)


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
        return self._info(self.manifest, alignment_method=self.method, alignment_languages=pairs)


@dataclass(frozen=True, slots=True, eq=False)
class Model(_Loaded):
    manifest: TranslatingManifest
    source_tokenizer: TextCodec
    target_tokenizer: TextCodec
    backend: Backend
    longest_target: int  # tokens in a result, whichever language token comes before them
    heads: tuple[AlignmentHead, ...] = ()  # of attention, those that align
    aligner: AlignerModel | None = None  # for pairs that the model did not write

    def info(self) -> ModelInfo:
        groups = [([*group.sources], [*group.targets]) for group in self.manifest.languages]
        method = self.aligner.method if self.aligner else self.family.aligns
        return self._info(
            self.manifest,
            languages=groups,
            max_source_tokens=self.manifest.limits.source_tokens,
            max_target_tokens=self.longest_target,
            default_beam_size=self.manifest.decoding.beam_size,
            alignment_method=method,
            alignment_languages=groups if method else [],
        )


Loaded = Model | AlignerModel
