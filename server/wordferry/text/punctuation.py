"""The signs that close a sentence or come in pairs, and how each language writes them."""

from collections import Counter
from dataclasses import dataclass

import regex

from wordferry.base.languages import script

# Each kind, by its Latin form.
_FORMS = {
    ".": ".。．｡।۔։።။។",
    "?": "?？؟",
    "!": "!！",
    ",": ",，、،",
    ":": ":：",
    ";": ";；؛",
    "…": "…",
}
_KINDS = {form: kind for kind, forms in _FORMS.items() for form in forms}
_WIDE = {".": "。", "?": "？", "!": "！", ",": "，", ":": "：", ";": "；"}
_DANDA, _ARABIC = {".": "।"}, {"?": "؟", ",": "،", ";": "؛"}
_BY_SCRIPT = {"Hans": _WIDE, "Hant": _WIDE, "Jpan": _WIDE | {",": "、"}, "Arab": _ARABIC}
_BY_LANGUAGE = {
    **dict.fromkeys(("hi", "bn", "ne", "pa", "as", "or"), _DANDA),
    **dict.fromkeys(("th", "lo"), {".": "", ",": ""}),  # noqa: RUF024 - it is never changed
    "ur": _ARABIC | {".": "۔"},
    "el": {"?": ";", ";": "·"},
    "fr": {sign: "\xa0" + sign for sign in "?!:;"},
    "hy": {".": "։", "?": "։", "!": "։"},
    "am": {".": "።"},
}
_SIGN = "".join(_KINDS)
_ENDING = regex.compile(rf"""(?r)(\s?[{_SIGN}]++)((?:\s?[\p{{Pe}}\p{{Pf}}"'“‘«])*+)\Z""")
_OPENING = {"(": ")", "[": "]", "{": "}", "（": ")", "［": "]", "【": "]"}
_CLOSING = {")": ")", "]": "]", "}": "}", "）": ")", "］": "]", "】": "]"}
BRACKETS = "".join([*_OPENING, *_CLOSING])
_BRACKET = regex.compile(f"[{regex.escape(BRACKETS)}]")
OPTIONAL_ENDING = regex.compile(r"(?<=\p{Ll}{3})\((\p{Ll}{1,3})\)")  # as in "item(s)"
# Also "o(s)", in a text with one of those.
ANY_ENDING = regex.compile(r"(?<=\p{L})\((\p{L}{1,3})\)")
QUOTES = '"“”„«»「」『』'


@dataclass(frozen=True, slots=True)
class Ending:
    kind: str  # one of . ? ! , : ; …, or empty
    start: int
    end: int  # before any closing quotes and brackets


def ending(text: str, language: str) -> Ending:
    if text[-1:].isalnum() or not (found := _ENDING.match(text)):
        return Ending("", len(text), len(text))
    kind = "…" if found[1].endswith("...") else _KINDS[found[1][-1]]
    return Ending("?" if kind == ";" and language[:2] == "el" else kind, *found.span(1))


def written(kind: str, language: str) -> str:
    """Empty where the language writes nothing for it."""
    own = _BY_LANGUAGE.get(language.partition("-")[0]) or _BY_SCRIPT.get(script(language) or "", {})
    return own.get(kind, kind)


def brackets(text: str) -> tuple[Counter[str], str]:
    """The number of pairs of each kind, and the brackets that have no partner."""
    pairs, lone = Counter[str](), list[str]()
    for sign in _BRACKET.findall(text):
        if lone and sign in _CLOSING and _OPENING.get(lone[-1]) == _CLOSING[sign]:
            pairs[_OPENING[lone.pop()]] += 1
        else:
            lone.append(sign)
    return pairs, "".join(lone)


def has_open_quote(text: str) -> bool:
    return bool(sum(map(text.count, QUOTES)) % 2)
