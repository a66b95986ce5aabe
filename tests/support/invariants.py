"""Judges a translation's form by rules of its own, which share no code with the server's."""

import re
from collections import Counter

_PLACEHOLDER = re.compile(r"%\([\w.]+\)[sd]|%[sd]\b|%?\{\w+\}|``.+?``|:[\w:]+:`[^`]+`")
_CLOSING = re.compile(r"(\.\.\.|[.?!:…]?)[\s\"”“»)]*\Z")
_ABBREVIATION = re.compile(r"(?<![^\W\d])[^\W\d]{1,4}\.\Z")
_STUTTER = re.compile(r"(?i)\b([^\W\d]{4,}) \1\b")


def broken(source, target):
    """The names of the invariants that a translation into a Latin script breaks."""
    placeholders = [Counter(_PLACEHOLDER.findall(text)) for text in (source, target)]
    own, other = (_PLACEHOLDER.sub("§", text).strip() for text in (source, target))
    signs = [_CLOSING.search(text)[1] for text in (own, other)]
    shortened = {*signs} == {"", "."} and any(map(_ABBREVIATION.search, (own, other)))
    plain = [re.sub(r"(?<=\w)\(\w{1,3}\)", "", text) for text in (own, other)]  # of "item(s)"
    brackets = [Counter(re.findall(r"[()\[\]]", text)) for text in plain]
    quotes = [len(re.findall('["“”„]', text)) % 2 for text in (own, other)]
    digits = [Counter(re.findall(r"\d", text)) for text in (own, other)]
    found = {
        "placeholders": placeholders[0] != placeholders[1],
        "first capital": own[:1].isupper() and other[:1].islower(),
        "closing sign": signs[0] != signs[1] and not shortened,
        "brackets": brackets[0] != brackets[1],
        "quotes": quotes[1] > quotes[0],
        "numbers": bool(digits[0] - digits[1]),
        "stutter": bool(_STUTTER.search(other)) and not _STUTTER.search(own),
    }
    return [name for name, is_broken in found.items() if is_broken]
