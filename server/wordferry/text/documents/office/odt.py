"""An OpenDocument text: its paragraphs and headings, wherever they stand."""

import re
from collections.abc import Iterator

from wordferry.base.errors import BadFileError
from wordferry.base.languages import is_right_to_left
from wordferry.text.documents.file import File, Write
from wordferry.text.documents.office.package import Package
from wordferry.text.documents.office.parts import Item, Paragraph, Part, Styled, as_xml
from wordferry.text.documents.office.scripts import is_mirrored, kind_of, with_region
from wordferry.text.documents.texts import Code
from wordferry.text.documents.tree import Node, closing, read_tree
from wordferry.text.flow import Role

_PARTS = {"content.xml": "document", "styles.xml": "headers and footers"}
_MANIFEST = "META-INF/manifest.xml"
_POINTS = re.compile(r"note|annotation.*|change.*|.*bookmark|.*-(start|end|mark)")
_SPACE = re.compile(r"[ \t\r\n]+")
_COLLAPSING = re.compile(r"(?<![^ \t\n]) ")
_SPAN = re.compile(r"<[^<]*")
_STYLE_NAME = re.compile(r""":style-name=["']([^"']*)""")
_UNSEEN = re.compile(r"rsid|:(language|country)")
_MOST_SPACES = 100
_SUFFIXES = {"latin": "", "asian": "-asian", "complex": "-complex"}
_OTHER_SIDE = {"start": "end", "end": "start", "left": "right", "right": "left"}


def read(file: File) -> Write:
    package = Package(file, "ODT")
    if _MANIFEST in package and b":encryption-data" in package.content(_MANIFEST):
        raise BadFileError(f"{file.source.name} has a password. Save it without one.")
    present = (name for name in _PARTS if name in package or name == "content.xml")
    parts = [package.part(name, _PARTS[name]) for name in present]
    for part in parts:
        _read_part(part)

    def write() -> bytes:
        for part in parts:
            _for_new_language(part)
        return package.write()

    return write


def _read_part(part: Part) -> None:
    looks = {
        style.attributes.get("style:name"): _look(style)
        for own in part.root.named("automatic-styles")
        for style in own.named("style")
    }

    class Own(_Paragraph):
        def look(self, style: str) -> object:
            """LibreOffice gives the words of each editing session a style of their own."""
            return [*filter(None, (looks.get(name, name) for name in _STYLE_NAME.findall(style)))]

    for outer in part.root.named("body", "master-styles"):
        for inner in outer.children:
            inner.children = [each for each in inner.children if each.name != "tracked-changes"]
        part.edits += Own.edits_in(part, outer)


def _look(style: Node) -> object:
    own = (each for child in style.children for each in child.attributes.items())
    parent = style.attributes.get("style:parent-style-name")
    return [each for each in own if not _UNSEEN.search(each[0])] + [parent] * bool(parent)


class _Paragraph(Paragraph):
    """A run's style is the start tags of the spans around it."""

    names = ("p", "h")

    def items(self) -> Iterator[Item]:
        return self._items(self.node, "")

    def run(self, words: str, style: str) -> str:
        text = self.part.prefix(self.node)
        written = _COLLAPSING.sub(f"<{text}s/>", as_xml(words))
        written = written.replace("\t", f"<{text}tab/>").replace("\n", f"<{text}line-break/>")
        return style + written + _ends(style)

    def _items(self, parent: Node, style: str) -> Iterator[Item]:
        done = parent.inner_start
        self.part.repeats(len(style) * len(parent.children))
        for node in parent.children:
            yield Styled(self._words(done, node.start), style)
            done, count = node.end, node.attributes.get("text:c", "1")
            if node.name == "span":
                yield from self._items(node, style + node.tag(self.document))
            elif node.name in ("a", "meta") and self.part.prefix(node) != "draw:":
                yield Code(tag := node.tag(self.document), Role.OPEN, node.name)
                yield from self._items(node, style)
                yield Code(closing(tag), Role.CLOSE, node.name)
            elif node.name == "s" and count.isdecimal() and int(count[:9]) <= _MOST_SPACES:
                yield Styled(" " * int(count[:9]), style)
            elif node.name != "soft-page-break":  # which is worked out again
                splits = node.name in ("tab", "line-break", "s")
                anchored = node.attributes.get("text:anchor-type", "as-char") != "as-char"
                role = Role.POINT if splits or anchored or _POINTS.fullmatch(node.name) else None
                yield Code(self.whole(node, style, _ends(style)), role, splits=splits)
        yield Styled(self._words(done, parent.inner_end), style)

    def _words(self, start: int, end: int) -> str:
        written = self.document[start:end]
        has_markup = "&" in written or "<" in written
        return _SPACE.sub(" ", read_tree("", f"<a>{written}</a>").text if has_markup else written)


def _ends(style: str) -> str:
    return "".join(map(closing, reversed(_SPAN.findall(style))))


def _for_new_language(part: Part) -> None:
    file = part.file
    language, _, country = with_region(file.target).partition("-")
    country = country.rpartition("-")[2] or "none"
    before, after = (_SUFFIXES[kind_of(tag)] for tag in (file.translated_from, file.target))
    mode = "rl-tb" if is_right_to_left(file.target) else "lr-tb"

    def named(what: str, suffix: str) -> str:
        return f"style:{what}{suffix}" if suffix else f"fo:{what}"

    lists = part.root.named("styles", "automatic-styles")
    for style in (
        each for own in lists for each in own.find("style", "default-style", "page-layout")
    ):
        is_default = style.name != "style"
        for node in style.children:
            own, new = node.attributes, dict[str, str | None]()
            if node.name == "text-properties":
                stated = own.get(named("language", before)) or own.get(named("language", after))
                if is_default or stated not in (None, "zxx"):  # which turns spelling checks off
                    new = {named("language", after): language, named("country", after): country}
                for what in ("font-size", "font-weight", "font-style") * (before != after):
                    if after or named(what, after) not in own:  # a size for Latin text stays
                        new[named(what, after)] = own.get(named(what, before))
            elif is_mirrored(file) and node.name.startswith(("paragraph-", "page-", "table-p")):
                if is_default or own.get("style:writing-mode", "").startswith(("lr", "rl")):
                    new["style:writing-mode"] = mode
                if (side := own.get("fo:text-align")) in _OTHER_SIDE:
                    new["fo:text-align"] = _OTHER_SIDE[side]
            if new:
                part.set(node, new)
