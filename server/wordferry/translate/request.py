"""What all the sentences of one call share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from wordferry.base.results import Provenance
from wordferry.models.routing import Route
from wordferry.text.flow import LineBreaks
from wordferry.text.glossary import Glossary
from wordferry.text.lexicon import Lexicon
from wordferry.text.markup.registry import Format
from wordferry.text.markup.rules import NO_RULES, TagRules
from wordferry.translate.options import Settings


@dataclass(frozen=True, slots=True)
class TextOptions:
    """How to read a request's texts, as the caller gave it."""

    format: Format = Format.TEXT
    glossary: Sequence[tuple[str, str]] = ()
    split: bool = True
    raw: bool = False
    stored: Sequence[str] = ()  # the names of the server's glossaries
    tags: TagRules = NO_RULES
    breaks: LineBreaks | None = None


@dataclass(frozen=True)
class Request:
    route: Route
    settings: Settings
    options: TextOptions
    glossary: Glossary
    stream: bool
    onward: "Request | None" = None  # the second hop, if this one leads to a pivot

    @property
    def last(self) -> "Request":
        """The hop that writes the translation."""
        return self.onward or self

    def unstreamed(self) -> "Request":
        return replace(self, stream=False, onward=self.onward and self.onward.unstreamed())

    @cached_property
    def provenance(self) -> Provenance:
        own = self.route.provenance
        if not self.onward:
            return own
        return replace(self.onward.provenance, source_language=own.source_language, pivot=own)

    @cached_property
    def lexicon(self) -> Lexicon:
        return Lexicon(
            self.route.model.source_tokenizer.cost, self.route.model.source_tokenizer.has
        )

    @cached_property
    def target_lexicon(self) -> Lexicon:
        return Lexicon(self.route.model.target_tokenizer.cost)


def make_request(
    routes: Sequence[Route],
    settings: Sequence[Settings],
    options: TextOptions,
    glossary: Glossary,
    stream: bool,
) -> Request:
    if len(routes) == 1:
        return Request(routes[0], settings[0], options, glossary, stream)
    onward = Request(routes[1], settings[1], TextOptions(), Glossary(), stream)
    return Request(routes[0], settings[0], options, glossary, False, onward)
