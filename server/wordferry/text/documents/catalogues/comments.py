"""Finds what a catalogue's authors have written for the translator of each entry."""

import re
from bisect import bisect_right

from wordferry.base.threads import checkpoint
from wordferry.text.documents import plurals
from wordferry.text.documents.catalogues.entries import Catalogue, Entry, Kind

_LONGEST = 400  # characters
_MOST_LINES = 8
_ADJOINING = re.compile(r"[ \t]*+(?:\r\n?|\n)?[ \t]*+")
_SIGNS = re.compile(r"(?m)^\s*+(?:<!--|/\*+|//+|[#!*]+\.?)|(?:-->|\*+/)\s*\Z")


class Comments:
    """They are read on first use, since only a language model has use for them."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._by_place: dict[int, str] | None = None

    def on(self, entry: Entry) -> str:
        if self._by_place is None:
            self._by_place = self._read()
        return " ".join(self._by_place.get(entry.start, "")[: 4 * _LONGEST].split())[:_LONGEST]

    def _read(self) -> dict[int, str]:
        """The forms of a plural and the items of a list have the comment on the whole."""
        catalogue, found = self._catalogue, {}
        spans = [comment.span() for comment in catalogue.comment.finditer(catalogue.text)]
        todo = [(catalogue.root, "")]
        for parent, on_parent in todo:
            named = {child.name: child for child in parent.children}
            is_one = parent.kind is Kind.LIST or plurals.is_plural(named) or catalogue.bilingual
            for child in parent.children:
                checkpoint()
                lines = catalogue.notes(child, named) or self._above(child, spans)
                own = " ".join(_SIGNS.sub("", line[: 4 * _LONGEST]) for line in lines)
                found[child.start] = own = own or on_parent * is_one
                todo += [(child, own)] * child.nests
        return found

    def _above(self, entry: Entry, spans: list[tuple[int, int]]) -> list[str]:
        """Those that start their lines, with no blank line between them and the entry."""
        file, lines = self._catalogue.file, list[str]()
        last, at = bisect_right(spans, entry.start, key=lambda span: span[1]), entry.start
        for start, end in reversed(spans[max(0, last - _MOST_LINES) : last]):
            if not _ADJOINING.fullmatch(file.text, end, at):
                break
            if file.line_start(start) + len(file.margin(start)) < start:
                break
            lines.insert(0, file.text[start:end])
            at = start
        return lines
