"""What all the sentences of one call share."""

from collections.abc import Sequence
from dataclasses import dataclass

from wordferry.models.routing import Route
from wordferry.text.formats.registry import Format
from wordferry.text.glossary import Glossary
from wordferry.text.lexicon import Lexicon
from wordferry.translate.checks import Checker
from wordferry.translate.options import Settings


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

    @property
    def lexicon(self) -> Lexicon:
        return Lexicon(self.route.model.source_tokenizer.cost)

    @property
    def checker(self) -> Checker:
        return Checker(self.route.source_tag, self.route.target_tag)
