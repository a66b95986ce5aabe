"""A paragraph of reStructuredText as words and codes, and the way to write its translation."""

import re
from collections.abc import Collection, Iterator, Sequence

from docutils.utils import punctuation_chars as signs

from wordferry.base.threads import checkpoint
from wordferry.text.documents.file import File
from wordferry.text.documents.texts import Code, Piece, Render
from wordferry.text.flow import Role

_BEFORE, _AFTER = (
    rf"\s{signs.openers}{signs.delimiters}",
    rf"\s{signs.closing_delimiters}{signs.delimiters}{signs.closers}",
)
_NAME = r"[^\W_]++(?:[-_+:.][^\W_]++){0,20}+"
_INSIDE = r"(?:[^{0}\\]|\\.|(?<=\s)[{0}](?=\s))++"
_MARKUP = re.compile(
    r"\\(?P<escaped>.)|"
    rf"(?<![^{_BEFORE}])(?:"
    r"``(?=\S)(?:[^`]|`(?!`))++`{2,}+"
    rf"|(?P<role>:{_NAME}:|_)?`(?=[^\s`])(?P<content>{_INSIDE.format('`')})(?<=\S)`"
    rf"(?P<suffix>:{_NAME}:|__?)?"
    r"|(?P<stars>\*\*)(?=\S)(?P<strong>(?:[^*]|\*(?!\*))++)(?<=\S)\*\*"
    rf"|\*(?=\S)(?P<emphasis>{_INSIDE.format('*')})(?<=\S)\*"
    r"|\|(?=\S)[^|]++(?<=\S)\|_{0,2}"
    rf"|\[[\w#*.-]{{1,100}}+\]_|(?<![-_+:.])(?P<word>{_NAME})__?"
    rf")(?![^{_AFTER}])",
    re.DOTALL,
)
_TITLED = re.compile(r"(?s)(.*\S)(\s++<[^<>]++>)")
_LINKS = re.compile(r":(?:external[\w+]*:)?(?:std:)?(?:ref|doc|term|download|any|pep|rfc|source):")
_STRESSES = (":dfn:", ":emphasis:", ":strong:")
_SPECIAL = re.compile(r"[\\*`|]|_(?!\w)")
_OPENS_BLOCK = re.compile(
    r"[-+•‣⁃]\s|\(?(?:\d++|[a-zA-Z#]|[ivxlcdm]++|[IVXLCDM]++)[.)]\s|\.\.\s|:[^:]++:\s|>>>|--"
)
_BREAK = re.compile(r"(?<![ \t])[ \t]*+(?:\r\n?|\n)\s*+")
_MAY_PRECEDE, _MAY_FOLLOW = re.compile(f"[{_BEFORE}]"), re.compile(f"[{_AFTER}]")


def normalized(name: str) -> str:
    return " ".join(name.lower().split())


def references(text: str) -> Iterator[str]:
    """The names of the targets that a page refers to."""
    for paragraph in re.split(r"\n[ \t\r]*+\n", text):
        for found in _MARKUP.finditer(paragraph) if "_" in paragraph else ():
            titled = _TITLED.fullmatch(content := found["content"] or found["word"] or "")
            if titled and titled[2].endswith("_>"):
                yield normalized(titled[2].strip()[1:-2])
            elif content and not titled and found[0].endswith("_"):
                yield normalized(content)


def message(file: File, written: str, offset: int, key: str) -> Render:
    """An entry of a Sphinx catalogue."""
    if not (written.endswith("::") or _MARKUP.search(written)):
        return file.message(written, offset, key)
    return Paragraph(file, written, offset, (), key).render


class Paragraph:
    """A link whose words are one of the `names` keeps them, since another refers to it by those."""

    def __init__(
        self, file: File, written: str, offset: int, names: Collection[str], key: str = ""
    ) -> None:
        self._written, self._names = written, names
        self._breaks: list[str] = []  # with the next line's indentation
        self._ending = found[0] if (found := re.search(r"(?<!\s)\s*+::\Z", written)) else ""
        words = written.removesuffix(self._ending) + ":" * (self._ending == "::")
        self.text = file.add_pieces([*self._pieces(words)], offset, key, wraps=True)

    def render(self) -> str:
        if not self.text.changed:
            return self._written
        parts, breaks, after_code = [""], iter(self._breaks), False
        for piece in _regular(self.text.pieces()):
            if isinstance(piece, str):
                written = _BREAK.sub(lambda _: next(breaks, " "), _SPECIAL.sub(r"\\\g<0>", piece))
                joins = after_code and not _MAY_FOLLOW.match(written)
            else:
                written, before = str(piece), parts[-1][-1:] or " "
                joins = piece.role is not Role.CLOSE and (
                    after_code or not _MAY_PRECEDE.match(before)
                )
            parts.append("\\ " * joins + written)
            after_code = isinstance(piece, Code) and piece.role is not Role.OPEN
        whole = "".join(parts).strip()
        whole = (
            "\\" * bool(_OPENS_BLOCK.match(whole) and not _OPENS_BLOCK.match(self._written)) + whole
        )
        if self._ending == "::":
            return whole.removesuffix("：").removesuffix(":").rstrip() + "::"
        return re.sub(r"::\Z", ":", whole) + self._ending

    def _pieces(self, text: str) -> Iterator[Piece]:
        done = 0
        for found in _MARKUP.finditer(text):
            checkpoint()
            yield self._words(text[done : found.start()])
            done = found.end()
            if found["escaped"] is not None:
                yield found["escaped"].strip()
            elif span := self._prose_in(found):
                yield Code(text[found.start() : span[0]], Role.OPEN, "a")
                yield self._words(re.sub(r"(?s)\\(.)", r"\1", text[slice(*span)]))
                yield Code(text[span[1] : done], Role.CLOSE, "a")
            else:
                yield Code(found[0])
        yield self._words(text[done:])

    def _words(self, text: str) -> str:
        self._breaks += _BREAK.findall(text)
        return _BREAK.sub("\n", text)

    def _prose_in(self, found: re.Match[str]) -> tuple[int, int] | None:
        if found["strong"] or found["emphasis"]:
            return found.span("strong" if found["strong"] else "emphasis")
        if (role := found["role"] or "") in _STRESSES:
            return found.span("content")
        titled = _TITLED.fullmatch(found["content"] or "")
        is_link = _LINKS.fullmatch(role) or (found["suffix"] or "").startswith("_")
        if titled and is_link and (role or normalized(titled[1]) not in self._names):
            return found.start("content"), found.start("content") + titled.end(1)
        return None


def _regular(pieces: Sequence[Piece]) -> Iterator[Piece]:
    """Markup cannot nest, start or end at a space, or be empty. What would nest comes after."""
    inside: list[Piece] | None = None
    later: list[Piece] = []
    for piece in pieces:
        role = piece.role if isinstance(piece, Code) else None
        if inside is None and role is Role.OPEN:
            inside = [piece]
        elif inside is None:
            yield from [piece] if piece != "" else ()
        elif isinstance(piece, str):
            inside.append(piece)
        elif role is Role.CLOSE and not _is_open(later):
            words = "".join(map(str, inside[1:]))
            if core := words.strip():
                before, _, after = words.partition(core)
                yield from filter(None, (before, inside[0], core, piece, after))
            elif str(piece).strip("*`"):  # a link keeps its target
                yield from (words or " ", Code(f"{inside[0]}{str(piece).lstrip()}"))
            else:
                yield from filter(None, [words])
            yield from _regular([each for own in later for each in (" ", own)])
            inside, later = None, []
        else:
            later.append(piece)


def _is_open(pieces: Sequence[Piece]) -> bool:
    roles = [piece.role for piece in pieces if isinstance(piece, Code)]
    return roles.count(Role.OPEN) > roles.count(Role.CLOSE)
