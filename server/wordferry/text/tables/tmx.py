"""Reads sentence pairs from a translation memory in TMX, a unit at a time."""

from collections.abc import Iterable, Iterator
from xml.etree.ElementTree import Element

from wordferry.base.errors import InputError, summarize
from wordferry.text.tables.language_names import Tag, parse_tag
from wordferry.text.tables.xml_units import language_of, read_units

_NATIVE_CODE = {"bpt", "ept", "it", "ph", "ut"}


def units(texts: Iterable[str], name: str) -> Iterator[tuple[Element, Element, int]]:
    """Each <tu> after the file's header, and then its last line."""
    header = Element("header")
    for unit, _, line in read_units(texts, name, "TMX", ("tmx",), ("header", "tu")):
        if unit.tag == "header":
            header = unit
        else:
            yield header, unit, line


def read_tmx(
    texts: Iterator[str], name: str, source: str | None, target: str | None
) -> Iterator[tuple[str, str]]:
    """With no languages given, a memory must have two. A unit that lacks one is an empty pair."""
    asked, seen, found = [source, target], dict[str, None](), False
    for header, unit, _ in units(texts, name):
        stated = header.get("srclang", "")
        segments = ((language_of(side), side.find("seg")) for side in unit.iter("tuv"))
        sides = {t: " ".join("".join(_words(s)).split()) for t, s in segments if s is not None}
        seen |= dict.fromkeys(sides)
        asked[0] = asked[0] or (
            stated
            if _pick(sides, stated)
            else next((t for t in sides if not _pick({t: "?"}, asked[1])), None)
        )
        if not target:
            others = {tag.partition("-")[0] for tag in seen if not _pick({tag: "?"}, asked[0])}
            if len(others) > 1:
                raise InputError(
                    f"{name} has {summarize([*seen])}. Choose two with --from and --to."
                )
            asked[1] = next(iter(others), None)
        first, second = (_pick(sides, tag) for tag in asked)
        found |= bool(first and second)
        yield (first, second) if first and second else ("", "")
    if not found:
        there = summarize([*seen]) or "none"
        raise InputError(f"{name} has no unit in both {asked[0]} and {asked[1]}. It has {there}.")


def _pick(sides: dict[str, str], wanted: str | None) -> str:
    """The side that is closest to a language."""
    if not (tag := parse_tag(wanted or "")):
        return ""
    ranks = ((tag.distance(parse_tag(own) or Tag(own)), text) for own, text in sides.items())
    return min(
        ((rank, text) for rank, text in ranks if rank is not None),
        key=lambda each: each[0],
        default=(0, ""),
    )[1]


def _words(element: Element) -> Iterator[str]:
    yield element.text or ""
    for child in element:
        yield from () if child.tag in _NATIVE_CODE else _words(child)
        yield child.tail or ""
