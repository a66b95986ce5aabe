"""Links words by the phrases that a translation was made of."""

from collections.abc import Sequence
from difflib import SequenceMatcher

import numpy as np

from wordferry.base.errors import WordferryError
from wordferry.base.results import PhrasePair, Segment
from wordferry.base.threads import compute
from wordferry.engine.graph import Array
from wordferry.models.links.posteriors import Pair, Posteriors
from wordferry.models.phrase import words as spelling


class UsedPhrases:
    """A WordAligner for one call's own translations, which it must be told first."""

    def __init__(self) -> None:
        self.of: dict[tuple[str, str], Sequence[PhrasePair]] = {}  # by source and translation

    async def align(self, pairs: Sequence[Pair]) -> list[Posteriors | WordferryError]:
        def work() -> list[Posteriors | WordferryError]:
            found = (linked(self.of[a.text, b.text], a, b) for a, b in pairs)
            return [Posteriors(links, links) for links in found]

        return await compute(work, sum(len(side.text) for pair in pairs for side in pair))


def linked(phrases: Sequence[PhrasePair], source: Segment, target: Segment) -> Array:
    """[source word, target word]: 1 where a phrase pair links them, and otherwise 0."""
    in_order = sorted(phrases, key=lambda phrase: phrase.source_position)
    read = [word for phrase in in_order for word in phrase.source_words]
    written = [word for phrase in phrases for word in phrase.target_words]
    links, offset = np.zeros((len(read), len(written)), np.float32), 0
    for phrase in phrases:
        for i, j in phrase.links:
            links[phrase.source_position + i, offset + j] = 1
        offset += len(phrase.target_words)
    return np.minimum(_shares(read, source) @ links @ _shares(written, target).T, 1)


def _shares(words: Sequence[str], side: Segment) -> Array:
    """[the side's word, the model's word]: whether they are the same text.

    The two differ where the model saw a stand-in, and where the side's words are cut elsewhere.
    """
    spans = np.array(spelling.spans(side.text), int).reshape(-1, 2)
    theirs = [spelling.key(side.text[start:end].lower()) for start, end in spans.tolist()]
    ours = [spelling.key(spelling.bare(word).lower()) for word in words]
    same = np.zeros((len(theirs), len(ours)), np.float32)
    for how, first, last, start, end in SequenceMatcher(None, theirs, ours, False).get_opcodes():
        same[first:last, start:end] = np.eye(end - start) if how == "equal" else 1
    starts, ends = np.array(side.spans, int).reshape(-1, 2).T
    overlaps = (starts[:, None] < spans[:, 1]) & (spans[:, 0] < ends[:, None])
    shares: Array = overlaps.astype(np.float32) @ same
    return shares
