"""Numbers sequences of word ids, so that arrays can hold what is known of each."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from wordferry.engine.graph import Array

NONE = -1  # no word, or no node
_SHIFT = 32


@dataclass(frozen=True, slots=True)
class Trie:
    """Node 0 is the empty sequence. Shorter sequences come first, and siblings are neighbours."""

    keys: Array  # int64, ascending: each node's parent in the high half, and its last word

    @classmethod
    def of(cls, columns: Iterable[Array]) -> tuple["Trie", Array]:
        """Column d has each sequence's word d, or NONE. Also returns the nodes [d, sequence]."""
        levels, found, size = [np.array([NONE], np.int64)], list[Array](), 1
        for words in columns:
            parents = found[-1] if found else np.zeros(len(words), np.int32)
            going = (parents != NONE) & (words != NONE)
            keys, ranks = np.unique(_key(parents[going], words[going]), return_inverse=True)
            found.append(np.full(len(words), NONE, np.int32))
            found[-1][going] = size + ranks
            levels.append(keys)
            size += len(keys)
        return cls(np.concatenate(levels)), np.stack(found)

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def parents(self) -> Array:
        return self.keys >> _SHIFT

    @property
    def words(self) -> Array:
        return self.keys.astype(np.int32)

    def children(self, nodes: Array, words: Array) -> Array:
        """The node of each sequence with one more word, or NONE."""
        keys = _key(nodes, words)
        at = np.minimum(self.keys.searchsorted(keys), len(self) - 1)
        return np.where((self.keys[at] == keys) & (keys >= 0), at, NONE)

    def levels(self) -> Iterator[slice]:
        """The nodes of each length, from 1."""
        start = 1
        while start < len(self):
            end = int(self.keys.searchsorted(start << _SHIFT))
            yield slice(start, end)
            start = end

    def spelled(self, vocabulary: list[str]) -> list[str]:
        """Each node's words, with spaces between them."""
        texts = [""]
        for parent, word in zip(self.parents[1:].tolist(), self.words[1:].tolist(), strict=True):
            texts.append(f"{texts[parent]} {vocabulary[word]}" if parent else vocabulary[word])
        return texts


def windows(tokens: Array, starts: Array, longest: int) -> Iterator[Array]:
    """The columns of the runs of words that begin at each position, each within its sentence."""
    room = np.repeat(starts[1:], np.diff(starts)) - np.arange(len(tokens))
    for depth in range(longest):
        yield np.where(room > depth, np.roll(tokens, -depth), NONE)


def _key(nodes: Array, words: Array) -> Array:
    keys: Array = nodes.astype(np.int64) << _SHIFT | words  # negative if either is NONE
    return keys
