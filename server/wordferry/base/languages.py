"""Normalises BCP 47 language tags and matches a request's tag to a model's."""

from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache

from babel import Locale, UnknownLocaleError
from langcodes import Language, standardize_tag
from langcodes.tag_parser import LanguageTagError

_LONGEST_TAG = 64
_MOST_TAGS_KEPT = 1024
# Members that models offer in place of their macrolanguage, beyond those that CLDR pairs with it.
_MACROLANGUAGES = {"nb": "no", "fuv": "ff", "pbt": "ps", "quy": "qu"}
# Mozilla's one model for these is published as "hbs", for which CLDR has this tag.
SERBO_CROATIAN, ALSO_READ = "sr-Latn", ("bs", "hr", "sr")


def normalize(tag: str) -> str | None:
    """The shortest standard form of a tag ("deu_Latn" gives "de"), or None if it is not one."""
    return _normalize(tag) if len(tag) <= _LONGEST_TAG else None


@lru_cache(maxsize=1024)
def _normalize(tag: str) -> str | None:
    _forget_tags()
    try:
        standard = standardize_tag(tag.strip())
    except LanguageTagError:
        return None
    return standard if Language.get(standard).language else None


def _forget_tags() -> None:
    """langcodes keeps every tag that it has parsed, and callers can make up tags without end."""
    for name in ("_PARSE_CACHE", "_INSTANCES"):
        if len(cache := getattr(Language, name, {})) > _MOST_TAGS_KEPT:
            cache.clear()


def closest(wanted: str, offered: Iterable[str], reading: bool = False) -> str | None:
    """The offered tag that serves `wanted` best, if any does. All tags are normalised."""
    ranks = ((distance(wanted, tag, reading), tag) for tag in offered)
    ranked = [(rank, tag) for rank, tag in ranks if rank is not None]
    return min(ranked, key=lambda pair: pair[0])[1] if ranked else None


@lru_cache(maxsize=16384)
def distance(wanted: str, offered: str, reading: bool = False) -> int | None:
    """0 for the same tag, more for a looser match, None for another language or script.

    A model that is `reading` plain "zh" has met both kinds of character, though it writes one.
    """
    if wanted == offered:
        return 0
    want, offer = Language.get(wanted), Language.get(offered)
    if reading and offered == SERBO_CROATIAN and want.language in ALSO_READ:
        return 10 if want.language != "sr" else 4
    if _spoken(want) != _spoken(offer):
        return None
    relative = want.language != offer.language
    if _script(want) == _script(offer):  # zh-TW is served by zh-Hant
        # The region counts for more, so that fa is pes, Persian, and not fa-AF, Dari.
        region = 1 if offer.territory == want.territory else 2 if offer.territory is None else 3
        return 2 * region + relative
    both_han = {_script(want), _script(offer)} == {"Hans", "Hant"}
    if _leaves_script_open(want) or (reading and both_han and _leaves_script_open(offer)):
        return 8 + relative
    return None


def _leaves_script_open(tag: Language) -> bool:
    """True of sr and zh. Not of hi or bs, whose script goes without saying."""
    implied = standardize_tag(f"{tag.language}-{tag.maximize().script}") == tag.language
    return not (tag.script or tag.territory or implied)


@lru_cache(maxsize=1024)
def script(tag: str) -> str | None:
    """The script that a language is normally written in, such as "Latn"."""
    return _script(Language.get(tag))


def region(tag: str) -> str | None:
    """If the tag names one."""
    return Language.get(tag).territory


def variety(tag: str) -> str:
    """Its language, script and region, without anything that a caller may have made up."""
    own = Language.get(tag)
    return "-".join(filter(None, (own.language, own.script, own.territory)))


@lru_cache(maxsize=1024)
def english_name(tag: str, spoken: bool = False) -> str:
    """Portuguese (Brazil), or as it is `spoken`, Brazilian Portuguese."""
    english = Locale("en")
    name = english.languages.get(tag.replace("-", "_"))
    with suppress(UnknownLocaleError, ValueError):
        if "-" in tag and not (spoken and name):
            own = Locale.parse(tag, sep="-", resolve_likely_subtags=False)
            return own.get_display_name(english) or tag
    return str(name or tag)


def spaces_sentences(tag: str) -> bool:
    """Whether the language puts a space between two sentences."""
    return script(tag) not in ("Hans", "Hant", "Hani", "Jpan", "Hira", "Kana")


def is_right_to_left(tag: str) -> bool:
    return script(tag) in ("Arab", "Hebr", "Thaa", "Syrc", "Nkoo", "Adlm", "Rohg")


def _spoken(tag: Language) -> str:
    """One name for a macrolanguage and the member that it normally means, such as zh and cmn."""
    language = tag.prefer_macrolanguage().language or ""
    return _MACROLANGUAGES.get(language, language)


def _script(tag: Language) -> str | None:
    script = tag.maximize().script
    return "Hang" if script == "Kore" else script  # Korean, with or without Han characters
