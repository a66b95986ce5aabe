"""Has docutils find a page's prose. No directive runs, so none reads a file."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cache
from typing import Any, NamedTuple

from docutils import frontend, nodes, utils
from docutils.parsers.rst import Parser, states, tableparser
from docutils.statemachine import StringList

from wordferry.base.threads import checkpoint
from wordferry.text.documents.rst import directives
from wordferry.text.documents.rst.directives import Part
from wordferry.text.documents.rst.tables import Table, table_of

_OPTION = re.compile(r":([\w-]++):(?:\s++|$)")
_DIRECTIVE = re.compile(r"\.\. ++([^\W_]++(?:[-._+:][^\W_]++)*+) ?::(?: ++|$)")
_TOCTREE_TITLE = re.compile(r"(\w[^<>]*?)\s*+<[^<>]++>")
_DESCRIBING_FIELD = re.compile(r"(?:param|arg|key|raise|except|return|yield|[ic]?var)")
_WORDS = re.compile(r"[A-Z][a-z]++\Z|[^\W\d_]++ [^\W\d_]")
_LARGEST_TABLE = 200_000  # characters


class Sort(Enum):
    PROSE = auto()
    TITLE = auto()
    PLAIN = auto()  # it can have no markup


class Found(NamedTuple):
    sort: Sort
    line: int  # its first, from 0
    text: str  # without its indentation
    overlined: bool = False


@dataclass
class Findings:
    texts: list[Found] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    faults: list[tuple[int, str]] = field(default_factory=list)  # lines that could not be read
    machines: list[Any] = field(default_factory=list)  # idle nested ones
    in_glossary: bool = False


def read_blocks(lines: Sequence[str]) -> Findings:
    settings = frontend.get_default_settings(Parser)
    settings.report_level = settings.halt_level = 5
    settings.file_insertion_enabled = settings.raw_enabled = False
    document: Any = utils.new_document("", settings)
    document.findings = found = Findings()

    def note(message: Any) -> None:
        if message["level"] >= 3 and message.next_node(nodes.literal_block):
            found.faults.append(
                (message.get("line", 1) - 1, message[0].astext().partition("\n")[0])
            )

    document.reporter.attach_observer(note)
    machine: Any = states.RSTStateMachine(_classes(), "Body")
    machine.run([*lines], document)
    return found


@cache
def _classes() -> Any:
    return tuple(type(each.__name__, (_Noting, each), {}) for each in states.state_classes)


class _Noting:
    """Comes before each of docutils' states."""

    document: Any
    state_machine: Any
    nested_parse: Any

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.nested_sm_kwargs = {"state_classes": _classes(), "initial_state": "Body"}

    @property
    def nested_sm_cache(self) -> list[Any]:
        return self._findings.machines

    @property
    def _findings(self) -> Findings:
        findings: Findings = self.document.findings
        return findings

    def inline_text(self, text: str, lineno: int) -> tuple[list[Any], list[Any]]:
        self._add(Sort.PROSE, lineno - 1, text)
        return [], []

    def section(self, title: str, source: str, style: Any, lineno: int, messages: Any) -> None:
        self._findings.texts.append(Found(Sort.TITLE, lineno - 1, title, isinstance(style, tuple)))

    def term(self, lines: Sequence[str], lineno: int) -> tuple[list[Any], list[Any]]:
        """One that a glossary defines is referred to by its words."""
        if _WORDS.search(lines[0]) and " : " not in lines[0] and not self._findings.in_glossary:
            self._add(Sort.PROSE, lineno - 1, lines[0])
        return [nodes.term()], []

    def field(self, match: re.Match[str]) -> tuple[Any, bool]:
        body, _, offset, finished = self.state_machine.get_first_known_indented(match.end())
        if _DESCRIBING_FIELD.match(match[0], 1) or directives.is_prose(" ".join(body[:3])):
            self._parse(body, offset)
        return nodes.field(), finished

    def table(self, isolate: Any, parser: Any) -> tuple[list[Any], bool]:
        block, _, finished = isolate()
        first = self.state_machine.abs_line_number() - len(block)
        try:
            if sum(map(len, block)) > _LARGEST_TABLE:
                raise tableparser.TableMarkupError("The table is too large.")
            self._findings.tables += [table_of(block, parser(), first)] if block else []
        except tableparser.TableMarkupError as error:
            self._findings.faults.append((first, " ".join(error.args)))
        return [], finished

    def explicit_construct(self, match: re.Match[str]) -> Any:
        """docutils would call its own method for a directive."""
        if found := _DIRECTIVE.match(match.string):
            return self.directive(found)
        return super().explicit_construct(match)  # type: ignore[misc]

    def directive(self, match: re.Match[str], **_: Any) -> tuple[list[Any], bool]:
        machine, name = self.state_machine, match[1].lower()
        block, _indent, offset, finished = machine.get_first_known_indented(
            match.end(), strip_top=0
        )
        block.disconnect()
        blank = next((n for n, line in enumerate(block) if n and not line), len(block))
        options = next((n for n in range(blank) if _OPTION.match(block[n])), blank)
        self._options(block[options:blank], offset + options)
        argument, content = directives.parts_of(name, " ".join(block[blank : blank + 4]))
        if argument is Part.VERSION:
            block[0] = block[0].partition(" ")[2].lstrip()
        if argument in (Part.PROSE, Part.VERSION) and options == blank:
            blank = 0
        elif argument in (Part.PROSE, Part.VERSION):
            self._parse(block[:options], offset)
        elif argument is Part.TITLE and block and not directives.is_label(name, block[0]):
            self._add(Sort.PROSE, offset, "\n".join(block[:options]))
        if content is Part.PROSE:
            was, self._findings.in_glossary = self._findings.in_glossary, name == "glossary"
            self._parse(block[blank:], offset + blank)
            self._findings.in_glossary = was
        for number, line in enumerate(block, offset) if name == "toctree" else ():
            if titled := _TOCTREE_TITLE.fullmatch(line):
                self._add(Sort.PLAIN, number, titled[1])
        return [], finished

    def _options(self, lines: StringList, offset: int) -> None:
        starts = [n for n, line in enumerate(lines) if _OPTION.match(line)]
        for start, end in zip(starts, [*starts[1:], len(lines)], strict=False):
            name, _, first = lines[start][1:].partition(":")
            if (name in ("alt", "caption") and " " in first.strip()) or name == "alt":
                value = "\n".join(line.strip() for line in [first, *lines[start + 1 : end]])
                self._add(Sort.PLAIN, offset + start, value)

    def _parse(self, block: StringList, offset: int) -> None:
        if any(block):
            self.nested_parse(block, offset, nodes.section(), match_titles=True)

    def _add(self, sort: Sort, line: int, text: str) -> None:
        checkpoint()
        line += len(text) - len(text.lstrip("\n"))
        self._findings.texts += [Found(sort, line, text.strip())] if text.strip() else []
