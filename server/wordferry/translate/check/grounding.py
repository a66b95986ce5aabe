"""Finds out whether a translation depends on its source.

Attention proposes the words that the model may have ignored. Taking those away then shows it: a
true translation becomes far less likely without them, and an invention does not.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress, groupby
from operator import mul
from statistics import fmean

import numpy as np

from wordferry.base.results import Span
from wordferry.engine.backend import Decoded, Job
from wordferry.engine.graph import Array
from wordferry.models.model import Model
from wordferry.models.routing import Route
from wordferry.text.words import word_spans
from wordferry.translate.check.contrast import encoded, target_of
from wordferry.translate.check.lexical import is_rare, rendered, token_ranges
from wordferry.translate.links import link_source
from wordferry.translate.steps import Steps

# In nats for each token. A short sentence costs little to examine, so less doubt is enough.
_DOUBT, _DOUBT_A_TOKEN = 0.55, 0.025
_LISTED = 2.0  # nats, by which a score over a shortlist may be too high
_READ, _GROUNDED = 0.5, 0.3  # attention that a source token gets, and that a target token gives
_THIN, _BARE = 0.75, 0.6  # the share of a side's letters that have it
_DEPENDENT = 1.5  # nats for each token, that a translation loses with its whole source
_SKIPPED, _CLAUSE_WORDS, _LONG_CLAUSE = 0.4, 4, 0.3  # of _READ; in a row; of the sentence
_UNSETTLED = 0.05  # nats for each token, that a translation loses with any part of its source
_SHORT_WORDS, _MOST_PROBES = 9, 3
_GROWTH = 2  # tokens for each of the source's, past which a translation may have additions
_LESS_LIKELY = 0.5  # nats, that a slight suspicion is not worth
_WEAK, _IGNORED = 2.2, 0.75  # nats that a translation loses with one such word


@dataclass(frozen=True, slots=True)
class Fault:
    span: Span  # of the source, that the translation does not depend on
    sure: bool  # so that it stands however often the model writes the same
    grave: bool  # enough to withhold the translation
    clause: bool = False
    absent: bool = False  # the translation is likelier without that word


def is_doubtful(model: Model, decoded: Decoded) -> bool:
    """This is free, and decides which sentences are examined."""
    count = len(decoded.log_probabilities)
    allowed = min(_DOUBT, _DOUBT_A_TOKEN * count)
    return -sum(decoded.log_probabilities) > count * max(allowed, model.least_doubt + allowed / 2)


def is_guess(other: Decoded, first: Decoded, fault: Fault) -> bool:
    """A true repair is surer than an invention. A model that is new to a form only guesses."""
    lost = sum(first.log_probabilities) - sum(other.log_probabilities)
    if lost > _LESS_LIKELY and not (fault.grave or fault.absent):
        return True
    own, before = (-fmean(each.log_probabilities or [0]) for each in (other, first))
    return own > max(before, _DOUBT)


class Examination:
    def __init__(
        self, route: Route, source: str, search: tuple[Job, Decoded], decoded: Decoded
    ) -> None:
        """`search` has the best hypothesis, and `decoded` is that or one of its rivals."""
        self._route, self._source, self._search = route, source, search
        self._target = target_of(route, decoded)
        self._words = [(a, b) for a, b in word_spans(source) if source[a].isalnum()]
        self._rare: list[Span] = []  # of a short sentence's words
        self._rendered: set[Span] = set()

    def fault(self) -> Steps[Fault | None]:
        route, source, model = self._route, self._source, self._route.model
        if len(self._words) < 2 or not self._target:  # one word has too many translations
            return None
        tokens = model.source_tokenizer.encode(source)
        self._spans = model.source_tokenizer.spans(source)
        self._ranges = token_ranges(self._spans, self._words)
        if short := len(self._words) <= _SHORT_WORDS:  # a long one seldom needs its score
            self._rare = [*filter(self._is_rare, self._words)]
        if self._rare and model.shortlist:
            seen = rendered(model.shortlist, tokens, self._target, self._ranges)
            self._rendered = {*compress(self._words, seen)}
            if self._rendered.issuperset(self._rare) and len(self._target) <= _GROWTH * len(tokens):
                return None
        links = yield from link_source(route, (), self._search).tokens(tokens, self._target, short)
        self._score = links.score if links else None
        self._listed_score = links.listed_score if links else None
        read, covered = self._coverage(links.weights) if links else ([1.0] * len(self._words), 0.0)
        if covered < _THIN:
            [lost] = yield from self._losses(
                [(0, len(source))], enough := _DEPENDENT * (len(self._target) + 1)
            )
            if lost < enough:
                return Fault((0, len(source)), sure=covered < _BARE, grave=True)
        return (yield from self._omission(read)) or (yield from self._replacement(read))

    def _coverage(self, attention: Array) -> tuple[list[float], float]:
        """How far each source word was read, and the share of the less covered side."""
        model, source = self._route.model, self._source
        rows = [_letters(source[a:b]) for a, b in self._spans]
        columns = [_letters(model.target_tokenizer.piece(token) or "?") for token in self._target]
        read = [min(each / _READ, 1) for each in attention.sum(axis=1).tolist()]
        strongest = attention[np.array(rows, bool)].max(axis=0, initial=0).tolist()
        grounded = [min(each / _GROUNDED, 1) for each in strongest]
        by_word = [max(read[word], default=0) for word in self._ranges]
        return by_word, min(_share(read, rows), _share(grounded, columns))

    def _omission(self, read: list[float]) -> Steps[Fault | None]:
        """A frequent word amid skipped ones is skipped too, whatever attention it draws."""
        if min(read) >= _SKIPPED:
            return None
        unread = [False, *(each < _SKIPPED for each in read), False]
        skipped = [
            own or (before and after and not self._is_rare(word))
            for word, before, own, after in zip(
                self._words, unread, unread[1:], unread[2:], strict=False
            )
        ]
        runs = groupby(zip(self._words, skipped, strict=True), key=lambda each: each[1])
        run = max(([span for span, _ in own] for left, own in runs if left), key=len, default=[])
        if len(run) < _CLAUSE_WORDS or not (rare := sum(map(self._is_rare, run))):
            return None
        enough = rare + _UNSETTLED * len(self._target)
        [lost] = yield from self._losses([span := (run[0][0], run[-1][1])], enough)
        grave = len(run) > max(_CLAUSE_WORDS + 1, _LONG_CLAUSE * len(self._words))
        return Fault(span, True, grave, clause=True) if lost < enough else None

    def _replacement(self, read: list[float]) -> Steps[Fault | None]:
        """In a short sentence, a model may look at a word and still write what it likes."""
        words = [w for _, w in sorted(zip(read, self._words, strict=True)) if w in self._rare]
        # The rest of a compound may say all that its half does.
        rare = [w for w in words if "-" not in self._source[max(w[0] - 1, 0) : w[1] + 1]]
        if not (probed := [word for word in rare[:_MOST_PROBES] if word not in self._rendered]):
            return None
        losses = yield from self._losses(probed, _WEAK)
        lost, span = min(zip(losses, probed, strict=True))
        ignored = sum(each < _IGNORED for each in losses)
        grave = ignored > (len(rare) > _MOST_PROBES)
        return Fault(span, False, grave, absent=lost < 0) if lost < _WEAK else None

    def _losses(self, spans: Sequence[Span], enough: float) -> Steps[list[float]]:
        """What the translation's log-probability loses without each of these parts.

        A loss is followed only until it is `enough`.
        """
        route, source, datastore = self._route, self._source, self._search[0].datastore

        def scores(texts: Sequence[str], floor: float) -> Steps[list[float]]:
            jobs = [route.forced_job(encoded(route, text), self._target) for text in texts]
            answers = yield [job.but(floor=floor, datastore=datastore) for job in jobs]
            return [sum(answer[0].log_probabilities) for answer in answers]

        if self._score is None and self._listed_score is None:
            [self._score] = yield from scores([source], -math.inf)
        least = (self._listed_score or 0.0) - _LISTED if self._score is None else self._score
        rests = yield from scores(
            [source[:a].rstrip() + source[b:] for a, b in spans], least - enough
        )
        if self._score is None and max(rests) > least - enough:
            [self._score] = yield from scores([source], -math.inf)
            if self._score < least:  # so they were given up too soon
                return (yield from self._losses(spans, enough))
        return [(least if self._score is None else self._score) - rest for rest in rests]

    def _is_rare(self, span: Span) -> bool:
        return is_rare(self._route.model, self._source[slice(*span)].lower())


def _share(amounts: Sequence[float], letters: Sequence[int]) -> float:
    return (
        sum(map(mul, amounts, letters)) / total
        if (total := sum(letters))
        else fmean(amounts or [0])
    )


def _letters(text: str) -> int:
    return sum(map(str.isalnum, text))
