"""Greedy search: a beam of one, with a short way through the steps at which nothing happens."""

import math

from wordferry.base.manifest import Decoding
from wordferry.base.repetition import loops
from wordferry.engine.backend import Job
from wordferry.engine.search.beam import Search
from wordferry.engine.step import Feed, Scores


class GreedySearch(Search):
    """Most steps only add the best token, and ask the same question about the next."""

    def __init__(self, job: Job, decoding: Decoding, watchable: bool) -> None:
        super().__init__(job, decoding)
        self._heads = job.heads if watchable and not job.prefix else ()
        self._feed = Feed((), ())
        self._uneventful = 0  # steps for which that feed stays right, but for its token

    def feed(self) -> Feed:
        if not self._uneventful:
            self._feed = super().feed()
            if self._heads and self._searching:
                self._feed.heads = self._heads
            job, length = self._job, len(self._live[0].tokens)
            steady = all(len(sequence) == 1 for sequence in self._decoding.suppressed)
            if steady and self._searching and (length or not self._decoding.suppressed_first):
                change = job.min_length if length < job.min_length else job.max_length
                self._uneventful = min(change, job.max_length) - length - 1
        return self._feed

    def advance(self, scores: Scores) -> None:
        if self._heads and self._feed.heads:
            self._attention.append(scores.attention[0])
        token, score = scores.tokens[0][0], scores.log_probabilities[0][0]
        if self._uneventful and token != self._decoding.end_token and math.isfinite(score):
            beam, copies = self._live[0], self._job.most_copies
            tokens = (*beam.tokens, token)
            if not (0 < copies < tokens.count(token) and loops(tokens, copies)):
                beam.tokens, self._feed.tokens = tokens, (token,)
                beam.log_probabilities += (score,)
                beam.total += score
                self._uneventful -= 1
                return
        self._uneventful = 0
        super().advance(scores)
