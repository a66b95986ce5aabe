"""Shows a file's texts to a person, with their markup as numbered marks, and takes corrections."""

import html
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from wordferry.base.errors import InputError, quoted
from wordferry.text.documents.texts import Text
from wordferry.text.flow import OBJECT, Role, Setting
from wordferry.text.markup.registry import Format
from wordferry.text.markup.xml import NOT_XML
from wordferry.text.units import Document

_MARK = re.compile(r"⟨(\d{1,9})⟩")
_LITERAL = r"⟨\d{1,9}⟩"
_MARKUP = re.compile(
    rf"""{_LITERAL}|<[\w/!?](?:"[^"<]*+"|'[^'<]*+'|[^<>])*+>"""
    r"|&(?!(?:amp|lt|gt|quot|apos|nbsp);)\w++;"
)
_TAG = re.compile(r"<(/?)([^\s/>!?]++)")
_VOID = ("br", "img", "input", "wbr", "embed", "hr")


class _Mark(NamedTuple):
    written: str
    role: Role | None = None
    name: str = ""
    fixed: bool = False  # such as a line break, which no other mark may pass


class Row:
    """A source's own "⟨1⟩" is a mark too, so nothing needs escaping."""

    def __init__(self, text: Text) -> None:
        self._text, document = text, text.document
        in_markup = all(flow.setting is not Setting.CDATA for flow in document.flows)
        self._escapes = document.format is not Format.TEXT and in_markup
        pattern = "|".join([*_unusual(document), _MARKUP.pattern]) if self._escapes else _LITERAL
        self._split = re.compile(f"({pattern})").split  # into words and marks, by turns
        self._marks = [self._mark(written) for written in self._split(document.text)[1::2]]

    def shown(self, side: str) -> str:
        """The text's source or its result."""
        numbers = defaultdict(list)
        for number, mark in reversed([*enumerate(self._marks, 1)]):
            numbers[mark.written].append(number)
        parts = []
        for index, part in enumerate(self._split(side)):
            if index % 2 and (own := numbers[part]):
                parts.append(f"⟨{own.pop() if own[1:] else own[0]}⟩")
            else:
                parts.append(html.unescape(part) if self._escapes else part)
        return "".join(parts)

    def take(self, shown: str, check: bool) -> None:
        """Makes it the text's result. `check` refuses marks whose order would break the file."""
        parts, source = _MARK.split(shown), self._text.document.text
        order = [int(number) - 1 for number in parts[1::2]]
        every = [*range(len(self._marks))]
        once = check and (self._text.codes or "{" not in source)  # a plural may repeat its tags
        if sorted(order if once else {*order}) != every:
            wanted = (
                f"each of the marks ⟨1⟩ to ⟨{len(every)}⟩ once" if every else "no such mark as ⟨1⟩"
            )
            raise self._refusal(shown, f"must have {wanted}")
        if check and not self._is_sound(order):
            raise self._refusal(shown, "has its marks in an order that would break the file")
        if {*NOT_XML.findall(shown)} - {*NOT_XML.findall(source)}:
            raise self._refusal(shown, "has a control character")
        if "]]>" in shown and not self._escapes and self._text.document.format is Format.XML:
            raise self._refusal(shown, "has ]]>, which would end its section")
        if check and not _MARK.sub("", shown).strip():
            raise self._refusal(shown, "is empty")
        parts[::2] = [html.escape(p, quote=False) if self._escapes else p for p in parts[::2]]
        parts[1::2] = [self._marks[number].written for number in order]
        if not self._text.accept("".join(parts)):
            raise self._refusal(shown, "must have each of its marks once")

    def _mark(self, written: str) -> _Mark:
        if self._text.codes and written[0] == "<":
            code = self._text.codes[int(written[1:-1])]
            return _Mark(written, code.role, code.name, code.splits)
        tag, whole = _TAG.match(written), written.endswith("/>") or "</" in written[1:]
        if not tag or whole or tag[2].lower() in _VOID:
            return _Mark(written)
        return _Mark(written, Role.CLOSE if tag[1] else Role.OPEN, tag[2].lower())

    def _is_sound(self, order: Sequence[int]) -> bool:
        """Pairs still nest. A mark with no partner keeps its order, and enters no other pair."""
        openers = dict(self._pairs())
        paired = {*openers, *openers.values()}

        def lone(numbers: Sequence[int]) -> list[tuple[int, int | None]] | None:
            stack: list[int] = []
            found = []
            for number in numbers:
                if number in openers:
                    if not stack or stack.pop() != openers[number]:
                        return None
                elif number in paired:
                    stack.append(number)
                elif (
                    self._marks[number].role in (Role.OPEN, Role.CLOSE) or self._marks[number].fixed
                ):
                    found.append((number, stack[-1] if stack else None))
            return None if stack else found

        return lone(order) == lone(range(len(self._marks)))

    def _pairs(self) -> Iterator[tuple[int, int]]:
        """Each closing mark with its opening one."""
        stack: list[int] = []
        for number, mark in enumerate(self._marks):
            if mark.role is Role.OPEN:
                stack.append(number)
            elif mark.role is Role.CLOSE and stack and self._marks[stack[-1]].name == mark.name:
                yield number, stack.pop()
            elif mark.role is Role.CLOSE:
                stack.clear()

    def _refusal(self, shown: str, problem: str) -> InputError:
        return InputError(f"The translation {quoted(shown)} {problem}.")


def _unusual(document: Document) -> list[str]:
    """Patterns for markup that is more than a plain tag, such as a comment or some code."""
    found = set[str]()
    for flow in document.flows:
        found.update(mark.text for mark in flow.marks)
        kept = (flow.span(*each.span()) for each in re.finditer(OBJECT, flow.text))
        found.update(document.text[start:end] for start, end in kept)
    odd = (each for each in found if each.startswith("<") and not _MARKUP.fullmatch(each))
    return [*map(re.escape, sorted(odd, key=len, reverse=True))]
