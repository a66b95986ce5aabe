"""Estimates an n-gram model with interpolated modified Kneser-Ney (Chen and Goodman)."""

import numpy as np

from wordferry.engine.graph import Array
from wordferry.models.phrase.ngrams import (
    END,
    NEVER,
    SPECIAL,
    START,
    LanguageModel,
    longest_suffixes,
)
from wordferry.models.phrase.trie import NONE, Trie, windows
from wordferry.models.statistical.table import Sentences

_FALLBACK = np.array([0, 0.5, 1, 1.5])  # the discounts of a text that is too small to give its own


def estimate(words: list[str], text: Sentences, order: int) -> LanguageModel:
    """Every one of `words` must be in the text."""
    start, end = SPECIAL.index(START), SPECIAL.index(END)
    # The special words come first, each as a sentence of its own that is not counted.
    marks = np.repeat(text.starts, 2)[1:-1]
    tokens = np.insert(text.tokens + len(SPECIAL), marks, np.tile([start, end], len(marks) // 2))
    starts = text.starts + 2 * np.arange(len(text.starts)) + len(SPECIAL)
    alone = np.arange(len(SPECIAL))
    trie, nodes = Trie.of(windows(np.append(alone, tokens), np.append(alone, starts), order))
    suffixes, parents = longest_suffixes(trie), trie.parents
    # An n-gram counts the words seen before it, unless it is as long as any or opens a sentence.
    counts = np.bincount(suffixes, minlength=len(trie))
    plain = np.concatenate([nodes[-1, len(SPECIAL) :], nodes[:-1, starts[:-1]].ravel()])
    counts += np.bincount(plain[plain != NONE], minlength=len(trie))
    counts[start + 1] = 0  # nothing predicts it
    probabilities, backoffs = np.empty(len(trie)), np.ones(len(trie))
    probabilities[0] = 1 / (len(words) + len(SPECIAL) - 1)
    for level in trie.levels():
        contexts, discounts = parents[level], _discounts(counts[level])[counts[level].clip(max=3)]
        totals = np.bincount(contexts, counts[level])[contexts]
        backoffs[contexts] = np.bincount(contexts, discounts)[contexts] / totals
        own = (counts[level] - discounts) / totals
        probabilities[level] = own + backoffs[contexts] * probabilities[suffixes[level]]
    scores = np.log(probabilities, dtype=np.float32)
    scores[start + 1] = NEVER
    return LanguageModel([*SPECIAL, *words], trie, scores, np.log(backoffs, dtype=np.float32))


def _discounts(counts: Array) -> Array:
    """For counts of 0, 1, 2, and 3 or more."""
    seen, times = np.bincount(counts.clip(max=5), minlength=6), np.arange(1, 4)
    if not seen[1:4].all():
        return _FALLBACK
    found = times - (times + 1) * seen[1] / (seen[1] + 2 * seen[2]) * seen[2:5] / seen[1:4]
    return np.append(0, found) if (found > 0).all() else _FALLBACK
