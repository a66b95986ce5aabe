"""The phrase table: the translations of each source phrase, and their scores."""

from dataclasses import dataclass

import numpy as np

from wordferry.engine.graph import Array
from wordferry.models.phrase.trie import NONE, Trie

# ln P(source | target) and its lexical weight, then the same the other way, in Moses's order.
SCORES = ("reverse", "reverse_lexical", "forward", "forward_lexical")


@dataclass(frozen=True, slots=True)
class PhraseTable:
    source_words: list[str]
    target_words: list[str]
    sources: Trie
    first_pairs: Array  # [node + 1]: where each source phrase's pairs begin
    targets: Array  # int32 [pair, position], padded with NONE
    links: Array  # uint16 [pair, position]: a bit for each source word that the word is linked to
    scores: Array  # float32 [pair, SCORES]

    def links_of(self, pair: int) -> list[tuple[int, int]]:
        """(source word, target word), counted from the start of each phrase."""
        masks = enumerate(self.links[pair].tolist())
        return [(i, j) for j, mask in masks for i in range(mask.bit_length()) if mask >> i & 1]

    def matches(self, words: Array) -> tuple[Array, Array, Array]:
        """Every pair whose source is in a sentence, with where that starts and ends."""
        count, longest = len(words), self.targets.shape[1]
        nodes = np.full((longest + 1, count), NONE)  # [length, start]
        nodes[0] = 0
        for depth in range(min(longest, count)):
            room = count - depth
            nodes[depth + 1, :room] = self.sources.children(nodes[depth, :room], words[depth:])
        lengths, starts = (nodes > 0).nonzero()
        found = nodes[lengths, starts]
        firsts = self.first_pairs[found]
        sizes = self.first_pairs[found + 1] - firsts
        pairs = np.arange(sizes.sum()) + (firsts - sizes.cumsum() + sizes).repeat(sizes)
        return pairs, starts.repeat(sizes), (starts + lengths).repeat(sizes)
