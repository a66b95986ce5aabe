"""Android's string resources, which have escapes of their own inside those of XML."""

import html
import re
from collections.abc import Iterator
from functools import partial

from wordferry.text.documents import messages, plurals
from wordferry.text.documents.file import File, Write
from wordferry.text.documents.texts import Code, Piece, Render, Text
from wordferry.text.documents.tree import Node, closing, read_tree, with_attribute
from wordferry.text.flow import Role

_CDATA = ("<![CDATA[", "]]>")
_TOKEN = re.compile(
    r"""(?P<word> <(?P<g>\w+:g)\b .*? </(?P=g)\s*> ) | (?P<cdata> <!\[CDATA\[ | \]\]> )
      | (?P<point> <!--.*?--> | " )
      | (?:<|&lt;) (?P<end>/)? (?P<tag>[a-zA-Z][\w:.-]*+) (?:\s (?:(?!&gt;)[^<>])*+ )? /? (?:>|&gt;)
      | (?P<entity> &\#?\w++; ) | \\(?P<escaped>['"@?]) | \\.""",
    re.VERBOSE | re.DOTALL,
)
_BARE = re.compile(r"""\\.|(['"]|\\)""", re.DOTALL)


def read(file: File) -> Write:
    root = _root(file)
    if previous := file.previous:
        file.earlier = {
            key: item.inner(previous.text)
            for node in _wanted(_root(previous))
            for key, item in _items(node)
        }
    for node in _wanted(root):
        if node.name == "plurals" and any(
            i.attributes.get("quantity") == "other" for i in node.children
        ):
            _plurals(file, node)
        else:
            for key, item in _items(node):
                if item.inner_end < item.end:
                    file.replace(
                        item.inner_start,
                        item.inner_end,
                        _entry(file, key, item.inner(file.text), item),
                    )
    return file.write


def _root(file: File) -> Node:
    if (root := read_tree(file.source.name, file.text)).name != "resources":
        raise file.broken(root.start, f"its root is <{root.name[:60]}>, and not <resources>")
    return root


def _wanted(root: Node) -> list[Node]:
    nodes = root.named("string", "string-array", "plurals") if _translatable(root) else []
    return [*filter(_translatable, nodes)]


def _translatable(node: Node) -> bool:
    return node.attributes.get("translatable") != "false"


def _key(node: Node, part: object = None) -> str:
    name = ":".join(filter(None, map(node.attributes.get, ("name", "product"))))
    return name if part is None else f"{name}[{part}]"


def _items(node: Node) -> Iterator[tuple[str, Node]]:
    if node.name == "string":
        yield _key(node), node
    for index, item in enumerate(node.named("item")):
        if _translatable(item):
            yield _key(node, item.attributes.get("quantity", index)), item


def _plurals(file: File, node: Node) -> None:
    text, wanted = file.text, plurals.categories(file.target)
    items = {item.attributes.get("quantity", ""): item for item in node.named("item")}
    forms, other = {name: item.inner(text) for name, item in items.items()}, items["other"]
    if "zero" in items:  # an app may look it up itself, in any language
        wanted = {"zero": [0]} | wanted
    for name, numbers in wanted.items():
        form, count = plurals.form_for(forms, numbers, name)
        render = _entry(file, _key(node, name), form, items.get(name, other), count)
        if (item := items.get(name)) and item.inner_end < item.end:
            file.replace(item.inner_start, item.inner_end, render)
        elif not item:
            tag = with_attribute(other.tag(text), "quantity", name)
            ending = closing(tag) + other.indentation(text)
            file.replace(other.start, other.start, partial(_between, tag, render, ending))
    for name in items.keys() - wanted.keys():
        unused = items[name]
        file.replace(unused.start - len(unused.indentation(text)), unused.end, "")


def _between(before: str, render: Render, after: str) -> str:
    return before + render() + after


def _entry(file: File, key: str, written: str, node: Node, count: str | None = None) -> Render:
    def translate() -> Render:
        if written.strip().startswith(("@", "?")) or messages.is_pattern(written.strip()):
            return lambda: written
        text = file.add_pieces(list(_pieces(written)), node.start, key, wraps=True)
        text.document.counts = {} if count is None else {"": count}
        return lambda: messages.printf_safe(written, _written(text)) if text.changed else written

    return file.entry(key, written, node.start, translate)


def _pieces(written: str) -> Iterator[Piece]:
    """Other escapes, such as \\n and \\u2026, are the same as in any program's strings."""
    done, cdata = 0, False
    for found in _TOKEN.finditer(written):
        yield written[done : found.start()]
        done, token = found.end(), found[0]
        cdata = token == _CDATA[0] if found["cdata"] else cdata
        if found["tag"]:
            empty = token.replace("&gt;", ">").endswith("/>") or found["tag"] == "br"
            role = Role.POINT if empty else Role.CLOSE if found["end"] else Role.OPEN
            yield Code(token, role, found["tag"], splits=found["tag"] in ("br", "p", "li", "ul"))
        elif found["entity"] and not cdata:
            yield meant if (meant := html.unescape(token)) != token else Code(token)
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
