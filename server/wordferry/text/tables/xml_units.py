"""Reads a large XML file of like units, such as TMX or TBX, with one unit in memory at a time."""

from collections.abc import Container, Iterable, Iterator
from functools import lru_cache
from xml.etree.ElementTree import Element, ParseError, XMLPullParser
from xml.parsers.expat import ErrorString

from wordferry.base.errors import BadFileError
from wordferry.base.threads import checkpoint

_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
_MOST_ELEMENTS, _MOST_CHARACTERS, _DEEPEST = 20_000, 4 << 20, 100  # of one unit


def language_of(element: Element) -> str:
    return element.get(_LANGUAGE) or element.get("lang", "")


def read_units(
    texts: Iterable[str], name: str, kind: str, roots: Container[str], units: Container[str]
) -> Iterator[tuple[Element, list[Element], int]]:
    """Each with the elements around it, and its last line. No tag has a namespace.

    What lies outside the units keeps only its attributes.
    """
    parser: XMLPullParser[Element] = XMLPullParser(["start", "end"])
    around: list[Element] = []
    line, inside, elements, characters = 1, 0, 0, 0

    def broken(problem: str) -> BadFileError:
        return BadFileError(f"{name}, line {line:,}: {problem}.")

    try:
        for text in texts:
            parser.feed(text)
            if (characters := characters + len(text)) > _MOST_CHARACTERS:
                raise broken(f"a unit has more than {_MOST_CHARACTERS:,} characters")
            for event, element in parser.read_events():  # type: ignore[misc]
                assert isinstance(element, Element)
                if event == "start":
                    element.tag = tag = _local(element.tag)
                    if not around and tag not in roots:
                        raise broken(f"its root is <{tag[:60]}>, so it is not {kind}")
                    inside, elements = inside + (inside > 0 or tag in units), elements + 1
                    around.append(element)
                    if elements > _MOST_ELEMENTS or len(around) > _DEEPEST:
                        raise broken("a unit has too many elements, or they are nested too deep")
                    continue
                around.pop()
                if inside == 1:
                    checkpoint()
                    yield element, around, line
                if (inside := max(inside - 1, 0)) == 0 and around:
                    del around[-1][0]
                    elements = characters = 0
            line += text.count("\n")
        parser.close()
    except ParseError as error:
        line = error.position[0]
        raise broken(f"it is not well-formed {kind}: {ErrorString(error.code)}") from None


@lru_cache(maxsize=256)
def _local(tag: str) -> str:
    return tag.rpartition("}")[2]
