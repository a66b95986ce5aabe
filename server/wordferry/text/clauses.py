"""Cuts a sentence that a model cannot read at once."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence

import regex

# Models learn from sentences of about this many tokens, and skip clauses in much longer ones.
CLAUSE_TOKENS = 48

# The best kind of cut first.
_CUTS = [
    regex.compile(pattern)
    for pattern in (
        r"(?r)[\p{STerm};:](?=\s)|[；：。！？]|(?<=\s)[–—-](?=\s)",
        r"(?r)[,)،](?=\s)|[，、]|(?<=\w)[–—](?=\p{L})",
        r"(?r)\S(?=\s)",
    )
]


def clause_ends(text: str, tokens: Sequence[int], most: int) -> Iterator[int]:
    """Where to cut, given the offset at which each token starts. No part has more than `most`."""
    usual = min(CLAUSE_TOKENS, most)
    first = 0
    while len(tokens) - first > usual:
        low = tokens[first + usual // 6] + 1
        reaches = [(usual, _CUTS[:2]), (min(2 * usual, most), _CUTS[:2]), (usual, _CUTS[2:])]
        cuts = (
            found.end()
            for reach, patterns in reaches
            for pattern in patterns
            if (found := pattern.search(text, low, tokens[min(first + reach, len(tokens) - 1)] + 1))
        )
        cut = next(cuts, max(low, tokens[first + usual]))
        yield cut
        first = max(first + 1, bisect_left(tokens, cut))
