"""What all the sentences of one call share."""

from collections.abc import Sequence
from dataclasses import dataclass

from wordferry.align.attention import Heads
from wordferry.options import Settings
from wordferry.routing import Route
from wordferry.text.checks import Checker
from wordferry.text.document import Format
from wordferry.text.glossary import Glossary
from wordferry.text.lexicon import Lexicon


@dataclass(frozen=True, slots=True)
class TextOptions:
    """How to read a request's texts, as the caller gave it."""

    format: Format = Format.TEXT
    glossary: Sequence[tuple[str, str]] = ()
    split: bool = True
    raw: bool = False


@dataclass(frozen=True, slots=True)
class Request:
    route: Route
    settings: Settings
    options: TextOptions
    glossary: Glossary
    stream: bool
    heads: Heads = ()  # of attention; known only in a call that may need them

    @property
    def lexicon(self) -> Lexicon:
        return Lexicon(self.route.model.source_tokenizer.cost)

    @property
    def checker(self) -> Checker:
        return Checker(self.route.source_tag, self.route.target_tag)
