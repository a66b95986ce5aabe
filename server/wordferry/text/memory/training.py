"""Reads a translation memory's file as a corpus to train on."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from wordferry.base.errors import InputError
from wordferry.base.limits import MAX_TM_CHARACTERS, MAX_TM_PAIRS
from wordferry.text.memory import table, tmx
from wordferry.text.memory.directions import Direction, Wanted, fitting, lacking
from wordferry.text.memory.files import SUFFIXES, MemoryFile, suffix_of
from wordferry.text.memory.index import Index
from wordferry.text.reading import read_lines
from wordferry.text.tables.columns import Columns
from wordferry.text.tables.corpus import SEPARATOR, TextPair
from wordferry.text.tables.sheet import read_sheet

_HEAD_LINES = 20


def memory_pairs(path: str, encoding: str | None, wanted: Direction) -> Iterator[TextPair] | None:
    """None for what is read as a corpus, which has no limit: TMX, and lines of pairs."""
    kind, file = SUFFIXES.get(suffix_of(path)), Path(path)
    if not (kind and file.is_file()) or kind.read is tmx.read:
        return None
    if kind.read is table.read and not _is_sheet(file, encoding, wanted):
        return None
    found = MemoryFile(path, file.read_bytes(), encoding or "").read(reading := Wanted(*wanted))
    pairs = [pair for tags in fitting(found, wanted, path) for pair in found[tags]]
    if not pairs:
        raise lacking(path, *wanted, [*found] or [*reading.seen])
    sentences = dict.fromkeys(each[1:] for each in Index(path, pairs).sentences())
    return (TextPair(" ".join(a.split()), " ".join(b.split())) for a, b in sentences)


def _is_sheet(file: Path, encoding: str | None, wanted: Direction) -> bool:
    """Whether it is CSV or has a header, and is no larger than a memory may be."""
    head = [*islice(read_lines(str(file), encoding), _HEAD_LINES)]
    if file.stat().st_size > MAX_TM_CHARACTERS or any(SEPARATOR in line for line in head):
        return False
    with suppress(InputError):
        rows, delimiter = read_sheet(head, file.name)
        if not (delimiter != "\t" or Columns(rows, file.name, *wanted).has_header()):
            return False
    return not any(islice(read_lines(str(file), encoding), MAX_TM_PAIRS, None))
