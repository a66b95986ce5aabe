"""Finds ICU MessageFormat's plural and select arguments, in text that may not be ICU at all."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from wordferry.text.flow import check_depth

MAX_NESTING = 16

_HEAD = re.compile(
    r"\{\s*+[\w.]++\s*+,\s*+(plural|selectordinal|select)\s*+,(?:\s*+offset\s*+:\s*+\d++)?"
)
_SELECTOR = re.compile(r"\s*+(=?[\w.-]++)\s*+\{")
_TAIL = re.compile(r"\s*+\}")
_BRACE = re.compile(r"''|'[{}#][^']{0,200}'|[{}]")  # apostrophes quote syntax


@dataclass(frozen=True, slots=True)
class Branch:
    selector: str
    start: int  # inside the braces
    end: int


@dataclass(frozen=True, slots=True)
class Choice:
    start: int
    end: int
    counts: bool  # whether # stands for a number
    branches: tuple[Branch, ...]


class Choices:
    def __init__(self, text: str) -> None:
        self._text = text
        self._closers: dict[int, int] = {}  # by the offset of the opening brace
        if _HEAD.search(text):
            opened = []
            for brace in _BRACE.finditer(text):
                if brace[0] == "{":
                    opened.append(brace.start())
                elif brace[0] == "}" and opened:
                    self._closers[opened.pop()] = brace.start()

    def __bool__(self) -> bool:
        return bool(self._closers)

    def outermost(self, start: int, end: int, depth: int) -> Iterator[Choice]:
        while self._closers and (head := _HEAD.search(self._text, start, end)):
            start = head.end()
            if choice := self._choice(head):
                check_depth(depth + 1, "ICU messages", choice.start, MAX_NESTING)
                yield choice
                start = choice.end

    def _choice(self, head: re.Match[str]) -> Choice | None:
        branches, at = [], head.end()
        while (selector := _SELECTOR.match(self._text, at)) and selector.end() - 1 in self._closers:
            branches.append(Branch(selector[1], selector.end(), self._closers[selector.end() - 1]))
            at = branches[-1].end + 1
        if not branches or not (tail := _TAIL.match(self._text, at)):
            return None
        return Choice(head.start(), tail.end(), head[1] != "select", tuple(branches))
