"""Reads Marian's lexical shortlist, in its binary form or as `target source probability` lines."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from wordferry.engine.graph import Array
from wordferry.engine.shortlist import Shortlist
from wordferry_export.checkpoint import Vocabulary
from wordferry_export.native.files import Files
from wordferry_export.native.tensors import Cursor

_MAGIC = (0xF11A48D5013417F5).to_bytes(8, "little")
_FREQUENT = _BEST = 100  # Marian's defaults for the text form: tokens for all, and for each


def read_shortlist(
    files: Files, source: Vocabulary, target: Vocabulary, end: int
) -> Shortlist | None:
    """Each source token also lists the target token of the same spelling, to copy names."""
    if (name := files.shortlist()) is None:
        return None
    ids = {piece: token for token, piece in enumerate(target.pieces) if piece}
    with files.reading(name) as data:
        frequent, lists = _binary(data) if data.startswith(_MAGIC) else _text(data, source, ids)
        if len(lists) > len(source.pieces) or np.hstack(lists).max() >= len(target.pieces):
            raise files.unreadable(f"{name} is the shortlist of another vocabulary")
    lists += [np.empty(0)] * (len(source.pieces) - len(lists))
    lists = [
        np.append(listed, ids.get(piece or "", end))
        for listed, piece in zip(lists, source.pieces, strict=True)
    ]
    always = np.arange(len(target.pieces)) < frequent
    always[[end, *target.tokenizer().bytes]] = True
    starts = np.cumsum([0, *map(len, lists)], dtype=np.uint32)
    return Shortlist(starts, np.hstack(lists).astype(np.min_scalar_type(len(always))), always)


def _binary(data: bytes) -> tuple[int, list[Array]]:
    file = Cursor(data)
    _magic, _checksum, frequent, _best, offsets, tokens = file.sizes(6)
    starts = file.sizes(offsets)
    return frequent, np.split(file.array("<u4", tokens), starts[1:-1])


def _text(data: bytes, source: Vocabulary, ids: dict[str, int]) -> tuple[int, list[Array]]:
    found: defaultdict[str | None, list[tuple[float, int]]] = defaultdict(list)
    for line in filter(bytes.strip, data.splitlines()):
        written, read, probability = (field.decode("utf-8-sig") for field in line.split())
        if written in ids:
            found[read].append((float(probability), ids[written]))

    def best(scored: Sequence[tuple[float, int]]) -> Array:
        return np.array([token for _, token in sorted(scored, reverse=True)[:_BEST]], np.uint32)

    return _FREQUENT, [best(found[piece]) for piece in source.pieces]
