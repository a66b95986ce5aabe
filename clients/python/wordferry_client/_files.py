"""Builds the requests that translate a whole file."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict, cast

from wordferry.v1.translation_pb2 import FileText
from wordferry_client import _messages
from wordferry_client._keywords import check_keywords
from wordferry_client._tms import Memory

File = str | os.PathLike[str] | bytes


class FileOptions(TypedDict, total=False):
    """The keyword arguments of `translate_file`. None means the server's default."""

    name: str | None  # whose ending picks the format; by default the path's
    format: str | None
    encoding: str | None
    previous: bytes | None  # a catalogue's or a page's translation as it stands
    record: str | None  # of the result that was translated last
    anchors: Sequence[str] | None  # by which other files link to a Markdown file's headings
    site: str | None  # "docusaurus" or "hugo", in whose syntax every heading keeps its id
    exclude: Sequence[str] | None  # patterns of keys whose values stay untranslated
    accept: Sequence[str] | None  # keys whose warnings a reviewer has judged
    redo: bool | None  # translates our own entries of `previous` again
    redo_copies: bool | None  # and the sentences that it only repeats from the source
    review: bool | None  # checks what people wrote too, and fills the result's `entries`
    list_texts: bool | None  # fills the result's `texts`, for a person to correct
    texts: Sequence[FileText] | None  # those, to be used in place of the model's
    # These are as for a text.
    source_language: str | None
    model: str | None
    beam: int | None
    shortlist: bool | None
    verify: bool | None
    second_opinion: bool | None
    background: str | None
    formality: _messages.Formality | None
    glossary: Mapping[str, str] | Sequence[tuple[str, str]] | None
    glossary_ids: Sequence[str] | None
    tm: Memory | None
    tm_ids: Sequence[str] | None
    adapt: bool | None
    tm_threshold: float | None


_OWN: tuple[str, ...] = ("name", "format", "encoding", "previous", "record", "anchors")
_OWN += ("site", "exclude", "accept", "redo", "redo_copies", "review", "list_texts", "texts")
_SHARED = (
    "target_language",
    "source_language",
    "model",
    "options",
    "glossary",
    "glossary_ids",
    "tm",
    "background",
    "formality",
)


def fields(file: File, to: str, options: FileOptions) -> dict[str, Any]:
    check_keywords(options, FileOptions)
    others = {name: value for name, value in options.items() if name not in _OWN}
    shared = _messages.fields(to, cast(_messages.TranslateOptions, others))
    own = {name: options.get(name) for name in _OWN} | {name: shared[name] for name in _SHARED}
    if isinstance(file, bytes):
        return own | {"content": file}
    return own | {"content": Path(file).read_bytes(), "name": own["name"] or Path(file).name}
