"""Reads sentence pairs from a translation memory in TMX, a unit at a time."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element, ParseError, XMLPullParser

from wordferry.base.errors import InputError, summarize
from wordferry.text.tables.language_names import Tag, parse_tag

_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
_NATIVE_CODE = {"bpt", "ept", "it", "ph", "ut"}


def read_tmx(
    texts: Iterator[str], name: str, source: str | None, target: str | None
) -> Iterator[tuple[str, str]]:
    """With no languages given, a memory must have two. A unit that lacks one is an empty pair."""
    asked, seen, found = [source, target], dict[str, None](), False
    for stated, sides in _units(texts, name):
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


def _units(texts: Iterator[str], name: str) -> Iterator[tuple[str, dict[str, str]]]:
    """Each with the language that the header calls the source."""
    parser: XMLPullParser[Element] = XMLPullParser(["start", "end"])
    stated, body = "", Element("")
    try:
        for text in texts:
            parser.feed(text)
            for kind, element in parser.read_events():  # type: ignore[misc]
                assert isinstance(element, Element)
                if element.tag == "header":
                    stated = element.get("srclang", "")
                elif element.tag == "body":
                    body = element
                elif element.tag == "tu" and kind == "end":
                    sides = (
                        (v.get(_LANGUAGE) or v.get("lang", ""), v.find("seg"))
                        for v in element.iter("tuv")
                    )
                    yield (
                        stated,
                        {
                            tag: " ".join("".join(_words(seg)).split())
                            for tag, seg in sides
                            if seg is not None
                        },
                    )
                    body.clear()
        parser.close()
    except (ParseError, RecursionError) as error:
        raise InputError(f"{name} is not well-formed TMX: {error}.") from None


def _words(element: Element) -> Iterator[str]:
    yield element.text or ""
    for child in element:
        yield from () if child.tag in _NATIVE_CODE else _words(child)
        yield child.tail or ""
