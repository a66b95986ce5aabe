"""Finds the sentences of a memory that have the words of another.

It reads each pair only roughly, which is many times faster than reading it as a request. A term
is the hash of a word's first letters, or of two words in a row.
"""

import copy
import re
from array import array
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple, Self
from zlib import crc32

import numpy as np

from wordferry.base.results import Span
from wordferry.base.threads import checkpoint
from wordferry.text.pairs import Pair

_CODE = re.compile(
    r"``.{1,400}?``|:[\w:-]{1,40}`[^`]{1,200}`|`[^`]{1,200}`|</?\w[^<>]{0,400}>|\{[^{}]{0,60}\}"
    r"|%(?:\([^()]{1,60}\)|\d{1,2}\$)?[\d.l-]{0,6}[a-zA-Z@]|://\S+|\\[nrt]|&#?\w{2,10};|[&_~\ufffc]"
)
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_LETTER = rf"[^\0-@\[-`{{-\xbf\d\u2000-\u2bff\u3000-\u303f\uff00-\uff20।،؟{_UNSPACED}]"
_WORD = re.compile(rf"([{_UNSPACED}]|{_LETTER}{{1,5}})(?:(?<={_LETTER}){_LETTER}++)?")
_WHOLE_WORD = re.compile(rf"[{_UNSPACED}]|(?:{_LETTER}|\d)++(?:['’]{_LETTER}++)?")
_BETWEEN = re.compile(r"""[.!?](?<=[^\W\dA-Z]{3}.|..[)`'"”\d].)\s++(?![a-z])|[。！？।؟]\s*+(?=.)""")

_EDGE, _MIXER = 1, 0x9E3779B1  # the word before and after a sentence; for the hash of two
_WRITTEN, _WORDS, _INNER_WORDS = 1, 2, 3  # the seeds of the terms for a whole text
_POSTINGS = 3000  # that one search reads, from its rarest terms on
_COMMONEST = 30_000  # postings of a term that is read only if the sentence has no rarer one
_CHOICE = 3  # candidates for each sentence that is wanted
_COVERED = 0.5  # what is left of a term's weight for each chosen sentence that has it
_PAIR_BYTES = 240


class Found(NamedTuple):
    pair: Pair
    source: str  # one of its sentences, or all of it
    target: str


def gist(text: str) -> str:
    """In lower case, and without what is plainly a tag, a placeholder or an accelerator."""
    return " ".join(_CODE.sub("", text).lower().split())


def stems_in(text: str) -> set[str]:
    """The first letters of each word of its gist."""
    return {*_WORD.findall(gist(text))}


def words_in_gist(text: str) -> list[str]:
    return _WHOLE_WORD.findall(gist(text))


def words_of(text: str) -> list[Span]:
    """Numbers too. In a script without spaces, each character is one."""
    return [found.span() for found in _WHOLE_WORD.finditer(text)]


class Index:
    """It never changes, so a call keeps the one that it began with."""

    def __init__(self, name: str, pairs: Sequence[Pair] = ()) -> None:
        self.name, self.count, self.size = name, 0, 0  # its pairs, and about its bytes
        self._pairs: list[Pair | None] = []
        self._sentences = np.zeros((0, 5), np.int32)  # its pair, and its spans on both sides
        self._lengths = np.zeros(0, np.float32)  # in terms
        self._terms, self._postings = np.zeros(0, np.uint32), np.zeros(0, np.int32)
        self._live = 0  # sentences
        self._add(pairs)

    def changed(self, added: Sequence[Pair], removed: Collection[int]) -> Self:
        """`removed` are places among all the pairs that it has had. It finds as a new one would."""
        other = copy.copy(self)
        other._pairs = [*self._pairs]
        if removed:
            other._remove(removed)
        other._add(added)
        return other

    def pairs(self) -> Iterator[Pair]:
        return filter(None, self._pairs)

    def written_as(self, text: str) -> list[Pair]:
        """The pairs with this very source, in the order in which they were added."""
        pairs = self._having(_hash(text, _WRITTEN), len(self._pairs))
        return [pair for pair in pairs if pair.source == text]

    def worded_as(self, text: str, most: int) -> list[Pair]:
        """The last pairs whose source, or one of its sentences, has about the words of a gist."""
        words = " ".join(_WORD.findall(text))
        return [
            p for seed in (_WORDS, _INNER_WORDS) for p in self._having(_hash(words, seed), most)
        ]

    def near(self, text: str, most: int) -> list[Found]:
        """Sentences that share rare words with a gist, and that between them cover the most."""
        words = [_EDGE, *map(_word_hash, _WORD.findall(text)), _EDGE]
        both = [(first * _MIXER + second) & 0xFFFFFFFF for first, second in pairwise(words)]
        terms = np.array(sorted({*words[1:-1], *both}), np.uint32)
        starts, ends = self._terms.searchsorted(terms), self._terms.searchsorted(terms, "right")
        lists, room = list[np.ndarray](), _POSTINGS
        for count, start in sorted(zip((ends - starts).tolist(), starts.tolist(), strict=True)):
            if count > (room if lists else _COMMONEST):
                break
            if count:
                lists.append(self._postings[start : start + count])
                room -= count
        return [*map(self._found, self._covering(lists, len(terms), most))] if lists else []

    def sentences(self) -> Iterator[Found]:
        for number, pair in enumerate(self._sentences[:, 0].tolist()):
            if self._pairs[pair]:
                yield self._found(number)

    def _covering(self, lists: Sequence[np.ndarray], length: int, most: int) -> list[int]:
        """Of equals, the later sentence comes first."""
        counts = np.array([*map(len, lists)])
        weights = np.log1p(self._live / counts)
        hits = np.concatenate(lists).astype(np.int64) << 12 | np.arange(len(lists)).repeat(counts)
        hits = np.sort(hits)[::-1]
        sentences, terms = hits >> 12, hits & 4095
        opens = np.concatenate(([True], sentences[1:] != sentences[:-1]))
        found, columns = sentences[opens], opens.cumsum() - 1
        lengths = self._lengths[found]
        shares = (np.maximum(lengths, length) ** 5 * lengths) ** -0.1
        scores = np.bincount(columns, weights[terms]) * shares
        best = np.argsort(-scores, kind="stable")[: _CHOICE * most]
        if len(best) <= most:
            return [*found[best].tolist()]
        rows = np.full(len(found), len(best))
        rows[best] = np.arange(len(best))
        has = np.zeros((len(best) + 1, len(lists)))
        has[rows[columns], terms] = 1
        gains, left = has[: len(best)] * shares[best, None], 1 - (1 - _COVERED) * has
        chosen = []
        for _ in range(most):
            chosen.append(row := gains.dot(weights).argmax())
            gains[row], weights = -1, weights * left[row]
        return [*found[best[chosen]].tolist()]

    def _found(self, sentence: int) -> Found:
        number, *spans = self._sentences[sentence].tolist()
        pair = self._pairs[number]
        assert pair
        return Found(pair, pair.source[spans[0] : spans[1]], pair.target[spans[2] : spans[3]])

    def _having(self, term: int, most: int) -> list[Pair]:
        start = self._terms.searchsorted(wanted := np.uint32(term))
        if start == len(self._terms) or self._terms[start] != wanted:
            return []
        sentences = self._postings[start : self._terms.searchsorted(wanted, "right")][-most:]
        numbers = dict.fromkeys(self._sentences[sentences, 0].tolist())
        return [pair for number in numbers if (pair := self._pairs[number])]

    def _add(self, pairs: Sequence[Pair]) -> None:
        words, places, wholes = array("I"), array("i"), array("Q")
        first = sentence = len(self._sentences)
        for number, pair in enumerate(pairs, len(self._pairs)):
            checkpoint()
            sides, all_words = _sentence_spans(pair), list[str]()
            for source, target in sides:
                own = _WORD.findall(_CODE.sub("", pair.source[source[0] : source[1]]).lower())
                words.append(_EDGE)
                words.extend(map(_word_hash, own))
                places.extend((number, *source, *target))
                if len(sides) > 1:
                    wholes.append(_hash(" ".join(own), _INNER_WORDS) << 32 | sentence)
                all_words += own
                sentence += 1
            wholes.append(_hash(pair.source, _WRITTEN) << 32 | sentence - 1)
            wholes.append(_hash(" ".join(all_words), _WORDS) << 32 | sentence - 1)
        words.append(_EDGE)
        postings = _postings(np.frombuffer(words, np.uint32), first, wholes)
        terms, own_postings = (postings >> 32).astype(np.uint32), postings.astype(np.int32)
        del postings
        lengths = np.bincount(own_postings, minlength=sentence)[first:] - 2
        if len(self._terms):
            at = self._terms.searchsorted(terms, "right")
            terms = np.insert(self._terms, at, terms)
            own_postings = np.insert(self._postings, at, own_postings)
        self._terms, self._postings = terms, own_postings
        self._lengths = np.append(self._lengths, np.maximum(lengths, 1).astype(np.float32))
        self._sentences = np.vstack([self._sentences, np.array(places, np.int32).reshape(-1, 5)])
        self._pairs += pairs
        self._live, self.count = self._live + sentence - first, self.count + len(pairs)
        self.size += 8 * len(words) * 2 + sum([_size(pair) for pair in pairs])

    def _remove(self, numbers: Collection[int]) -> None:
        gone = np.isin(self._sentences[:, 0], [*numbers])
        kept = ~gone[self._postings]
        self._terms, self._postings = self._terms[kept], self._postings[kept]
        self._live, self.count = self._live - int(gone.sum()), self.count - len(numbers)
        self.size -= 8 * (len(kept) - len(self._terms))
        for number in numbers:
            if pair := self._pairs[number]:
                self._pairs[number], self.size = None, self.size - _size(pair)


def _postings(words: np.ndarray, first: int, wholes: "array[int]") -> np.ndarray:
    """Each term above its sentence's number, in order and once."""
    edges = words[:-1] == _EDGE
    sentences = (edges.cumsum(dtype=np.uint32) + np.uint32(first)) - np.uint32(1)
    count, single = len(edges), len(edges) - int(edges.sum())
    postings = np.empty(count + single + len(wholes), np.uint64)
    halves = postings.view(np.uint32).reshape(
        -1, 2
    )  # all the CPUs that we run on are little-endian
    halves[:count, 0], halves[:count, 1] = sentences, words[:-1] * np.uint32(_MIXER) + words[1:]
    halves[count : count + single] = np.stack([sentences[~edges], words[:-1][~edges]], 1)
    postings[count + single :] = wholes
    postings.sort()
    return postings[np.concatenate(([True], postings[1:] != postings[:-1]))[: len(postings)]]


def _sentence_spans(pair: Pair) -> list[tuple[Span, Span]]:
    """The whole pair, unless its sides have equally many sentences."""
    source = _spans(pair.source)
    if len(source) > 1 and len(target := _spans(pair.target)) == len(source):
        return [*zip(source, target, strict=True)]
    return [((0, len(pair.source)), (0, len(pair.target)))]


def _spans(text: str) -> list[Span]:
    spans, start = [], 0
    for gap in _BETWEEN.finditer(text):
        spans.append((start, gap.start() + 1))
        start = gap.end()
    return [*spans, (start, len(text))]


def _size(pair: Pair) -> int:
    return _PAIR_BYTES + len(pair.source) + len(pair.target) + len(pair.context)


def _hash(text: str, seed: int) -> int:
    return crc32(text.encode(errors="replace"), seed)


@lru_cache(maxsize=1 << 15)
def _word_hash(word: str) -> int:
    return _hash(word, 0) | 2  # never that of an edge
