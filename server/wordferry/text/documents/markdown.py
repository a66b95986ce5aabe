"""GitHub's Markdown. Code, raw HTML, link targets and labels stay as they are."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate
from urllib.parse import unquote

from markdown_it.token import Token

from wordferry.base.results import WarningCode
from wordferry.base.threads import checkpoint
from wordferry.text.documents.catalogues.entries import Entry, Kind
from wordferry.text.documents.catalogues.yaml_reading import read_documents, spell
from wordferry.text.documents.file import File, Write
from wordferry.text.documents.fragments import linked_fragments
from wordferry.text.documents.markdown_inline import Inline, Paragraph, titled
from wordferry.text.documents.markdown_parser import Env, read_blocks, read_inline
from wordferry.text.documents.texts import Render

_PROSE_KEYS = {
    "title",
    "subtitle",
    "description",
    "summary",
    "excerpt",
    "abstract",
    "sidebar_label",
    "linktitle",
}
_OPENING = re.compile(r"\[[ xX]\]\s++|\[!\w+\]\s*+")  # of a task, and of an alert
_OWN_ID = re.compile(r"\{[#:][^{}]{1,200}\}\Z")
_DIRECTIVE = re.compile(r":::|\{\{[<%].*\}\}\Z|\{%.*%\}\Z")  # a line of a site generator's
_TOML = re.compile(r"\+\+\+\r?\n.*?\n\+\+\+(?=\s)", re.DOTALL)

_Line = tuple[int, str]  # its offset in the file


def read(file: File) -> Write:
    hidden = _TOML.match(file.text)
    visible = re.sub(r"[^\r\n]", "", hidden[0]) + file.text[hidden.end() :] if hidden else file.text
    tokens, env = read_blocks(file, visible)
    linked, slugs, cursor = (
        {*linked_fragments(file.text), *map(unquote, file.source.anchors)},
        Counter[str](),
        0,
    )
    for before, token in zip([None, *tokens], tokens, strict=False):
        checkpoint()
        if token.type == "front_matter":
            _front_matter(file, token)
        elif token.type == "definition" and token.map:
            start = file.line_starts[token.map[0]]
            written = file.text[start : _line_end(file, token.map[1] - 1)].rstrip()
            file.replace(start, start + len(written), titled(file, written, start))
        elif token.type == "inline" and before and token.map and token.content:
            in_cell, anchor = before.tag in ("td", "th"), ""
            lines = _locate(file, token, before, cursor)
            if before.type == "heading_open":
                slugs[slug := _slug(read_inline(token.content, env))] += 1
                slug += f"-{slugs[slug] - 1}" * (slugs[slug] > 1)
                anchor = slug if slug in linked and not _OWN_ID.search(token.content) else ""
            for run in _prose(lines):
                _paragraph(file, env, run, in_cell, anchor)
            cursor = lines[-1][0] + len(lines[-1][1]) if lines else cursor
    return file.write


def _front_matter(file: File, token: Token) -> None:
    assert token.map
    start, end = file.line_starts[1], file.line_starts[token.map[1] - 1]
    for document in read_documents(file, start, end):
        for entry in document.leaves() if document.nests else ():
            if entry.kind is Kind.TEXT and entry.name.lower() in _PROSE_KEYS:
                render = file.message(entry.text, entry.value[0], entry.name)
                file.replace(*entry.value, partial(_spelled, file, entry, render))


def _spelled(file: File, entry: Entry, render: Render) -> str:
    return spell(file, entry, render())


def _line_end(file: File, number: int) -> int:
    return file.line_starts[number + 1] if number + 1 < len(file.line_starts) else len(file.text)


def _locate(file: File, token: Token, block: Token, cursor: int) -> list[_Line]:
    """A block's lines, without the marks of the quotes and lists that it is in."""
    assert token.map
    lines = []
    for number, line in enumerate(token.content.split("\n"), token.map[0]):
        start, end, line = (
            max(file.line_starts[number], cursor),
            _line_end(file, number),
            line.lstrip(" \t"),
        )
        if block.tag in ("td", "th"):
            at = file.text.find(line := line.replace("|", "\\|"), start, end)
        elif block.markup.startswith("#"):
            at = file.text.find(line, file.text.index("#", start) + len(block.markup), end)
        else:
            at = file.text.rfind(line, start, end)
        if at < 0:
            file.warn(
                WarningCode.UNTRANSLATED,
                "This block's layout is not understood, so it stays.",
                start,
            )
            return []
        lines.append((at, line))
    return lines


def _prose(lines: Sequence[_Line]) -> Iterator[list[_Line]]:
    """The runs of lines to translate."""
    run: list[_Line] = []
    for index, (at, line) in enumerate(lines):
        if not index and (opening := _OPENING.match(line)):
            at, line = at + opening.end(), line[opening.end() :]
        if index + 1 == len(lines) and line.endswith("}"):
            line = _OWN_ID.sub("", line).rstrip()
        if line and not _DIRECTIVE.match(line):
            run.append((at, line))
        elif run:
            yield run
            run = []
    if run:
        yield run


def _paragraph(file: File, env: Env, lines: list[_Line], in_cell: bool, anchor: str) -> None:
    """A heading that is linked to keeps its old name, as an anchor."""
    starts = list(accumulate((len(line) + 1 for _, line in lines[:-1]), initial=0))
    text = "\n".join(line for _, line in lines).rstrip(" \t")

    def at(offset: int) -> int:
        index = bisect_right(starts, offset) - 1
        return lines[index][0] + offset - starts[index]

    paragraph = Paragraph(Inline(file, env, text, at, in_cell))
    file.replace(at(0), at(len(text)), partial(_anchored, paragraph, anchor))


def _anchored(paragraph: Paragraph, anchor: str) -> str:
    return f'<a id="{anchor}"></a>' * bool(anchor and paragraph.text.changed) + paragraph.render()


def _slug(heading: list[Token]) -> str:
    """As GitHub makes it."""
    words = "".join(t.content for t in heading if t.type in ("text", "text_special", "code_inline"))
    return re.sub(r"[^\w\- ]", "", words.strip().lower()).replace(" ", "-")
