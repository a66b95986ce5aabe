"""Writes the inline codes of TMX and XLIFF as the tags and placeholders of a plain text."""

import re
from collections import Counter
from collections.abc import Iterator
from xml.etree.ElementTree import Element

CHARACTER = "x-character"  # the type of a <ph> with the number of a character that XML cannot hold

_OPENING, _CLOSING = ("bpt", "bx", "sc"), ("ept", "ex", "ec")
_ALONE, _AROUND = ("ph", "x", "it", "ut"), ("g", "pc", "hi")
_NAMES = ("rid", "startRef", "i", "id", "x")
_TAG = re.compile(r"</?[a-zA-Z0-9][^<>]*>")
_PLACEHOLDER = re.compile(r"[%$#{][^\s<>]{1,100}|\{\{[^{}<>]{1,100}\}\}")
_HEX = re.compile(r"(?i)0{0,4}(?:[01]?[0-9a-f]|fff[ef])")


def plain_sides(source: Element, target: Element) -> tuple[str, str]:
    """A code keeps its own text if that is a tag or a placeholder, and is numbered otherwise.

    One that only the target has is left out, as no text could give it a value.
    """
    if not (len(source) or len(target)):
        return (source.text or "").strip(), (target.text or "").strip()
    known: dict[tuple[str, str], str] = {}
    first = "".join(_Side(known, True).parts(source)).strip()
    return first, "".join(_Side(known, False).parts(target)).strip()


class _Side:
    def __init__(self, known: dict[tuple[str, str], str], is_source: bool) -> None:
        self._known, self._is_source = known, is_source
        self._unnamed = Counter[str]()

    def parts(self, element: Element) -> Iterator[str]:
        yield element.text or ""
        for child in element:
            native = "".join(child.itertext()) or child.get("equiv-text") or child.get("equiv", "")
            if child.tag == "cp" or child.get("type") == CHARACTER:
                number = child.get("hex", native)
                yield chr(int(number, 16)) if _HEX.fullmatch(number) else ""
            elif child.tag in _AROUND:
                name = self._name(child, "around")
                yield self._code(name, "<{}>", "")
                yield from self.parts(child)
                yield self._code(name, "</{}>", "")
            elif child.tag in _ALONE:
                yield self._code(self._name(child, native), "<{}/>", native)
            elif child.tag in _OPENING or child.tag in _CLOSING:
                form = "<{}>" if child.tag in _OPENING else "</{}>"
                yield self._code(self._name(child, form), form, native)
            else:
                yield from self.parts(child)
            yield child.tail or ""

    def _name(self, code: Element, kind: str) -> str:
        """What links it to its partner, and to its twin in the other language."""
        if name := next(filter(None, map(code.get, _NAMES)), ""):
            return name
        self._unnamed[kind] += 1
        return f"{kind.replace('/', '')} {self._unnamed[kind]}"

    def _code(self, name: str, form: str, native: str) -> str:
        known, readable = self._known, _TAG.fullmatch(native) or _PLACEHOLDER.fullmatch(native)
        if not self._is_source:
            return native if readable and native in known.values() else known.get((name, form), "")
        opener = known.get((name, "<{}>"), "") if form == "</{}>" else ""
        number = opener[1:-1] if opener[1:-1].isdecimal() else len(known) + 1
        first = known.setdefault((name, form), native if readable else form.format(number))
        return known.setdefault((native, ""), native) if readable else first
