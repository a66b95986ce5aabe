"""Normalises BCP 47 language tags and matches a request's tag to a model's."""

from collections.abc import Iterable
from functools import lru_cache

from langcodes import Language, standardize_tag
from langcodes.tag_parser import LanguageTagError

_LONGEST_TAG = 64


def normalize(tag: str) -> str | None:
    """The shortest standard form of a tag ("deu_Latn" gives "de"), or None if it is not one."""
    return _normalize(tag) if len(tag) <= _LONGEST_TAG else None


@lru_cache(maxsize=1024)
def _normalize(tag: str) -> str | None:
    try:
        standard = standardize_tag(tag.strip())
    except LanguageTagError:
        return None
    return standard if Language.get(standard).language else None


def closest(wanted: str, offered: Iterable[str]) -> str | None:
    """The offered tag that serves `wanted` best, if any does. All tags are normalised."""
    ranked = [(rank, tag) for tag in offered if (rank := distance(wanted, tag)) is not None]
    return min(ranked, key=lambda pair: pair[0])[1] if ranked else None


@lru_cache(maxsize=16384)
def distance(wanted: str, offered: str) -> int | None:
    """0 for the same tag, more for a looser match, None for another language or script."""
    if wanted == offered:
        return 0
    want, offer = Language.get(wanted), Language.get(offered)
    if want.prefer_macrolanguage().language != offer.prefer_macrolanguage().language:
        return None
    if want.maximize().script == offer.maximize().script:  # zh-TW is served by zh-Hant
        return 1 if offer.territory == want.territory else 2 if offer.territory is None else 3
    return 4 if offer.script is None and offer.territory is None else None
