"""Finds out whether a translation depends on its source.

Attention proposes the words that the model may have ignored. Taking those away then shows it: a
true translation becomes far less likely without them, and an invention does not.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from statistics import fmean

import numpy as np

from wordferry.base.results import Span
from wordferry.engine.backend import Decoded
from wordferry.engine.graph import Array
from wordferry.models.routing import Route
from wordferry.text.words import word_spans
from wordferry.translate.decode.search import NBest
from wordferry.translate.links import link_source
from wordferry.translate.steps import Steps

# In nats for each token. A short sentence costs little to examine, so less doubt is enough.
_DOUBT, _DOUBT_A_TOKEN = 0.55, 0.025
_READ, _GROUNDED = 0.5, 0.3  # attention that a source token gets, and that a target token gives
_THIN, _BARE = 0.75, 0.6  # the share of a side's letters that have it
_DEPENDENT = 1.5  # nats for each token, that a translation loses with its whole source
_SKIPPED, _CLAUSE_WORDS, _LONG_CLAUSE = 0.4, 4, 0.3  # of _READ; in a row; of the sentence
_SHORT_WORDS, _MOST_PROBES = 9, 3
_RARE = 6.5  # the logarithm of a word's rank, from which it carries a meaning of its own
_LESS_LIKELY = 0.5  # nats, that a slight suspicion is not worth
_WEAK, _IGNORED = 2.2, 0.75  # nats that a translation loses with one such word


@dataclass(frozen=True, slots=True)
class Fault:
    span: Span  # of the source, that the translation does not depend on
    sure: bool  # so that it stands however often the model writes the same
    grave: bool  # enough to withhold the translation
    clause: bool = False
    absent: bool = False  # the translation is likelier without that word


def is_doubtful(decoded: Decoded) -> bool:
    """This is free, and decides which sentences are examined."""
    count = len(decoded.log_probabilities)
    return -sum(decoded.log_probabilities) > count * min(_DOUBT, _DOUBT_A_TOKEN * count)


def is_guess(other: Decoded, first: Decoded, fault: Fault) -> bool:
    """A true repair is surer than an invention. A model that is new to a form only guesses."""
    lost = sum(first.log_probabilities) - sum(other.log_probabilities)
    if lost > _LESS_LIKELY and not (fault.grave or fault.absent):
        return True
    own, before = (-fmean(each.log_probabilities or [0]) for each in (other, first))
    return own > max(before, _DOUBT)


class Examination:
    def __init__(self, route: Route, n_best: NBest, decoded: Decoded) -> None:
        self._route, self._n_best, self._source = route, n_best, n_best.shown
        model, source = route.model, n_best.shown
        self._target = [t for t in decoded.tokens if t != model.manifest.decoding.end_token]
        del self._target[model.longest_target - 1 :]
        self._words = [(a, b) for a, b in word_spans(source) if source[a].isalnum()]

    def fault(self) -> Steps[Fault | None]:
        route, source, model = self._route, self._source, self._route.model
        if len(self._words) < 2 or not self._target:  # one word has too many translations
            return None
        linking = link_source(route, (), (self._n_best.job, self._n_best.best))
        short = len(self._words) <= _SHORT_WORDS  # a long one seldom needs its score
        links = yield from linking.tokens(
            model.source_tokenizer.encode(source), self._target, short
        )
        self._score = links.score if links else None
        read, covered = self._coverage(links.weights) if links else (np.ones(len(self._words)), 0.0)
        if covered < _THIN:
            [lost] = yield from self._losses([(0, len(source))])
            if lost < _DEPENDENT * (len(self._target) + 1):
                return Fault((0, len(source)), sure=covered < _BARE, grave=True)
        return (yield from self._omission(read)) or (yield from self._replacement(read))

    def _coverage(self, attention: Array) -> tuple[Array, float]:
        """How far each source word was read, and the share of the less covered side."""
        model, source = self._route.model, self._source
        spans = model.source_tokenizer.spans(source)
        pieces = (model.target_tokenizer.piece(token) or "?" for token in self._target)
        rows = np.array([_letters(source[a:b]) for a, b in spans]) + 1e-6
        columns = np.array([*map(_letters, pieces)]) + 1e-6
        read = np.minimum(attention.sum(axis=1) / _READ, 1)
        grounded = np.minimum(attention[rows >= 1].max(axis=0, initial=0) / _GROUNDED, 1)
        starts, ends = np.array(spans).T
        by_word = [read[(starts < b) & (ends > a)].max(initial=0) for a, b in self._words]
        shares = np.average(read, weights=rows), np.average(grounded, weights=columns)
        return np.array(by_word), float(min(shares))

    def _omission(self, read: Array) -> Steps[Fault | None]:
        """A frequent word amid skipped ones is skipped too, whatever attention it draws."""
        skipped = read < _SKIPPED
        for at in np.flatnonzero(skipped[:-2] & skipped[2:]) + 1:
            skipped[at] |= not self._is_rare(self._words[at])
        runs = groupby(zip(self._words, skipped, strict=True), key=lambda each: each[1])
        run = max(([span for span, _ in own] for left, own in runs if left), key=len, default=[])
        if len(run) < _CLAUSE_WORDS or not (rare := sum(map(self._is_rare, run))):
            return None
        [lost] = yield from self._losses([span := (run[0][0], run[-1][1])])
        grave = len(run) > max(_CLAUSE_WORDS + 1, _LONG_CLAUSE * len(self._words))
        return Fault(span, True, grave, clause=True) if lost < rare else None

    def _replacement(self, read: Array) -> Steps[Fault | None]:
        """In a short sentence, a model may look at a word and still write what it likes."""
        words = [self._words[at] for at in read.argsort(kind="stable")]
        if len(words) > _SHORT_WORDS:
            return None
        # The rest of a compound may say all that its half does.
        whole = (w for w in words if "-" not in self._source[max(w[0] - 1, 0) : w[1] + 1])
        if not (rare := [*filter(self._is_rare, whole)]):
            return None
        losses = yield from self._losses(rare[:_MOST_PROBES])
        lost, span = min(zip(losses, rare, strict=False))
        ignored = sum(each < _IGNORED for each in losses)
        grave = ignored > (len(rare) > _MOST_PROBES)
        return Fault(span, False, grave, absent=lost < 0) if lost < _WEAK else None

    def _losses(self, spans: Sequence[Span]) -> Steps[list[float]]:
        """What the translation's log-probability loses without each of these parts."""
        route, source = self._route, self._source
        texts = [source[:a].rstrip() + source[b:] for a, b in spans]
        rests = map(route.model.source_tokenizer.encode, texts + [source] * (self._score is None))
        most = route.model.manifest.limits.source_tokens - len(route.framed(()))
        answers = yield [route.forced_job(rest[:most], self._target) for rest in rests]
        scores = [sum(answer[0].log_probabilities) for answer in answers]
        self._score = whole = scores.pop() if self._score is None else self._score
        return [whole - score for score in scores]

    def _is_rare(self, span: Span) -> bool:
        word = self._source[slice(*span)].lower()
        short = len(word) <= 2 and word.isascii()
        return (
            word.isalpha()
            and not short
            and self._route.model.source_tokenizer.cost(word)[1] > _RARE
        )


def _letters(text: str) -> int:
    return sum(map(str.isalnum, text))
