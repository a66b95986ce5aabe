"""Tells whether markup that arrives through a pipe is a document, or a text on each line."""

from collections.abc import Iterator
from html.parser import HTMLParser
from itertools import chain

_VOID = "area base br col embed hr img input link meta source track wbr"


class _Elements(HTMLParser):
    """Follows which elements are open, in HTML or XML."""

    def __init__(self, html: bool) -> None:
        super().__init__()
        self._void = _VOID.split() if html else []
        self._open: list[str] = []

    def leaves_open(self, line: str) -> bool:
        self.feed(line)
        return bool(self._open) or self.rawdata.startswith("<")

    def handle_starttag(self, tag: str, attrs: object) -> None:
        if tag not in self._void:
            self._open.append(tag)

    def handle_endtag(self, tag: str) -> None:
        while tag in self._open and self._open.pop() != tag:
            pass

    def handle_decl(self, decl: str) -> None:
        self._open.append("")  # a doctype or a declaration opens a whole document

    handle_pi = handle_decl  # type: ignore[assignment]

    def parse_marked_section(self, i: int, report: int = 1) -> int:
        end = self.rawdata.find("]>", i)  # the parser's own raises at a keyword that it lacks
        return end if end < 0 else end + 2


def lines_then_document(texts: Iterator[str], html: bool) -> Iterator[tuple[str, bool]]:
    """Yields (text, is it a document): each line that stands alone, as soon as it has arrived.

    From a line that leaves a tag, an element or a comment open, the rest is one document.
    """
    elements = _Elements(html)
    held: list[str] = []
    for text in texts:
        *ended, rest = text.split("\n")
        for index, end in enumerate(ended):
            line, held = "".join([*held, end, "\n"]), []
            if elements.leaves_open(line):
                yield "".join(chain([line, "\n".join([*ended[index + 1 :], rest])], texts)), True
                return
            yield line.removeprefix("\ufeff").rstrip("\r\n"), False
        held.append(rest)
    if last := "".join(held):
        whole = elements.leaves_open(last + "\n") or "\r" in last.rstrip()
        yield (last, True) if whole else (last.rstrip("\r"), False)
