"""Collects what a parser finds into flows."""

from array import array

import regex

from wordferry.text.flow import OBJECT, Flow, Mark, Role, Setting

_PROSE = regex.compile(r"(?:\p{L}{2},? \p{L}{2,40}+|\p{Lo}{2})\p{STerm}(?![!-~])")
_CODE = regex.compile(
    r"""(?m)[{}=\\|`^]|\w[(\[_]|</?\w|->|::|;[ \t\r]*+$|\s--?[a-z]"""
    r"""|^[ \t]*+(?:[$#%]|//|/\*|>>>|\w++>)|\A\s*+\p{Ll}|\d:\d\d:\d\d"""
)


class FlowBuilder:
    """Takes a document's parts in order. What it is not given stays as it is."""

    def __init__(self, document: str) -> None:
        self.flows: list[Flow] = []
        self._document = document
        self._start_flow()

    def text(self, start: int, end: int) -> None:
        if start < end:
            self._texts.append(self._document[start:end])
            self._starts.extend(range(start, end))
            self._ends.extend(range(start + 1, end + 1))

    def reference(self, start: int, end: int, meaning: str) -> None:
        """An entity or a character reference."""
        self._texts.append(meaning if len(meaning) == 1 else OBJECT)
        self._starts.append(start)
        self._ends.append(end)

    def untouched(self, start: int, end: int) -> None:
        """An inline element whose content is not to be translated."""
        self.reference(start, end, OBJECT)

    def empty(self, start: int, end: int) -> None:
        """An element with no content: an image or a variable if it is set off like a word."""
        before = self._texts[-1][-1] if self._texts else " "
        after = self._document[end : end + 1]
        if (before.isspace() or before in '(["“‘„«') and not after.isalnum() and after != "<":
            self.untouched(start, end)
        else:
            self.mark(start, end, Role.POINT)

    def mark(self, start: int, end: int, role: Role, name: str = "") -> None:
        """An opening tag pairs with the closing tag of the same name."""
        mark = Mark(len(self._starts), role, self._document[start:end], start)
        if role is Role.OPEN:
            self._open.append((name, len(self._marks)))
        elif role is Role.CLOSE:
            if self._open and self._open[-1][0] == name:
                _, mark.partner = self._open.pop()
                self._marks[mark.partner].partner = len(self._marks)
            else:  # what overlaps gets no partner, and so keeps its order
                self._open.clear()
        self._marks.append(mark)

    def end_flow(
        self, setting: Setting = Setting.ELEMENT, wraps: bool = False, prose_only: bool = False
    ) -> None:
        """With `prose_only`, as in <pre>, a flow that may be code or output stays as it is."""
        text = "".join(self._texts)
        if text.strip() and not (prose_only and (_CODE.search(text) or not _PROSE.search(text))):
            self.flows.append(
                Flow(self._document, text, self._starts, self._ends, self._marks, setting, wraps)
            )
        if text or self._marks:
            self._start_flow()

    def _start_flow(self) -> None:
        self._texts: list[str] = []
        self._starts, self._ends = array("I"), array("I")
        self._marks: list[Mark] = []
        self._open: list[tuple[str, int]] = []
