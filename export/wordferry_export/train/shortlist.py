"""Adds a corpus's wording to the shortlist of the model that is fine-tuned on it."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import islice

import numpy as np

from wordferry.engine.shortlist import Shortlist
from wordferry.text.tables.corpus import TextPair
from wordferry_export.checkpoint import Checkpoint

_MOST_PAIRS, _MOST_TOKENS = 200_000, 256
_OWNERS = 2  # source tokens that get a missing token


def extended(shortlist: Shortlist, checkpoint: Checkpoint, pairs: Iterable[TextPair]) -> Shortlist:
    """A token that a pair needs and lacks is listed for those that it goes with the most (Dice)."""
    reader = checkpoint.source_vocabulary.tokenizer()
    writer = checkpoint.target_vocabulary.tokenizer()
    seen = Counter[int]()
    lacking: defaultdict[int, list[list[int]]] = defaultdict(list)  # the sources, by token
    for pair in islice(pairs, _MOST_PAIRS):
        source = sorted({*reader.encode(pair.source)[:_MOST_TOKENS]})
        target = {*writer.encode(pair.target)[:_MOST_TOKENS]} - {writer.unknown}
        seen.update(source)
        for token in target.difference(*shortlist.among(source, [*target])):
            if not shortlist.always[token]:
                lacking[token].append(source)
    lists = np.split(shortlist.tokens, shortlist.starts[1:-1])
    for token, sources in lacking.items():
        both = Counter(each for source in sources for each in source)
        dice = {each: count / (seen[each] + len(sources)) for each, count in both.items()}
        best = (sorted(source, key=dice.__getitem__)[-_OWNERS:] for source in sources)
        for owner in {each for own in best for each in own}:
            lists[owner] = np.append(lists[owner], token)
    starts = np.cumsum([0, *map(len, lists)], dtype=np.uint32)
    return Shortlist(starts, np.hstack(lists).astype(shortlist.tokens.dtype), shortlist.always)
