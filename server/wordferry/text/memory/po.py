"""Reads the translations that people have passed from gettext's PO."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime

from wordferry.text.documents.catalogues.po import message_pairs
from wordferry.text.documents.catalogues.po_header import Header, usual_forms
from wordferry.text.documents.catalogues.po_reading import read_messages
from wordferry.text.documents.file import File
from wordferry.text.documents.registry import FORMATS
from wordferry.text.documents.source import Source
from wordferry.text.memory.directions import Directed, Wanted
from wordferry.text.pairs import UNDATED


class _Memory(File):
    """It is read an entry at a time, so it may be larger than a file to translate."""

    def __init__(self, name: str, text: str) -> None:
        super().__init__(Source(name, b""), "", FORMATS["po"])
        self._whole = text

    @property
    def text(self) -> str:
        return self._whole


def read(texts: Iterable[str], name: str, wanted: Wanted) -> Iterator[Directed]:
    file = _Memory(name, "".join(texts))
    header, numbers = Header(file, None), list[list[int]]()
    source, target, changed = wanted.source or "en", wanted.target, UNDATED
    for message in read_messages(file):
        if message.obsolete or not (message["msgid"] or "msgctxt" in message.fields):
            if not message.obsolete:
                header = Header(file, message)
                source = header.fields.get("X-Source-Language") or source
                target, changed = header.language or target, _date(header)
            continue
        if not wanted.takes(source, target):
            return
        if "msgid_plural" in message.fields and not numbers:
            forms = header.fields["Plural-Forms"] if header.has_rule else usual_forms(target)
            numbers = header.numbers(forms)
        line = file.line(message.fields["msgid"].start("name"))
        for pair in () if message.fuzzy else message_pairs(message, target, numbers):
            yield Directed(source, target, pair._replace(changed=changed), line)


def _date(header: Header) -> float:
    with suppress(ValueError):
        return datetime.strptime(
            header.fields.get("PO-Revision-Date", ""), "%Y-%m-%d %H:%M%z"
        ).timestamp()
    return UNDATED
