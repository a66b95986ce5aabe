"""Finds the end of a tag of HTML or JSX, and of an expression in braces."""

import re
from collections.abc import MutableMapping
from typing import NamedTuple

from wordferry.base.results import Span
from wordferry.base.threads import checkpoint
from wordferry.text.documents.markdown.templates import MASK
from wordferry.text.markup.html import BLOCKS, UNTOUCHED, is_kept

_NAME = re.compile(r"<(/?)([a-zA-Z][\w.:-]*+(?=[\s/>{])|(?=>))")
_ATTRIBUTE = re.compile(
    r"""\s*+(?: (?P<end>/?>) | (?=\{)
      | (?P<name>[\w:@#.\[\]-]++)
        (?: \s*+=\s*+ (?: (?P<value>"[^"]*+"|'[^']*+') | (?=\{) | [^\s"'<>`]++ ) )? )""",
    re.VERBOSE,
)
_SCRIPT = re.compile(
    r"""[{}] | "(?:[^"\\\n]|\\.){0,2000}+" | (?<!\w)'(?:[^'\\\n]|\\.){0,2000}+'
      | `(?:[^`\\]|\\.)*+` | /\*(?:[^*/]++|\*(?!/)|/(?!\*))*+\*/ | (?<=\s)//[^\n]*+""",
    re.VERBOSE | re.DOTALL,
)
_RAW = UNTOUCHED | {"pre", "textarea", "CodeBlock", "Code", "Mermaid"}
_MOST_ATTRIBUTES = 100


class Tag(NamedTuple):
    name: str  # in lower case, unless it is a component's
    end: int
    closes: bool
    is_empty: bool
    values: dict[str, Span]  # of the attributes that have one in quotes, with those
    hides: bool  # its element's content is no prose

    @property
    def is_component(self) -> bool:
        return not self.name[:1].islower()

    @property
    def is_block(self) -> bool:
        return self.name in BLOCKS


class Scanner:
    """It remembers what it has found, so that no text is read once for each brace."""

    def __init__(self, text: str) -> None:
        self.text, self.closers = text, dict[int, int]()  # the ends of those that are due
        self._ends: dict[int, int] = {}
        self._elements: dict[str, dict[int, int]] = {}

    def expression(self, start: int) -> int:
        """The end of the one that opens there, or 0."""
        if mask := MASK.match(self.text, start):
            return mask.end()
        opened = []
        for sign in _SCRIPT.finditer(self.text, start) if start not in self._ends else ():
            checkpoint()
            if sign[0] == "{" and not MASK.match(self.text, sign.start()):
                if self._ends.get(sign.start()) == 0:
                    break
                opened.append(sign.start())
                self._ends[sign.start()] = 0
            elif sign[0] == "}":
                self._ends[opened.pop()] = sign.end()
                if not opened:
                    break
        return self._ends[start]

    def tag(self, start: int) -> Tag | None:
        if not (opening := _NAME.match(self.text, start)):
            return None
        at, values = opening.end(), dict[str, Span]()
        name = opening[2].lower() if opening[2].isupper() and opening[2][1:] else opening[2]
        for _ in range(_MOST_ATTRIBUTES):
            if not (found := _ATTRIBUTE.match(self.text, at)):
                break
            at = found.end()
            if found["end"]:
                own = (self._value(values.get(each)) for each in ("translate", "class"))
                opens = not opening[1] and found["end"] == ">"
                hides = opens and (name in _RAW or is_kept(name, *own))
                return Tag(name, at, bool(opening[1]), found["end"] == "/>", values, hides)
            if found["value"]:
                values[found["name"].replace("className", "class")] = found.span("value")
            elif self.text.startswith("{", at) and not (at := self.expression(at)):
                break
        return None

    def element(self, start: int, name: str) -> int:
        """The end of the one whose tag opens there, or 0."""
        if name not in self._elements and len(self._elements) < _MOST_ATTRIBUTES:
            ends, opened = self._elements.setdefault(name, {}), list[int]()
            tags = re.compile(rf"(?i)<{re.escape(name)}(?![\w.:-])|</{re.escape(name)}\s*+>")
            for tag in tags.finditer(self.text):
                if tag[0][1] != "/":
                    opened.append(tag.start())
                elif opened:
                    ends[opened.pop()] = tag.end()
        return self._elements.get(name, {}).get(start, 0)

    def _value(self, span: Span | None) -> str:
        return self.text[span[0] + 1 : span[1] - 1] if span else ""


def scanner_of(text: str, env: MutableMapping[str, object], name: str) -> Scanner:
    known = env.get(name)
    if not (isinstance(known, Scanner) and known.text is text):
        known = env[name] = Scanner(text)
    return known
