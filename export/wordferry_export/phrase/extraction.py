"""Finds the phrase pairs that are consistent with a word alignment, and scores them."""

import numpy as np

from wordferry.engine.graph import Array
from wordferry.models.phrase.table import PhraseTable
from wordferry.models.phrase.trie import NONE, Trie, windows
from wordferry.models.statistical.compiled import compiled
from wordferry.models.statistical.table import Sentences
from wordferry_export.phrase.text import Text

_FAR = np.iinfo(np.int32).max


def extract(source: Sentences, target: Sentences, links: Array, longest: int) -> Array:
    """[pair, 4]: the start and end of the source phrase, and of the target phrase.

    A pair holds a link, and no link leaves it. `links` is [link, side], counted through the corpus.
    """
    reach = _reach(links[:, 0], links[:, 1], len(source.tokens))
    back = _reach(links[:, 1], links[:, 0], len(target.tokens))
    return _consistent(source.starts, target.starts, reach, back, longest).reshape(-1, 4)


def _reach(own: Array, other: Array, count: int) -> Array:
    """[token, 2]: the first and the last position that it is linked to; the last is -1 if none."""
    first, last = np.full(count, _FAR, np.int64), np.full(count, -1, np.int64)
    np.minimum.at(first, own, other)
    np.maximum.at(last, own, other)
    return np.stack([first, last], axis=1)


@compiled
def _consistent(sources: Array, targets: Array, reach: Array, back: Array, longest: int) -> Array:
    found = [np.int32(0) for _ in range(0)]
    for sentence in range(len(sources) - 1):
        for start in range(sources[sentence], sources[sentence + 1]):
            first, last = _FAR, -1
            for end in range(start + 1, min(start + longest, sources[sentence + 1]) + 1):
                first, last = min(first, reach[end - 1, 0]), max(last, reach[end - 1, 1])
                closed = last >= 0 and last - first < longest
                for j in range(first, last + 1 if closed else first):
                    closed = closed and back[j, 0] >= start and back[j, 1] < end
                # Unlinked words may join at either edge.
                left = first
                while closed and left >= targets[sentence] and (left == first or back[left, 1] < 0):
                    for right in range(last, min(left + longest, targets[sentence + 1])):
                        if right > last and back[right, 1] >= 0:
                            break
                        for number in (start, end, left, right + 1):
                            found.append(np.int32(number))
                    left -= 1
    return np.array(found)


def build_table(text: Text, links: Array, longest: int, most: int) -> PhraseTable:
    """Keeps the `most` likeliest translations of each source phrase."""
    source, target = text.source, text.parallel_target
    spans = extract(source, target, links, longest)
    sources, targets = (
        _phrase_ids(source, spans[:, :2], longest),
        _phrase_ids(target, spans[:, 2:], longest),
    )
    lexical = np.stack(
        [
            _lexical_weights(source.tokens, target.tokens, links, spans[:, :2]),
            _lexical_weights(target.tokens, source.tokens, links[:, ::-1], spans[:, 2:]),
        ],
        axis=1,
    )
    # Of a pair's occurrences, the one with the likeliest links stands for it.
    keys = sources.astype(np.int64) << 32 | targets
    order = np.lexsort((-lexical.sum(axis=1), keys))
    firsts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    chosen, counts = order[firsts], np.diff(firsts, append=len(order))
    reverse, forward = (
        np.log(counts / np.bincount(ids)[ids[chosen]]) for ids in (targets, sources)
    )
    scores = np.stack([reverse, lexical[chosen, 0], forward, lexical[chosen, 1]], axis=1)
    order = np.lexsort((-(forward + scores.mean(axis=1)), sources[chosen]))
    grouped = sources[chosen[order]]
    order = order[np.arange(len(order)) - grouped.searchsorted(grouped) < most]
    return _table(text, links, spans[chosen[order]], scores[order], longest)


def _phrase_ids(text: Sentences, spans: Array, longest: int) -> Array:
    _, nodes = Trie.of(windows(*text, longest))
    ids: Array = nodes[spans[:, 1] - spans[:, 0] - 1, spans[:, 0]]
    return ids


def _lexical_weights(own: Array, other: Array, links: Array, spans: Array) -> Array:
    """ln P(each span's words | the words that they are linked to), as Koehn et al. define it."""
    unlinked = [np.setdiff1d(np.arange(len(s)), links[:, i]) for i, s in enumerate((own, other))]
    # Word 0 is NULL here, on either side.
    nulls = [np.zeros(len(places), np.int64) for places in unlinked]
    words = np.concatenate([own[links[:, 0]] + 1, own[unlinked[0]] + 1, nulls[1]])
    given = np.concatenate([other[links[:, 1]] + 1, nulls[0], other[unlinked[1]] + 1])
    _, kinds, counts = np.unique(given << 32 | words, return_inverse=True, return_counts=True)
    places = np.concatenate([links[:, 0], unlinked[0]])
    probabilities = (counts[kinds] / np.bincount(given)[given])[: len(places)]
    sums = np.append(0, np.log(np.bincount(places, probabilities) / np.bincount(places)).cumsum())
    weights: Array = np.minimum(sums[spans[:, 1]] - sums[spans[:, 0]], 0)
    return weights


def _table(text: Text, links: Array, spans: Array, scores: Array, longest: int) -> PhraseTable:
    def column(values: Array, side: int, depth: int) -> Array:
        places, ends = spans[:, 2 * side] + depth, spans[:, 2 * side + 1]
        return np.where(places < ends, values[np.minimum(places, ends - 1)], NONE)

    trie, nodes = Trie.of(column(text.source.tokens, 0, depth) for depth in range(longest))
    nodes = nodes.max(axis=0)  # ascending, as the pairs are in the order of a larger trie
    first_pairs = nodes.searchsorted(np.arange(len(trie) + 1)).astype(np.int32)
    # Each target word's links, as bits from its first one. Any that are too far are in no pair.
    first = _reach(links[:, 1], links[:, 0], len(text.target.tokens))[:, 0]
    bits = np.zeros(len(first), np.int64)
    np.bitwise_or.at(bits, links[:, 1], 1 << np.minimum(links[:, 0] - first[links[:, 1]], longest))
    targets = np.empty((len(spans), longest), np.int32)
    masks = np.empty(targets.shape, np.uint16)
    for depth in range(longest):
        targets[:, depth] = column(text.target.tokens, 1, depth)
        shifts = (column(first, 1, depth) - spans[:, 0]).clip(0, longest)
        masks[:, depth] = column(bits, 1, depth).clip(min=0) << shifts
    arrays = (first_pairs, targets, masks, scores.astype(np.float32))
    return PhraseTable(text.source_words, text.target_words, trie, *arrays)
