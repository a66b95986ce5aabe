"""What a request asks for, and a loaded model with its tokens for those languages."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from wordferry.base.errors import (
    InputTooLongError,
    InvalidFieldError,
    quoted,
)
from wordferry.base.languages import closest, normalize
from wordferry.base.manifest import SourceLanguage, TargetLanguage
from wordferry.base.results import Provenance
from wordferry.engine.backend import Job
from wordferry.models.model import Model

AUTO = "auto"  # as a source language: detect it


@dataclass(frozen=True, slots=True)
class Direction:
    """What a request asks for. An empty source or model is left to the server."""

    source: str
    target: str
    model: str = ""

    @property
    def detects(self) -> bool:
        return self.source.lower() == AUTO

    @property
    def is_open(self) -> bool:
        return self.detects or not self.source

    @property
    def target_tag(self) -> str:
        if not self.target.strip():
            raise InvalidFieldError("target_language", 'is required; give a tag such as "de".')
        return language_tag("target_language", self.target)


@dataclass(frozen=True, slots=True)
class Hop:
    """A model's name, and two of its own languages."""

    model: str
    source: str
    target: str


@dataclass(frozen=True)
class Route:
    model: Model
    source_tag: str
    target_tag: str
    source: SourceLanguage
    target: TargetLanguage
    hop: int = 0  # its place among the routes of one call

    @classmethod
    def of(cls, model: Model, hop: Hop, place: int = 0) -> "Route":
        groups = model.manifest.languages
        if model.prompt:  # which is told the languages in words
            tags = [hop.source, hop.target]
            if not model.prompt.varieties:
                tags = [closest(tag, model.prompt.languages) or tag for tag in tags]
            return cls(model, tags[0], tags[1], SourceLanguage((), ()), TargetLanguage(), place)
        group = next(g for g in groups if hop.source in g.sources and hop.target in g.targets)
        sides = group.sources[hop.source], group.targets[hop.target]
        return cls(model, hop.source, hop.target, *sides, place)

    @property
    def provenance(self) -> Provenance:
        return Provenance(self.model.name, self.model.digest, self.source_tag, self.target_tag)

    @cached_property
    def heads(self) -> tuple[tuple[int, int], ...]:
        """Those that align, as a job names them."""
        return tuple([(head.layer, head.head) for head in self.model.heads])

    def check_length(self, what: str, tokens: int, limit: int, advice: str) -> None:
        if tokens > limit:
            raise InputTooLongError(
                f"The {what} has {tokens:,} tokens and {self.model.name} takes at most {limit:,}. "
                + advice
            )

    def framed(self, tokens: Sequence[int]) -> tuple[int, ...]:
        """A sentence as the encoder reads it."""
        return (*self.target.prompt, *self.source.before, *tokens, *self.source.after)

    @cached_property
    def control_tokens(self) -> tuple[int, ...]:
        """The forced tokens that only steer the model. Any after them are part of the text."""
        piece = self.model.target_tokenizer.piece
        return tuple(takewhile(lambda token: piece(token) is None, self.target.forced))

    @property
    def longest_source(self) -> int:
        """In tokens, before it is framed."""
        return self.model.manifest.limits.source_tokens - len(self.framed(()))

    def forced_job(self, source: Sequence[int], target: Sequence[int]) -> Job:
        """Takes the model through a given translation, and its end token."""
        tokens = (*target, self.model.manifest.decoding.end_token)
        return Job(
            source=self.framed(source),
            forced=self.control_tokens,
            prefix=tokens,
            max_length=len(tokens),
            hop=self.hop,
        )

    def watching_job(self, source: Sequence[int], target: Sequence[int]) -> Job:
        """The same for the attention of the heads that align, and no scores."""
        return self.forced_job(source, target).but(heads=self.heads, scored=not self.heads)


def language_tag(field: str, text: str) -> str:
    tag = normalize(text)
    if tag is None:
        raise InvalidFieldError(field, f'is {quoted(text)}, not a BCP 47 tag such as "de".')
    return tag
