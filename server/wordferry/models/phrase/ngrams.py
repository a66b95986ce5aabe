"""A back-off n-gram language model, as ARPA files describe one."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wordferry.engine.graph import Array
from wordferry.models.phrase.trie import NONE, Trie

UNKNOWN, START, END = SPECIAL = ("<unk>", "<s>", "</s>")
NEVER = -99 * math.log(10)  # how ARPA writes a probability of 0


class Automaton(NamedTuple):
    """The model as the search walks it. A state is the node of the words that still matter."""

    first_children: Array  # [node + 1]
    words: Array
    scores: Array
    backoffs: Array
    suffixes: Array  # the node to back off to
    states: Array  # after each node's last word
    start: int  # the state that a sentence begins in
    end: int  # the word that closes it


@dataclass(frozen=True, slots=True)
class LanguageModel:
    words: list[str]  # SPECIAL among them; word i alone is node i + 1
    trie: Trie
    scores: Array  # float32 [node]: ln P(its last word | the others)
    backoffs: Array  # float32 [node]: ln of the weight of the next shorter context

    def automaton(self) -> Automaton:
        trie, suffixes = self.trie, longest_suffixes(self.trie)
        first_children = trie.parents.searchsorted(np.arange(len(trie) + 1)).astype(np.int32)
        matters = (np.diff(first_children) > 0) | (self.backoffs != 0)
        states = np.arange(len(trie), dtype=np.int32)
        for level in trie.levels():
            states[level] = np.where(matters[level], states[level], states[suffixes[level]])
        start, end = int(states[self.words.index(START) + 1]), self.words.index(END)
        arrays = (first_children, trie.words, self.scores, self.backoffs, suffixes, states)
        return Automaton(*arrays, start, end)


def longest_suffixes(trie: Trie) -> Array:
    """Each node without its first word, or without more if a pruned model lacks that."""
    parents, words, suffixes = trie.parents, trie.words, np.zeros(len(trie), np.int32)
    for level in list(trie.levels())[1:]:
        nodes, contexts = np.arange(level.start, level.stop), parents[level]
        while len(nodes):  # it ends at the root, which has every word
            contexts = suffixes[contexts]
            suffixes[nodes] = found = trie.children(contexts, words[nodes])
            nodes, contexts = nodes[found == NONE], contexts[found == NONE]
    return suffixes
