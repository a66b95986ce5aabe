"""Tells from a model's shortlist which source words a translation is seen to render.

The shortlist is a dictionary. A rare token that it has for one word of the source, and for no
other, came from that word, so the model need not be asked.
"""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, chain

from wordferry.base.results import Span
from wordferry.engine.shortlist import Shortlist
from wordferry.models.model import Model

_RARE = 6.5  # the logarithm of a word's rank, from which it carries a meaning of its own


def is_rare(model: Model, word: str) -> bool:
    """Of a source word in lower case."""
    short = len(word) <= 2 and word.isascii()
    return word.isalpha() and not short and model.source_tokenizer.cost(word)[1] > _RARE


def token_ranges(spans: Sequence[Span], words: Sequence[Span]) -> list[slice]:
    """For each word, the tokens that overlap it."""
    starts, ends = [a for a, _ in spans], [*accumulate([b for _, b in spans], max)]
    return [slice(bisect_right(ends, a), bisect_left(starts, b)) for a, b in words]


def rendered(
    shortlist: Shortlist, source: Sequence[int], target: Sequence[int], words: Sequence[slice]
) -> list[bool]:
    """Each of the `words` is a range of the source's tokens."""
    listed = shortlist.among(source, target)
    everywhere = Counter(chain.from_iterable(listed))
    found = ([*chain.from_iterable(listed[word])] for word in words)
    return [any(own.count(token) == everywhere[token] for token in own) for own in found]
