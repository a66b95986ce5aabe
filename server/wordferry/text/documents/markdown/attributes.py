"""The attributes that people read in a tag of HTML or JSX."""

import html
from collections.abc import Callable, Iterator
from functools import partial

from wordferry.text.documents.file import Edit, File
from wordferry.text.documents.html import READABLE, attribute_value
from wordferry.text.documents.markdown.jsx import Tag
from wordferry.text.documents.tabs import is_name
from wordferry.text.documents.texts import Text
from wordferry.text.markup.registry import Format
from wordferry.text.units import Document

_OF_COMPONENTS = READABLE | {"label", "description", "caption", "summary", "heading", "subtitle"}


def attribute_edits(file: File, tag: Tag, at: Callable[[int], int]) -> Iterator[Edit]:
    """`at` gives where each of the tag's offsets is in the file."""
    for name, span in tag.values.items():
        start, end = map(at, span)
        written = file.text[start:end]
        is_tab = tag.is_component and name in ("label", "title") and is_name(written[1:-1])
        is_read = name in (_OF_COMPONENTS if tag.is_component else READABLE)
        if is_read and not (is_tab or "{{" in written or "{%" in written):
            text = file.add(Document(html.unescape(written[1:-1]), Format.TEXT), start)
            yield start, end, partial(_written, written, text)


def _written(written: str, text: Text) -> str:
    return attribute_value(written, text.result) if text.changed else written
