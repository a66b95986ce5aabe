"""A Markdown paragraph's words and codes, and the way to write their translation as Markdown."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from markdown_it.token import Token

from wordferry.text.documents.file import Edit, File, edited
from wordferry.text.documents.markdown.attributes import attribute_edits
from wordferry.text.documents.markdown.jsx import Scanner, Tag
from wordferry.text.documents.markdown.parser import Env, read_inline
from wordferry.text.documents.markdown.templates import masked
from wordferry.text.documents.texts import Code, Piece, Render, Text
from wordferry.text.flow import Role
from wordferry.text.markup.registry import Format
from wordferry.text.units import Document

_TITLE = re.compile(r"""\s("(?:[^"\\\n]|\\.)++"|'(?:[^'\\\n]|\\.)++')\s*+\)?\Z""")
_SPECIAL = re.compile(r"[\\*_`\[\]<~$]|&(?=#?\w+;)|!\Z")
_OPENS_BLOCK = re.compile(
    r"(?m)^[ \t]*+(?:\d{1,9}(?=[.)](?:\s|$))"
    r"|(?=[-+*](?:\s|$)|#{1,6}(?:\s|$)|>|[-=_*~`]{3}|[-=]+\s*$|<|!!!|:::|:\s))"
)
_MODULE = re.compile(r"\A(?:i(?=mport )|e(?=xport ))")
_ESCAPE = re.compile(r"\\([!-/:-@\[-`{-~])")
_ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;"}
_BREAK = re.compile(r"(?<!\s)[^\S\n]*+\n\s*+")
_STYLES = {"em": "em", "strong": "strong", "s": "del"}


@dataclass(frozen=True, slots=True)
class Inline:
    """`text` is what the block holds, and `at` gives where each of its offsets is in the file."""

    file: File
    env: Env
    text: str
    at: Callable[[int], int]
    escaped: str = ""  # signs that would end it, or open code
    in_html: bool = False  # where a backslash escapes nothing

    def written(self, start: int, end: int) -> str:
        return self.file.text[self.at(start) : self.at(end)]

    def tokens(self, text: str) -> list[Token]:
        return read_inline(text, self.env)


class Paragraph:
    def __init__(self, inline: Inline) -> None:
        self._inline = inline
        self._spellings: dict[int, str] = {}  # how the source wrote a character
        self._edits: list[Edit] = []  # of the codes that have words of their own
        self._breaks: list[str] = []  # with the next line's marks and indentation
        self._styles: dict[Code, str] = {}  # as HTML, where Markdown's signs would not be read
        pieces = list(self._pieces(inline.tokens(inline.text)))
        self.text: Text = inline.file.add_pieces(pieces, inline.at(0), wraps=True)

    def render(self) -> str:
        """In the plainest spelling that gives the same elements."""
        pieces, inline = self.text.pieces(), self._inline
        if not self.text.changed:
            return edited(inline.file.text, self._edits, inline.at(0), inline.at(len(inline.text)))
        elements = _kinds(inline.tokens(inline.text))
        for careful in range(3):
            probe = "".join(self._spelled(piece, careful) for piece in pieces)
            if careful == 2 or _kinds(inline.tokens(self._masked(probe))) == elements:
                break
        parts, breaks, fresh = [], iter(self._breaks), True
        while pieces and isinstance(last := pieces[-1], str) and not last.strip():
            pieces.pop()
        for index, piece in enumerate(pieces):
            written = self._spelled(piece, careful)
            if isinstance(piece, str):
                written = written.rstrip() if index + 1 == len(pieces) else written
                written = _BREAK.sub("\n", written)
                written = _OPENS_BLOCK.sub(partial(_escaped_opening, fresh), written)
                written = re.sub(r"\n", lambda _: next(breaks, " "), written)
                if inline.escaped:
                    written = re.sub(rf"\\.|([{re.escape(inline.escaped)}])", _escaped, written)
                if "\\" in written:
                    written = _ESCAPE.sub(self._as_entity, written)
                if fresh and inline.env["mdx"]:
                    written = _MODULE.sub(lambda found: f"&#{ord(found[0])};", written)
            parts.append(written)
            fresh = isinstance(piece, Code) and piece.splits and "\n" in written
        return "".join(parts)

    def _masked(self, text: str) -> str:
        return text if self._inline.env["mdx"] else masked(text)

    def _as_entity(self, escape: re.Match[str]) -> str:
        """Python-Markdown has fewer escapes than CommonMark."""
        is_own = self._spellings.get(ord(escape[1])) == escape[0]
        is_read = is_own or not (self._inline.in_html or escape[1] in "<&~$:=")
        return escape[0] if is_read else _ENTITIES.get(escape[1], f"&#{ord(escape[1])};")

    def _spelled(self, piece: Piece, careful: int) -> str:
        if isinstance(piece, Code):
            return self._styles.get(piece, str(piece)) if careful == 2 else str(piece)
        if careful:
            kept = {
                c: s
                for c, s in self._spellings.items()
                if not s.startswith("\\") and chr(c) not in "&<"
            }
            return _SPECIAL.sub(r"\\\g<0>", piece).translate(kept)
        return piece.translate(self._spellings)

    def _pieces(self, tokens: list[Token]) -> Iterator[Piece]:
        inline, done, scanner = self._inline, 0, Scanner(self._inline.text)
        tokens = [token for token in tokens if token.type != "text" and "span" in token.meta]
        for token, following in zip(tokens, [*tokens[1:], None], strict=False):
            start, end = token.meta["span"]
            start, end = start - (token.type == "strong_open"), end + (token.type == "strong_close")
            if start < done:
                continue
            if token.type.endswith("break"):
                start = done + len(inline.text[done:start].rstrip(" "))
            yield inline.text[done:start]
            tag = scanner.tag(start) if token.type == "html_inline" else None
            if tag and tag.hides:
                done = scanner.element(start, tag.name) or len(inline.text)
                yield Code(inline.written(start, done), splits=tag.is_block)
                continue
            written, done = inline.written(start, end), end
            piece = self._tag(tag, start) if tag else self._piece(token, written)
            listed = following and following.type == "attributes" and following.meta["span"]
            if listed and listed[0] == end and isinstance(piece, Code):
                own, done = inline.written(*listed), listed[1]
                piece = replace(piece, written=partial(_joined, piece, own))
            if isinstance(piece, Code) and not isinstance(piece.written, str):
                self._edits.append((inline.at(start), inline.at(done), piece.written))
            yield piece
        yield inline.text[done:]

    def _tag(self, tag: Tag, start: int) -> Code:
        file, at = self._inline.file, self._inline.at
        edits = [*attribute_edits(file, tag, at)]
        render = partial(edited, file.text, edits, at(start), at(tag.end))
        written = render if edits else render()
        if tag.is_block:
            return Code(written, splits=True)
        if tag.is_empty or tag.name in ("img", "input"):
            return Code(written)
        return Code(written, Role.CLOSE if tag.closes else Role.OPEN, tag.name)

    def _piece(self, token: Token, written: str) -> Piece:
        role = {1: Role.OPEN, -1: Role.CLOSE}.get(token.nesting or token.meta.get("nesting", 0))
        if token.type == "softbreak":
            self._breaks.append(written)
            return "\n"
        if token.type == "text_special":
            if len(token.content) != 1 or token.content == "\n":
                return Code(written)
            self._spellings[ord(token.content)] = written
            return token.content
        if token.type in ("hardbreak", "split"):
            return Code(written, splits=True)
        if "words" in token.meta:
            return Code(self._link(token), role, token.tag)
        if token.type == "footnote_ref" or written.startswith(("<!--", "{/*")):
            return Code(written, Role.POINT)
        code = Code(written, None if token.markup == "autolink" else role, token.tag)
        if token.tag in _STYLES:
            self._styles[code] = f"<{'/' * (role is Role.CLOSE)}{_STYLES[token.tag]}>"
        return code

    def _link(self, token: Token) -> Render:
        """An image, or the end of a link. A label that was also its words is now written out."""
        inline, (start, middle), end = self._inline, token.meta["words"], token.meta["span"][1]
        label, ending = inline.written(start, middle), inline.written(middle, end)
        rest = titled(inline.file, ending, inline.at(middle))
        words = None
        if token.type == "image":
            own = Inline(
                inline.file,
                inline.env,
                inline.text[start:middle],
                lambda at: inline.at(start + at),
                inline.escaped,
            )
            words = Paragraph(own)

        def render() -> str:
            changed = (words or self).text.changed
            after = f"][{label}]" if changed and ending in ("]", "][]") else rest()
            return f"![{words.render()}{after}" if words else after

        return render


def titled(file: File, written: str, offset: int) -> Render:
    """A link's ending or definition, with its title translated."""
    if not (found := _TITLE.search(written[-2000:])):
        return lambda: written
    start, end = (len(written) - len(found.string) + at for at in found.span(1))
    quote, title = found[1][0], found[1][1:-1].replace("\\" + found[1][0], found[1][0])
    text = file.add(Document(title, Format.TEXT), offset)

    def render() -> str:
        escaped = text.result.replace(quote, "\\" + quote)
        return written[: start + 1] + escaped + written[end - 1 :] if text.changed else written

    return render


def _joined(code: Code, attributes: str) -> str:
    return f"{code}{attributes}"


def _escaped(found: re.Match[str]) -> str:
    return "\\" * bool(found[1]) + found[0]


def _escaped_opening(starts_line: bool, found: re.Match[str]) -> str:
    return found[0] + "\\" * (starts_line or found.start() > 0)


def _kinds(tokens: list[Token]) -> Counter[str]:
    return Counter(
        t.type for t in tokens if not t.type.startswith("text") and t.type != "softbreak"
    )
