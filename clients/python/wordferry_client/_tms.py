"""Builds what a request says of translation memories."""

import gzip
import io
import os
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path

from wordferry.v1.tm_pb2 import TmFile, TmPair

_MOST_BYTES, _MOST_SENT = 512 << 20, 32 << 20  # as the server's limits
_LEAST_PACKED = 1 << 16

Pair = tuple[str, str] | tuple[str, str, str]  # a source, its translation and any context
_File = str | os.PathLike[str] | TmFile
Memory = _File | Mapping[str, str] | Iterable[_File | Pair]


def read_tm(path: str | os.PathLike[str], encoding: str | None = None) -> TmFile:
    """A file of TMX, XLIFF, PO, TSV or CSV, ready to be sent. One that is too large is refused."""
    status = (file := Path(path)).stat()
    if status.st_size > _MOST_BYTES:
        raise ValueError(f"{path} has more than {_MOST_BYTES:,} bytes, which is the limit.")
    stamp = (status.st_ino, status.st_mtime_ns, status.st_ctime_ns, status.st_size)
    content = _packed(file.absolute(), stamp if file.is_file() else object())
    name = os.fsencode(path).decode(errors="replace")
    return TmFile(name=name, content=content, encoding=encoding or "")


@lru_cache(maxsize=8)
def _packed(path: Path, stamp: object) -> bytes:
    """The same file gives the same bytes, by which the server knows that it has read them."""
    with path.open("rb") as file:
        head = file.read(_LEAST_PACKED)
        if len(head) < _LEAST_PACKED or head.startswith(b"\x1f\x8b"):
            content = head + file.read(_MOST_SENT)
        else:
            with gzip.GzipFile("", "wb", 1, packed := io.BytesIO(), mtime=0) as writer:
                while head and packed.tell() <= _MOST_SENT:
                    writer.write(head)
                    head = file.read(1 << 20)
            content = packed.getvalue()
    if len(content) > _MOST_SENT:
        raise ValueError(
            f"{path} has more than {_MOST_SENT:,} bytes once it is gzipped, which is the limit. "
            "Store it in parts, with `wordferry tm add`."
        )
    return content


def files_and_pairs(memory: Memory | None) -> tuple[list[TmFile], list[TmPair]]:
    if isinstance(memory, str | os.PathLike | TmFile):
        memory = [memory]
    files, pairs = [], []
    for each in memory.items() if isinstance(memory, Mapping) else memory or ():
        if isinstance(each, str | os.PathLike | TmFile):
            files.append(each if isinstance(each, TmFile) else read_tm(each))
        else:
            pairs.append(pair(each))
    return files, pairs


def pair(given: str | Pair) -> TmPair:
    source, *rest = [given] if isinstance(given, str) else given
    if len(rest) > 2:
        raise TypeError("A pair has a source, its translation and at most a context.")
    return TmPair(source=source, **dict(zip(("target", "context"), rest, strict=False)))
