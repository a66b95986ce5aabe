"""A parallel corpus as arrays of word ids."""

from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from wordferry.models.statistical import spelling
from wordferry.models.statistical.lexicon import Lexicon
from wordferry.models.statistical.links import Block
from wordferry.models.statistical.parameters import Vocabulary
from wordferry.models.statistical.table import Sentences

_BLOCK_CELLS = 1 << 18


@dataclass(frozen=True, slots=True)
class Corpus:
    vocabularies: tuple[Vocabulary, Vocabulary]
    source: Sentences
    target: Sentences

    def __len__(self) -> int:
        return len(self.source.starts) - 1

    def ranges(self) -> Iterator[tuple[int, int]]:
        """Cuts the pairs into runs that each take about as long, and little memory."""
        cells = np.cumsum(np.diff(self.source.starts) * np.diff(self.target.starts) + 1)
        cuts = np.flatnonzero(np.diff(cells // _BLOCK_CELLS)) + 1
        return pairwise([0, *cuts.tolist(), len(self)])

    def block(self, lexicon: Lexicon, first: int, end: int) -> Block:
        source, target = (
            lexicon.known(index, side.tokens[side.starts[first] : side.starts[end]])
            for index, side in enumerate((self.source, self.target))
        )
        starts = (s.starts[first : end + 1] - s.starts[first] for s in (self.source, self.target))
        return Block(source, target, *starts)


class _Spellings(dict[str, int]):
    def __missing__(self, word: str) -> int:
        self[word] = len(self)
        return self[word]


class Side:
    def __init__(self) -> None:
        self._spellings = _Spellings()
        self._tokens = array("i")
        self._starts = array("q", [0])

    def add(self, words: Sequence[str]) -> None:
        self._tokens.extend(map(self._spellings.__getitem__, words))
        self._starts.append(len(self._tokens))

    def finish(self, fold: bool) -> tuple[Vocabulary, Sentences]:
        """Merges the spellings of each word, and numbers the words from the commonest."""
        key: Callable[[str], str] = spelling.key if fold else str
        tokens, spellings = np.frombuffer(self._tokens, np.int32), list(self._spellings)
        frequencies = np.bincount(tokens, minlength=len(spellings))
        ids: dict[str, int] = {}
        words: list[str] = []
        renumbered = np.empty(len(spellings), np.int32)
        for old in np.argsort(-frequencies, kind="stable").tolist():
            renumbered[old] = new = ids.setdefault(key(spellings[old]), len(ids))
            if new == len(words):
                words.append(spelling.bare(spellings[old]) if fold else spellings[old])
        merged = np.bincount(renumbered, frequencies, len(words)).astype(np.int64)
        return Vocabulary(words, merged), Sentences(renumbered[tokens], np.array(self._starts))


def encode_corpus(pairs: Iterable[tuple[Sequence[str], Sequence[str]]], fold: bool) -> Corpus:
    """Keeps every pair's place. One with an empty side teaches nothing, and loses its other side.

    With `fold`, case and the punctuation around a word are ignored.
    """
    source, target = Side(), Side()
    for source_words, target_words in pairs:
        source.add(source_words if target_words else ())
        target.add(target_words if source_words else ())
    source_vocabulary, source_sentences = source.finish(fold)
    target_vocabulary, target_sentences = target.finish(fold)
    return Corpus((source_vocabulary, target_vocabulary), source_sentences, target_sentences)
