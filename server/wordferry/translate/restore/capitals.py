"""Gives a translation the capitals that its source had before the model read it."""

from collections.abc import Sequence

import numpy as np

from wordferry.base.results import Span
from wordferry.models.links.posteriors import Pair
from wordferry.translate.check.form import Side
from wordferry.translate.links import Links
from wordferry.translate.prepare.casing import ENDED, WORD


def shouted_words(target: str, quiet: frozenset[str]) -> list[Span]:
    """All of a translation, less its copies of the words that were not in capitals."""
    spans, done = [], 0
    for word in WORD.finditer(target) if quiet else ():
        if word[0] in quiet:
            spans.append((done, word.start()))
            done = word.end()
    return [*spans, (done, len(target))]


def linked_words(loud: Sequence[Span], pair: Pair, links: Links) -> list[Span]:
    """The words of a translation that owe more to the `loud` words of its source than to others."""
    source, target = pair
    starts, ends = np.array([(-1, -1), *loud]).T
    own = np.array([start for start, _ in source.spans])
    is_loud = own < ends[starts.searchsorted(own, "right") - 1]
    theirs, others = links[is_loud].sum(axis=0), links[~is_loud].sum(axis=0)
    return [
        span for span, a, b in zip(target.spans, theirs, others, strict=True) if a > max(b, 0.1)
    ]


def lowered(target: str, source: str, raised: str, side: Side) -> str:
    """Takes back the capital from a copied name such as "npm", and from a text with no stop."""
    word = WORD.match(target)
    if not word or not word[0].istitle() or len(word[0][0].lower()) > 1:
        return target
    copied = word[0] == raised and not side.lexicon.knows(raised)
    named = word[1] in WORD.findall(source)[1:]
    plain = not (ENDED.match(source) or named) and side.may_be_small(word[1], raised.lower())
    return target[0].lower() + target[1:] if copied or plain else target


def with_names(target: str, titled: Sequence[str], side: Side) -> str:
    """A word of a title that the model has copied is a name, unless the target has it too."""
    names = {word.lower(): word for word in titled if not side.lexicon.is_frequent(word.lower())}
    return WORD.sub(lambda word: names.get(word[0], word[0]), target)
