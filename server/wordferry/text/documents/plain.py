"""Plain text, which has one line for each line, and XML that is of no known kind."""

from functools import partial

from wordferry.base.errors import BadFileError, InputError
from wordferry.text.documents.file import File, Write
from wordferry.text.documents.flows import cut_out, extent_of
from wordferry.text.markup.registry import Format
from wordferry.text.units import Document


def read_plain(file: File) -> Write:
    starts = file.line_starts
    for start, end in zip(starts, [*starts[1:], len(file.text)], strict=True):
        if (line := file.text[start:end].rstrip("\r\n")).strip():
            text = file.add(Document(line, Format.TEXT), start)
            file.replace(start, start + len(line), partial(getattr, text, "result"))
    return file.write


def read_xml(file: File) -> Write:
    try:
        flows = Document(file.text, Format.XML).flows
    except InputError as error:
        raise BadFileError(f"{file.source.name}: {error}") from None
    for flow in flows:
        text = file.add(cut_out(flow, span := extent_of(flow), Format.XML), span[0])
        file.replace(*span, partial(getattr, text, "result"))
    return file.write
