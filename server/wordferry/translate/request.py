"""What all the sentences of one call share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

from wordferry.base.results import Formality, Match, MemoryUse, Provenance
from wordferry.models.routing import Route
from wordferry.text.flow import LineBreaks
from wordferry.text.glossary import Glossary
from wordferry.text.lexicon import Lexicon
from wordferry.text.markup.registry import Format
from wordferry.text.markup.rules import NO_RULES, TagRules
from wordferry.text.memory.exact import ExactFinder
from wordferry.text.memory.files import MemoryFile
from wordferry.text.memory.index import Index
from wordferry.text.memory.lookup import Lookup
from wordferry.text.pairs import Pair
from wordferry.translate.options import Settings
from wordferry.translate.steps import Steps


@dataclass(frozen=True, slots=True)
class TmOptions:
    """As the caller gave them. The .proto files define each field."""

    stored: Sequence[str] = ()
    files: Sequence[MemoryFile] = ()
    pairs: Sequence[Pair] = ()
    adapt: bool = True
    threshold: float = 0.0

    @property
    def given(self) -> bool:
        return bool(self.stored or self.files or self.pairs)

    @property
    def leans(self) -> bool:
        """Whether near matches may sway the model."""
        return self.adapt and self.threshold < 1


NO_TM = TmOptions()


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
    tm: TmOptions = NO_TM
    background: str = ""  # for a language model
    formality: Formality = Formality.DEFAULT


class Adapts(Protocol):
    def entries(self, matches: Sequence[Match]) -> Steps[list[bytes]]: ...


@dataclass(frozen=True, slots=True)
class Memories:
    """A call's translation memories, for its two languages."""

    indexes: Sequence[Index]
    threshold: float = 0.0  # the least similarity of a match
    adapter: Adapts | None = None  # None where only exact matches are used


@dataclass(frozen=True)
class Request:
    route: Route
    settings: Settings
    options: TextOptions
    glossary: Glossary
    stream: bool
    onward: "Request | None" = None  # the second hop, if this one leads to a pivot
    memories: Memories | None = None

    @property
    def last(self) -> "Request":
        """The hop that writes the translation."""
        return self.onward or self

    def unstreamed(self) -> "Request":
        return replace(self, stream=False, onward=self.onward and self.onward.unstreamed())

    @cached_property
    def provenance(self) -> Provenance:
        own = first = self.route.provenance
        if self.onward:
            own = replace(self.onward.provenance, source_language=own.source_language, pivot=first)
        if not self.memories:
            return own
        prompt = self.route.model.prompt
        adapts = self.memories.adapter or (
            prompt and prompt.shows_examples and self.options.tm.leans
        )
        return replace(own, memory=MemoryUse.ADAPTED if adapts else MemoryUse.EXACT_ONLY)

    @cached_property
    def lookup(self) -> Lookup | None:
        if not (own := self.memories):
            return None
        languages, repairs = (self.route.source_tag, self.last.route.target_tag), own.threshold < 1
        exact = ExactFinder(own.indexes, languages, self.lexicon, self.glossary, repairs)
        return Lookup(exact, own.threshold, bool(own.adapter))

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
    memories: Memories | None,
) -> Request:
    if len(routes) == 1:
        return Request(routes[0], settings[0], options, glossary, stream, None, memories)
    onward = Request(routes[1], settings[1], TextOptions(), Glossary(), stream)
    return Request(routes[0], settings[0], options, glossary, False, onward, memories)
