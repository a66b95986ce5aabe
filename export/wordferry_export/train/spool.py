"""Keeps a corpus on disk between passes, and sets its validation pairs apart."""

import hashlib
import logging
import zlib
from array import array
from collections.abc import Iterable, Iterator
from itertools import compress
from pathlib import Path

import numpy as np

from wordferry.base.errors import InputError
from wordferry.text.tables.corpus import TextPair

logger = logging.getLogger(__name__)

_MOST_HELD_OUT, _HELD_OUT_SHARE = 1000, 0.05


class Spool:
    """Reads its input once, so that may be a pipe."""

    def __init__(self, path: Path, pairs: Iterable[TextPair], dev: list[TextPair] | None) -> None:
        self._path = path
        self.empty = 0
        digest, hashes = hashlib.sha256(), array("I")
        with path.open("wb") as file:
            for pair in pairs:
                if pair.source.strip() and pair.target.strip():
                    record = f"{pair.source}\n{pair.target}\n".encode()
                    file.write(record)
                    digest.update(record)
                    hashes.append(zlib.crc32(pair.source.casefold().encode()))
                else:
                    self.empty += 1
        if not hashes:
            raise InputError("The corpus has no pair with text on both sides to train on.")
        self._trained = np.ones(len(hashes), bool)
        self.dev = self._hold_out(np.frombuffer(hashes, np.uint32)) if dev is None else dev
        digest.update(repr([(pair.source, pair.target) for pair in self.dev]).encode())
        self.digest = digest.hexdigest()

    def __len__(self) -> int:
        return int(self._trained.sum())

    def __iter__(self) -> Iterator[TextPair]:
        return compress(self.whole(), self._trained)

    def whole(self) -> Iterator[TextPair]:
        """With the pairs that were held out."""
        with self._path.open(encoding="utf-8", newline="\n") as lines:
            for source in lines:
                yield TextPair(source[:-1], next(lines)[:-1])

    def _hold_out(self, hashes: np.ndarray) -> list[TextPair]:
        """By source sentence, so that no other translation of one is trained on."""
        distinct, first = np.unique(hashes, return_index=True)
        if len(distinct) < 2:
            raise InputError(
                "The corpus has only one source sentence, so none can be held out for validation. "
                "Add more, or give --dev-source and --dev-target."
            )
        count = min(_MOST_HELD_OUT, max(1, int(len(distinct) * _HELD_OUT_SHARE)))
        self._trained = hashes > distinct[count - 1]
        chosen = np.zeros(len(hashes), bool)
        chosen[first[:count]] = True
        logger.info("With no development files, %s sentences are held out.", f"{count:,}")
        return list(compress(self.whole(), chosen))


def filled(pairs: Iterable[TextPair]) -> list[TextPair]:
    """The development pairs that have two sides."""
    dev = list(pairs)
    kept = [pair for pair in dev if pair.source.strip() and pair.target.strip()]
    if not kept:
        raise InputError("The development files have no pair with text on both sides.")
    if len(kept) < len(dev):
        logger.warning("Skipped %d development pairs with an empty side.", len(dev) - len(kept))
    return kept
