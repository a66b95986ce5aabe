"""Reads the translations that people have passed from XLIFF 1.2 or 2."""

from collections.abc import Iterable, Iterator
from xml.etree.ElementTree import Element

from wordferry.text.documents.catalogues.xliff import is_persons
from wordferry.text.memory.codes import plain_sides
from wordferry.text.memory.directions import Directed, Wanted
from wordferry.text.pairs import Pair
from wordferry.text.tables.xml_units import language_of, read_units


def read(texts: Iterable[str], name: str, wanted: Wanted) -> Iterator[Directed]:
    for unit, around, line in read_units(texts, name, "XLIFF", ("xliff",), ("trans-unit", "unit")):
        stated = {key: value for each in (*around, unit) for key, value in each.items()}
        first = stated.get("source-language") or stated.get("srcLang") or wanted.source
        key = unit.get("id", "")
        key = unit.get("resname") or unit.get("name") or "" if key.isdecimal() else key
        for holder in unit.findall("segment") or [unit]:
            source, target = holder.find("source"), holder.find("target")
            if source is None or target is None or stated.get("translate") == "no":
                continue
            last = stated.get("target-language") or stated.get("trgLang") or language_of(target)
            last = last or wanted.target
            if _is_passed(holder, target) and wanted.takes(first, last):
                pair = Pair(*plain_sides(source, target), key)
                if pair.source != pair.target:
                    yield Directed(first, last, pair, line)


def _is_passed(holder: Element, target: Element) -> bool:
    state = holder.attrib if holder.tag == "segment" else target.attrib
    return is_persons(state, holder.get("approved", ""))
