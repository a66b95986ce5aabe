"""Reads a language as people name it in a file: "de-AT", "ger" or "Deutsch (Österreich)"."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

from babel import Locale, UnknownLocaleError
from babel.core import get_global

_TAG = re.compile(r"([a-z]{2,3})(?:[-_ ]([a-z]{4}))?(?:[-_ ]([a-z]{2}|\d{3}))?", re.IGNORECASE)
_NAMED_IN = ("en", "de", "fr", "es")  # besides the languages of the pair


@dataclass(frozen=True, slots=True)
class Tag:
    language: str
    script: str = ""
    region: str = ""

    def __str__(self) -> str:
        return "-".join(filter(None, (self.language, self.script, self.region)))

    def distance(self, offered: "Tag") -> int | None:
        """Lower for a closer match, and None for another language or script."""
        if offered.language != self.language or offered._written_in() != self._written_in():
            return None
        return 0 if offered.region == self.region else 2 if offered.region else 1

    def _written_in(self) -> str:
        likely = get_global("likely_subtags")
        full = likely.get(f"{self.language}_{self.region}") or likely.get(self.language)
        return self.script or (str(full).split("_")[1] if full else "")


@lru_cache(maxsize=1024)
def parse_tag(text: str) -> Tag | None:
    """Of three letters, only the codes that have one of two: the rest are too often words."""
    if not (found := _TAG.fullmatch(text)):
        return None
    language, script, region = (part or "" for part in found.groups())
    language = str(get_global("language_aliases").get(language.lower(), language.lower()))
    language = {"nb": "no", "fil": "tl"}.get(language, language)
    english = _locale("en")
    known = (
        len(language) == 2
        and language in english.languages
        and (not script or script.title() in english.scripts)
        and (not region or region.upper() in (*english.territories, "UK"))
    )
    return Tag(language, script.title(), region.upper().replace("UK", "GB")) if known else None


class LanguageNames:
    """The names that CLDR gives languages, regions and scripts in a few languages."""

    def __init__(self, languages: Iterable[str]) -> None:
        self._languages: dict[str, Tag] = {}
        self._regions = {"us": "US", "usa": "US", "uk": "GB"}
        self._scripts: dict[str, str] = {}
        for locale in filter(None, map(_locale, dict.fromkeys((*languages, *_NAMED_IN)))):
            for code, name in locale.languages.items():
                if tag := parse_tag(code):
                    self._languages.setdefault(_plain(name), tag)
            for table, names in (
                (self._regions, locale.territories),
                (self._scripts, locale.scripts),
            ):
                table.update({_plain(name): code for code, name in names.items()} | table)

    def find(self, text: str) -> Tag | None:
        plain = _plain(text)
        if tag := parse_tag(plain) or self._languages.get(plain):
            return tag
        words = plain.split()[:8]
        for cut in range(1, len(words)):
            name, rest = " ".join(words[:cut]), " ".join(words[cut:])
            for language, more in ((name, rest), (rest, name)):
                if (tag := self._languages.get(language)) and (tag := self._with(tag, more)):
                    return tag
        return None

    def _with(self, tag: Tag, more: str) -> Tag | None:
        if more in self._scripts:
            return Tag(tag.language, self._scripts[more], tag.region)
        if (own := parse_tag(more)) and own.language == tag.language:  # "German (de-AT)"
            return own
        return parse_tag(f"{tag.language}-{self._regions.get(more, more)}")


@cache
def _locale(language: str) -> Any:
    with suppress(UnknownLocaleError, ValueError):
        return Locale(language)
    return None


def _plain(name: str) -> str:
    return " ".join(re.sub(r"[()\[\],_-]", " ", name).casefold().split())
