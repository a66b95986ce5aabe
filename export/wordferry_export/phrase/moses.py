"""Writes a phrase table in Moses's text format."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from wordferry.models.phrase.table import PhraseTable
from wordferry.models.phrase.trie import NONE


def moses_lines(table: PhraseTable) -> Iterator[str]:
    """`source ||| target ||| four probabilities ||| links`, sorted by bytes for Moses."""
    sources = [f"{text} ||| " for text in table.sources.spelled(table.source_words)]
    for source, (first, end) in sorted(
        zip(sources, pairwise(table.first_pairs.tolist()), strict=True)
    ):
        yield from sorted(source + _rest(table, pair) for pair in range(first, end))


def _rest(table: PhraseTable, pair: int) -> str:
    target = (table.target_words[word] for word in table.targets[pair].tolist() if word != NONE)
    scores = (f"{score:.6g}" for score in np.exp(table.scores[pair], dtype=float).tolist())
    links = (f"{i}-{j}" for i, j in table.links_of(pair))
    return " ||| ".join(map(" ".join, (target, scores, links)))
