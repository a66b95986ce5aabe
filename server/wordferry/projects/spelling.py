"""Spells a language in a path as the platform that reads the file wants it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from babel import Locale, UnknownLocaleError
from babel.core import get_global

FIELD = "{lang}"

_TAG = re.compile(
    r"(?:b\+)?([a-z]{2,3})(?:[-_+]([A-Z][a-z]{3}|han[st]|latn|cyrl))?"
    r"(?:[-_+]r?([A-Z]{2}|\d{3})|[-_]([a-z]{2}))?(?:@(latin|cyrillic))?"
)
_ANDROID = re.compile(r"(?:^|/)(?:values|raw|xml)-(?:[\w+-]*-)?\{lang\}")
_UNDERSCORED = re.compile(r"\.(?:po|properties|arb)$|(?:^|/)(?:_locales|LC_MESSAGES)/")
_LOWER = re.compile(r"(?:^|/)content(?:/|\.\{lang\})")  # Hugo's
_VARIANTS = {"latin": "Latn", "cyrillic": "Cyrl"}
_OLD_CODES = {"he": "iw", "id": "in", "yi": "ji"}  # by which Android looks for them
_CHINESE = {"zh": ("Hans", "CN"), "zh-CN": ("Hans", "CN"), "zh-TW": ("Hant", "TW")}
_CHINESE |= {"zh-Hans": ("Hans", "CN"), "zh-Hant": ("Hant", "TW")}


def tag_of(name: str) -> str:
    """The BCP 47 tag that a name in a path spells. Empty if it is no known language's."""
    if not (found := _TAG.fullmatch(name)):
        return ""
    code = next((new for new, old in _OLD_CODES.items() if old == found[1]), found[1])
    script, region = found[2] or _VARIANTS.get(found[5], ""), (found[3] or found[4] or "").upper()
    is_known = _is_language(code) and (not region or region in Locale("en").territories)
    return "-".join(filter(None, (code, script.title(), region))) if is_known else ""


@cache
def _is_language(code: str) -> bool:
    """Many words of three letters, such as "src" and "api", are codes of rare languages."""
    with suppress(UnknownLocaleError, ValueError):
        return bool(Locale(code))
    return len(code) == 2 and code in get_global("language_aliases")


def is_android(pattern: str) -> bool:
    return bool(_ANDROID.search(pattern.replace("\\", "/")))


def spellings(tag: str, pattern: str) -> list[str]:
    """The platform's own first, and then the others under which its files may be there."""
    own = [*_own(tag, pattern)]
    usual = [tag, tag.replace("-", "_"), tag.lower(), tag.lower().replace("-", "_")]
    return [*dict.fromkeys(own if is_android(pattern) else [*own, *usual])]


def _own(tag: str, pattern: str) -> Iterator[str]:
    code, *rest = re.split("[-_]", tag)
    script = next((part.title() for part in rest if len(part) == 4), "")
    region = next((part.upper() for part in rest if len(part) != 4), "")
    chinese = _CHINESE.get(tag)
    if is_android(pattern):
        if chinese and script:
            script, region = "", chinese[1]
        for own in dict.fromkeys((_OLD_CODES.get(code, code), code)):
            if not (script or region.isdigit()):
                yield own + f"-r{region}" * bool(region)
        yield "+".join(["b", *tag.split("-")])
    elif f"{FIELD}.lproj" in pattern:
        yield f"zh-{chinese[0]}" if chinese else tag
    elif _UNDERSCORED.search(pattern):
        variant = next((name for name, own in _VARIANTS.items() if own == script), "")
        if variant and pattern.endswith(".po"):
            yield "_".join(filter(None, (code, region))) + f"@{variant}"
        yield tag.replace("-", "_")
    elif _LOWER.search(pattern):
        yield tag.lower()
