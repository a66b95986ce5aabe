"""Finds a page's prose, and leaves its code, its link targets and its generator's syntax."""

import re
from array import array
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate

from markdown_it.token import Token

from wordferry.base.results import WarningCode
from wordferry.base.threads import checkpoint
from wordferry.text.documents.file import LINE_END, File, Write
from wordferry.text.documents.markdown.attributes import attribute_edits
from wordferry.text.documents.markdown.block_rules import MODULE
from wordferry.text.documents.markdown.front_matter import read_front_matter
from wordferry.text.documents.markdown.headings import Headings, without_attributes
from wordferry.text.documents.markdown.inline import Inline, Paragraph, titled
from wordferry.text.documents.markdown.parser import read_blocks
from wordferry.text.documents.markdown.templates import masked
from wordferry.text.documents.tabs import is_name
from wordferry.text.documents.texts import Text

_OPENING = re.compile(r"\[[ xX]\]\s++|\[!\w+\][+-]?\s*+")  # of a task, and of an alert
_FENCE = re.compile(r"(?ms)^[ \t]*+(`{3,}+|~{3,}+).*?(?:^[ \t]*+\1|\Z)")

_Line = tuple[int, str]  # its offset in the file


def read(file: File) -> Write:
    """Docusaurus reads a `.md` file as MDX, which an import shows."""
    is_mdx = bool(MODULE.search(file.text) and MODULE.search(_FENCE.sub("", file.text)))
    _Reader(file, is_mdx).read()
    return file.write


def read_mdx(file: File) -> Write:
    _Reader(file, True).read()
    return file.write


class _Reader:
    def __init__(self, file: File, is_mdx: bool) -> None:
        head = read_front_matter(file)
        body = file.text[head:] if is_mdx else masked(file.text[head:])
        self._file, self._text = file, re.sub(r"[^\r\n]", " ", file.text[:head]) + body
        self._starts = array("I", [0, *(end.end() for end in LINE_END.finditer(self._text))])
        lengths = (len(line) + 1 for line in LINE_END.split(self._text))
        self._parsed_starts = array("I", accumulate(lengths, initial=0))
        self._tokens, self._env = read_blocks(file, self._text, is_mdx)
        self._headings, self._cursor = Headings(file, self._env), 0

    def read(self) -> None:
        file = self._file
        for before, token in zip([None, *self._tokens], self._tokens, strict=False):
            checkpoint()
            if token.type == "definition" and token.map:
                start = self._starts[token.map[0]]
                written = file.text[start : self._line_end(token.map[1] - 1)].rstrip()
                file.replace(start, start + len(written), titled(file, written, start))
            elif token.type == "title":
                start, end = map(self._in_file, token.meta["title"])
                title, escaped = self._text[start:end], "[]" * (token.tag == "bracketed")
                if not (token.tag == "label" and is_name(title)):
                    self._paragraph([(start, title)], escaped, token)
            elif token.type == "tags":
                for tag in token.meta["tags"]:
                    file.edits += attribute_edits(file, tag, self._in_file)
            elif token.type == "inline" and before and token.map and token.content:
                self._inline(token, before)

    def _inline(self, token: Token, block: Token) -> None:
        lines, is_heading = self._locate(token, block), block.type == "heading_open"
        self._cursor = lines[-1][0] + len(lines[-1][1]) if lines else self._cursor
        if prose := [*_prose(lines, is_heading)]:
            text = self._paragraph(prose, "|" * (block.tag in ("td", "th")), token)
            if is_heading:
                self._headings.keep(token.content, block.tag, (prose[0][0], self._cursor), text)

    def _in_file(self, offset: int) -> int:
        """The parser's lines all end in one character."""
        line = bisect_right(self._parsed_starts, offset) - 1
        return self._starts[line] + offset - self._parsed_starts[line]

    def _line_end(self, number: int) -> int:
        return self._starts[number + 1] if number + 1 < len(self._starts) else len(self._text)

    def _locate(self, token: Token, block: Token) -> list[_Line]:
        """A block's lines, without the marks of the quotes and lists that it is in."""
        assert token.map
        lines, text = [], self._text
        for number, line in enumerate(token.content.split("\n"), token.map[0]):
            start, end = max(self._starts[number], self._cursor), self._line_end(number)
            line = line.lstrip(" \t")
            if block.tag in ("td", "th"):
                at = text.find(line := line.replace("|", "\\|"), start, end)
            elif block.markup.startswith("#"):
                at = text.find(line, text.index("#", start) + len(block.markup), end)
            else:
                at = text.rfind(line, start, end)
            if at < 0:
                message = "This block's layout is not understood, so it stays."
                self._file.warn(WarningCode.UNTRANSLATED, message, start)
                return []
            lines.append((at, line))
        return lines

    def _paragraph(self, lines: list[_Line], escaped: str, token: Token) -> Text:
        starts = list(accumulate((len(line) + 1 for _, line in lines[:-1]), initial=0))
        text = "\n".join(line for _, line in lines).rstrip(" \t")

        def at(offset: int) -> int:
            index = bisect_right(starts, offset) - 1
            return lines[index][0] + offset - starts[index]

        escaped, quoted = escaped + "{}<" * self._env["mdx"], token.tag == "quoted"
        in_html = bool(token.map and token.map[0] in self._env["html_lines"])
        paragraph = Paragraph(Inline(self._file, self._env, text, at, escaped, in_html))
        self._file.replace(at(0), at(len(text)), partial(_rendered, paragraph, quoted))
        return paragraph.text


def _prose(lines: Sequence[_Line], is_heading: bool) -> Iterator[_Line]:
    for index, (at, line) in enumerate(lines):
        if not index and (opening := _OPENING.match(line)):
            at, line = at + opening.end(), line[opening.end() :]
        if is_heading and index + 1 == len(lines):
            line = without_attributes(line)
        if line:
            yield at, line


def _rendered(paragraph: Paragraph, quoted: bool) -> str:
    return paragraph.render().replace('"', "'") if quoted else paragraph.render()
