"""What offices need to know of a language: its full tag, its kind of script and its direction."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Literal

import regex
from langcodes import Language

from wordferry.base.languages import is_right_to_left, script
from wordferry.text.documents.file import File

Kind = Literal["latin", "asian", "complex"]  # each has its own language, font, size and weight

_ASIAN = ("Hans", "Hant", "Jpan", "Hang")
_COMPLEX = "Deva Beng Guru Gujr Orya Taml Telu Knda Mlym Sinh Thai Laoo Khmr Mymr Tibt"
_RIGHT = r"\p{Bidi_Class=R}\p{Bidi_Class=AL}"
_RIGHT_TO_LEFT, _LEFT_TO_RIGHT = regex.compile(f"[{_RIGHT}]"), regex.compile(r"\p{Bidi_Class=L}")
_STRETCH = regex.compile(rf"(\p{{Bidi_Class=L}}(?:[^{_RIGHT}]*[\p{{Bidi_Class=L}}\d])?)")


@lru_cache(maxsize=256)
def with_region(tag: str) -> str:
    """Spelling dictionaries go by such tags as de-DE, and not by de."""
    full = Language.get(tag).maximize()
    told = full.script if full.language in ("sr", "az", "uz", "bs") else None
    return "-".join(filter(None, (full.language, told, full.territory)))


@lru_cache(maxsize=256)
def kind_of(tag: str) -> Kind:
    if is_right_to_left(tag) or (own := script(tag) or "Latn") in _COMPLEX.split():
        return "complex"
    return "asian" if own in _ASIAN else "latin"


def is_mirrored(file: File) -> bool:
    return is_right_to_left(file.translated_from) != is_right_to_left(file.target)


def reads_right_to_left(words: str, usually: bool) -> bool:
    """Words in the other direction's letters alone, such as code, keep that direction."""
    own, other = (_RIGHT_TO_LEFT, _LEFT_TO_RIGHT) if usually else (_LEFT_TO_RIGHT, _RIGHT_TO_LEFT)
    return usually if own.search(words) or not other.search(words) else not usually


def stretches(words: str) -> Iterator[str]:
    """Of a text that reads from right to left: the names and the like in it, and the rest."""
    return filter(None, _STRETCH.split(words))
