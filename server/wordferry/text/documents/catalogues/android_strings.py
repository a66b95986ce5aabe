"""An Android string as words and codes. It has escapes of its own inside those of XML."""

import html
import re
from collections.abc import Iterator

from wordferry.base.threads import checkpoint
from wordferry.text.documents import messages
from wordferry.text.documents.file import File
from wordferry.text.documents.texts import Code, Piece, Render, Text
from wordferry.text.flow import Role
from wordferry.text.markup.html import BLOCKS

_CDATA = ("<![CDATA[", "]]>")
# Each alternative stops at the next place where it could start again, so time stays linear.
_TOKEN = re.compile(
    r"""(?P<word> <(?P<g>\w++:g)\b (?: [^<]++ | <(?!/?\w++:g\b) )*+ </(?P=g)\s*+> )
      | (?P<code> (?:<|&lt;) (?P<raw>style|script|code|kbd)\b
          (?: [^<&]++ | (?!(?:<|&lt;)/?(?P=raw)\b) [<&] )*+ (?:<|&lt;)/(?P=raw) (?:>|&gt;) )
      | (?P<cdata> <!\[CDATA\[ | \]\]> )
      | (?P<point> <!-- (?: [^<-]++ | -(?!->) | <(?!!--) )*+ --> | " )
      | (?:<|&lt;) (?P<end>/)? (?P<tag>[a-zA-Z][\w:.-]*+)
        (?: \s (?: [^<>&]++ | &(?![lg]t;) )*+ )? /? (?:>|&gt;)
      | (?P<entity> &\#?\w++; ) | \\(?P<escaped>['"@?]) | \\.""",
    re.VERBOSE | re.DOTALL,
)
_WRAPPER = re.compile(r"</?\w++:g\b[^<>]*+>|\A<!--.*", re.DOTALL)
_BARE = re.compile(r"""\\.|(['"]|\\)""", re.DOTALL)


def translate_string(file: File, written: str, offset: int, key: str, count: str | None) -> Render:
    if written.strip().startswith(("@", "?")) or messages.is_pattern(written.strip()):
        return lambda: written
    text = file.add_pieces(list(_pieces(written)), offset, key, wraps=True)
    text.document.counts = {} if count is None else {"": count}
    return lambda: text.safe(written, _written(text)) if text.changed else written


def plain_string(written: str) -> str:
    """With its tags and placeholders, as a program would get it."""
    pieces = (p for p in _pieces(written) if isinstance(p, str) or p.name or not p.splits)
    words = (p if isinstance(p, str) else html.unescape(_WRAPPER.sub("", str(p))) for p in pieces)
    return "".join(words).strip()


def _pieces(written: str) -> Iterator[Piece]:
    """Other escapes, such as \\n and \\u2026, are the same as in any program's strings."""
    done, cdata = 0, False
    for found in _TOKEN.finditer(written):
        checkpoint()
        yield written[done : found.start()]
        done, token = found.end(), found[0]
        cdata = token == _CDATA[0] if found["cdata"] else cdata
        if found["tag"]:
            empty = token.replace("&gt;", ">").endswith("/>") or found["tag"] == "br"
            role = Role.POINT if empty else Role.CLOSE if found["end"] else Role.OPEN
            yield Code(token, role, found["tag"], splits=found["tag"].lower() in BLOCKS)
        elif found["code"]:
            yield Code(token, splits=found["raw"] in ("style", "script"))
        elif found["entity"] and not cdata:
            yield meant if (meant := html.unescape(token[:64])) != token[:64] else Code(token)
        elif found["word"] or found["point"] or found["cdata"]:
            yield Code(
                token,
                Role.POINT if found["point"] else None,
                splits=bool(found["cdata"]) or token == '"',
            )
        else:
            yield found["escaped"] or token
    yield written[done:]


def _written(text: Text) -> str:
    parts, cdata = [], False
    for piece in text.pieces():
        if isinstance(piece, Code):
            cdata = piece.written == _CDATA[0] if piece.written in _CDATA else cdata
            parts.append(str(piece))
            continue
        piece = _BARE.sub(lambda found: "\\" * bool(found[1]) + found[0], piece)
        parts.append(piece.replace("]]>", "]] >") if cdata else html.escape(piece, quote=False))
    return re.sub(
        r"\A\s*+(?:<!\[CDATA\[\s*+)?(?=[@?])", lambda found: found[0] + "\\", "".join(parts)
    )
