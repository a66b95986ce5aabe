"""An EPUB: its chapters as HTML, its table of contents, its title and its language."""

import re

from wordferry.base.errors import BadFileError
from wordferry.base.languages import is_right_to_left
from wordferry.text.documents import html
from wordferry.text.documents.file import File, Write
from wordferry.text.documents.office.package import Package, resolved
from wordferry.text.documents.office.parts import Part
from wordferry.text.documents.office.scripts import is_mirrored
from wordferry.text.documents.registry import FORMATS
from wordferry.text.documents.source import Source

_CONTAINER, _LOCKS = "META-INF/container.xml", "META-INF/encryption.xml"
_PAGES, _CONTENTS = ("application/xhtml+xml", "text/html"), "application/x-dtbncx+xml"
# HTML would take all that follows one of these for its content.
_SELF_CLOSED = re.compile(rb"<(title|script|style|textarea|iframe|noscript|pre)\b([^<>]*+)(?<=/)>")


def read(file: File) -> Write:
    package = Package(file, "EPUB")
    roots = package.part(_CONTAINER).root.find("rootfile")
    name = resolved("", next((each.attributes.get("full-path", "") for each in roots), ""))
    listing = package.part(name or "package document")
    for metadata in listing.root.named("metadata"):
        for node in metadata.find("title", "description"):
            if "<" not in node.text:  # a description may be HTML
                listing.add_words(node, f"the book's {node.name}")
    items = {item.attributes.get("id"): item.attributes for item in listing.root.find("item")}
    order = [each.attributes.get("idref") for each in listing.root.find("itemref")]
    kinds = {
        resolved(name, items[key].get("href", "")): items[key].get("media-type")
        for key in (*order, *items)
        if key in items
    }
    locks = package.part(_LOCKS).root.find("CipherReference") if _LOCKS in package else ()
    if any(kinds.get(resolved("", lock.attributes.get("URI", ""))) in _PAGES for lock in locks):
        raise BadFileError(f"{file.source.name} is locked against copying, so it cannot be read.")
    for path, kind in kinds.items():
        if kind in _PAGES and path in package:
            _read_page(package, path)
        elif kind == _CONTENTS and path in package:
            part = package.part(path)
            for label in part.root.find("docTitle", "navLabel"):
                for node in label.named("text"):
                    part.add_words(node, "table of contents")

    def write() -> bytes:
        _set_language(listing)
        return package.write()

    return write


def _read_page(package: Package, path: str) -> None:
    file = package.file
    content = _SELF_CLOSED.sub(
        lambda m: b"<%b%b></%b>" % (m[1], m[2][:-1], m[1]), package.content(path)
    )
    page = File(Source(f"{file.source.name}, {path}", content), file.target, FORMATS["html"])
    page.parts = file.parts
    package.replace(path, html.read(page))
    file.take_in(page, path.rpartition("/")[2])


def _set_language(listing: Part) -> None:
    file = listing.file
    for node in [*listing.root.find("language")][:1]:
        if node.text:
            listing.edits.append((node.inner_start, node.inner_end, file.target))
    if "xml:lang" in listing.root.attributes:
        listing.set(listing.root, {"xml:lang": file.target})
    spine, leftwards = listing.root.child("spine"), is_right_to_left(file.target)
    if spine and is_mirrored(file) and listing.root.attributes.get("version") != "2.0":
        listing.set(spine, {"page-progression-direction": "rtl" if leftwards else "ltr"})
