"""Compares the arguments of a program's string with those of a person's translation."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from wordferry.base.errors import NestingTooDeepError, quoted
from wordferry.text.icu import Choices

_ARGUMENT = re.compile(
    r"""%% | ://[^\s"'<>{}%$]*+(?:%[0-9A-F]{2}[^\s"'<>{}%$]*+)*+
      | (?P<named> (?<!\d)%[A-Za-z_]\w{2,60}+% | \$[A-Za-z_]\w{0,60}+\$ | %\#@\w{1,60}+@
          | \$t\([\w.:-]{1,100}+ | %<\w{1,60}> )
      | (?P<numbered> (?<!\d)%\d(?![\d$]|\.\d|(?<!0)l{0,2}[sdf]) | \$\d(?![\d.,]?\d) )
      | (?: %(?: (?P<place>\d{1,2})\$ | \((?P<key>[\w.\[\]-]{1,60})\) ) | (?<!\d)% | %(?=[sd]\b) )
        [-+0\#,]{0,2} \d{0,3} (?:\.\d{1,2})? (?:hh?|ll?|z)? (?P<type>[sSdiufFg@])
      | (?P<brace> \{\{ \s*+ -?\s*+ | %\{ | \{\s*+ ) (?P<name> \$?[\w.\[\]-]{0,60}+ ) \s*+
        (?: [,:!|][^{}]{0,100}+ )? \} (?P<twice>\})?
      | <(?:x|ph|g|pc|bx|ex|bpt|ept)\s[^<>]*?\bid=["'](?P<code>[^"'<>]{1,100}) """,
    re.VERBOSE,
)
_TAG = re.compile(r"<(/?)([\w-]{1,40}+)(?:\s[^<>]*+)?(?<!/)>")
_STYLES = re.compile(r"(?i)[abipqsu]|em|strong|span|small|big|br|li|[ou]l|code|tt|font|div|h\d")
_CHOICE = re.compile(r"\{\s*+[\w.]++\s*+,\s*+(?!choice)\w++\s*+,\s*+[=\w]++\s*+\{")
_JAVA_CHOICE = re.compile(r"\{(\d{1,2}),\s*+choice\s*+,")
_TYPES = {"S": "s", "@": "s", "i": "d", "u": "d", "F": "f", "g": "f"}
_DATE = re.compile(r"%[-_0^]?[YyBbHIMmeAa](?!\w)")


class Mismatch(NamedTuple):
    message: str
    breaks: bool  # the program would fail or show code; otherwise it only leaves a value out


def mismatch(source: str, target: str, plural: bool = False) -> Mismatch | None:
    """A `plural` form, such as "one", may spell its number out, or show one that its source has."""
    if _DATE.search(source):
        return None
    try:
        wanted, given = _arguments(source), _arguments(target)
        if Choices(source) and not _is_malformed(source) and _is_malformed(target):
            return Mismatch("Its plural or select is not well formed.", True)
    except NestingTooDeepError:
        return None
    styles = {kind for _, kind in wanted}  # in Turkish, %5 is five percent
    given = {n: own for n, own in given.items() if n[1] not in ("%", "$") or n[1] in styles}
    if plural and _differ_by_one(wanted, given):
        return None
    if unknown := [written for name, written in given.items() if name not in wanted]:
        return Mismatch(f"It has {quoted(unknown[0])}, which its source lacks there.", True)
    if _unpaired(target) - _unpaired(source):
        tag = next(iter(_unpaired(target) - _unpaired(source)))
        return Mismatch(f"Its tag <{tag}> has no partner.", True) if f"</{tag}" in source else None
    if lost := [written for name, written in wanted.items() if name not in given]:
        return Mismatch(f"It lacks the source's {quoted(lost[0])}.", False)
    return None


def _arguments(text: str) -> dict[tuple[str, str], str]:
    """How each is written, by its name or place and its type."""
    found, turn = {}, 0
    for part in _parts(text, 0, len(text), Choices(text), 0):
        for each in _ARGUMENT.finditer(_JAVA_CHOICE.sub(r"{\1}", part)):
            name = each["named"] or each["key"] or each["place"] or each["name"] or each["code"]
            if each["numbered"]:
                found[each[0], each[0][0]] = each[0]
            elif not name and (each["type"] or each["brace"]):
                name = str(turn := turn + 1)
            kind = _TYPES.get(each["type"], each["type"]) or (each["brace"] or "").strip("- ")
            if name:
                closed = kind != "{{" or each["twice"]
                found[name, "" if each["key"] else kind if closed else "{"] = each[0]
    for closes, name in _TAG.findall(text):
        if closes and not _STYLES.fullmatch(name):
            found[name, "<"] = f"<{name}>"
    return found


def _parts(text: str, start: int, end: int, choices: Choices, depth: int) -> Iterator[str]:
    """The text without the braces of ICU's branches."""
    for choice in choices.outermost(start, end, depth):
        yield text[start : choice.start]
        yield text[choice.start : text.index(",", choice.start)] + "}"
        for branch in choice.branches:
            yield from _parts(text, branch.start, branch.end, choices, depth + 1)
        start = choice.end
    yield text[start:end]


def _is_malformed(text: str) -> bool:
    choices = Choices(text)
    selectors = (
        [branch.selector for branch in each.branches] for each in choices.outermost(0, len(text), 0)
    )
    rest = _parts(text, 0, len(text), choices, 0)
    return any("other" not in own for own in selectors) or any(map(_CHOICE.search, rest))


def _differ_by_one(wanted: dict[tuple[str, str], str], given: dict[tuple[str, str], str]) -> bool:
    """Those that are taken in turn move up, so they count by their type."""
    first, second = (
        Counter(kind if name.isdecimal() else name for name, kind in own) for own in (wanted, given)
    )
    return (first - second).total() + (second - first).total() == 1


def _unpaired(text: str) -> set[str]:
    tags = Counter(_TAG.findall(text))
    return {name for _, name in tags if tags["", name] != tags["/", name]}
