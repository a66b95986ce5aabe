"""Finds the model, and its language tokens, for a request."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from wordferry.base.errors import (
    InputTooLongError,
    InvalidFieldError,
    UnknownLanguagePairError,
    UnknownModelError,
    quoted,
    summarize,
)
from wordferry.base.languages import closest, distance, normalize
from wordferry.base.manifest import SourceLanguage, TargetLanguage
from wordferry.base.results import Provenance
from wordferry.engine.backend import Job
from wordferry.models.model import Model


@dataclass(frozen=True, slots=True)
class Direction:
    """What a request asks for. An empty source or model is left to the server."""

    source: str
    target: str
    model: str = ""


@dataclass(frozen=True, slots=True)
class Route:
    model: Model
    source_tag: str
    target_tag: str
    source: SourceLanguage
    target: TargetLanguage

    @property
    def provenance(self) -> Provenance:
        return Provenance(self.model.name, self.model.digest, self.source_tag, self.target_tag)

    def check_length(self, what: str, tokens: int, limit: int, advice: str) -> None:
        if tokens > limit:
            raise InputTooLongError(
                f"The {what} has {tokens:,} tokens and {self.model.name} takes at most {limit:,}. "
                + advice
            )

    def framed(self, tokens: Sequence[int]) -> tuple[int, ...]:
        """A sentence as the encoder reads it."""
        return (*self.target.prompt, *self.source.before, *tokens, *self.source.after)

    def control_tokens(self) -> tuple[int, ...]:
        """The forced tokens that only steer the model. Any after them are part of the text."""
        piece = self.model.target_tokenizer.piece
        return tuple(takewhile(lambda token: piece(token) is None, self.target.forced))

    def forced_job(self, source: Sequence[int], target: Sequence[int]) -> Job:
        """Takes the model through a given translation, and its end token."""
        tokens = (*target, self.model.manifest.decoding.end_token)
        return Job(
            source=self.framed(source),
            forced=self.control_tokens(),
            prefix=tokens,
            max_length=len(tokens),
        )


def find_route(models: Sequence[Model], direction: Direction) -> Route:
    """The closest match to the languages; of equally close models, the first."""
    if not direction.target.strip():
        raise InvalidFieldError("target_language", 'is required; give a tag such as "de".')
    target = language_tag("target_language", direction.target)
    source = language_tag("source_language", direction.source) if direction.source else None
    eligible = [model for model in models if direction.model in ("", model.name)]
    if direction.model and not eligible:
        raise UnknownModelError(
            f"No loaded model is named {quoted(direction.model)}. Loaded: "
            f"{summarize([model.name for model in models]) or 'none that translates'}."
        )
    routes = [
        Route(model, tag, target_tag, group.sources[tag], group.targets[target_tag])
        for model in eligible
        for group in model.manifest.languages
        if (target_tag := closest(target, group.targets))
        for tag in ([closest(source, group.sources, True)] if source else group.sources)
        if tag
    ]
    if not routes:
        who = (
            f"{direction.model} does not translate"
            if direction.model
            else "No loaded model translates"
        )
        pair = f"{source}→{target}" if source else f"into {target}"
        raise UnknownLanguagePairError(
            f"{who} {pair}. Loaded: {describe_pairs(eligible)}. Add one with "
            "`wordferry serve MODEL`."
        )
    if source is None and len(sources := {route.source_tag: None for route in routes}) > 1:
        raise InvalidFieldError(
            "source_language", f"is required, since {summarize([*sources])} all lead to {target}."
        )
    return min(
        routes,
        key=lambda route: (
            distance(target, route.target_tag) or 0,
            distance(source or route.source_tag, route.source_tag, True) or 0,
        ),
    )


def describe_pairs(models: Sequence[Model]) -> str:
    pairs = []
    for group in (group for model in models for group in model.manifest.languages):
        if len(group.sources) * len(group.targets) <= 12:
            pairs += [f"{source}→{target}" for source in group.sources for target in group.targets]
        else:
            pairs.append(f"({summarize([*group.sources], 4)})→({summarize([*group.targets], 4)})")
    return summarize([*dict.fromkeys(pairs)], 20) or "no translation model"


def language_tag(field: str, text: str) -> str:
    tag = normalize(text)
    if tag is None:
        raise InvalidFieldError(field, f'is {quoted(text)}, not a BCP 47 tag such as "de".')
    return tag
