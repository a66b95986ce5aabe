"""Beam search for one sentence in Python, which the search with phrases builds on."""

import heapq
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

from wordferry.base.errors import WordferryError
from wordferry.base.manifest import Decoding
from wordferry.base.repetition import loops
from wordferry.engine.backend import Decoded, Job
from wordferry.engine.step import Budget, Demand, Feed, Scores

NOT_FINITE = "The model gave a score that is not a finite number."

_UNSHARED_TOKENS = 32
_OBSERVED_ROWS = 8  # what returning a row's attention adds to a step, in rows


@dataclass(slots=True)
class Beam:
    tokens: tuple[int, ...] = ()
    log_probabilities: tuple[float, ...] = ()
    total: float = 0.0
    parent: int = 0  # its row at the previous step

    def extended(self, row: int, token: int, log_probability: float) -> "Beam":
        return Beam(
            (*self.tokens, token),
            (*self.log_probabilities, log_probability),
            self.total + log_probability,
            row,
        )


def worst_demand(job: Job, budget: Budget) -> Demand:
    given = len(job.forced) + len(job.prefix)  # one row each
    searched = job.max_length - len(job.prefix)
    rows = max(job.beam_size, min(_OBSERVED_ROWS, budget.rows) if job.heads and job.prefix else 0)
    return Demand(rows, len(job.source), given + searched * job.beam_size)


def likely_demand(job: Job, worst: Demand) -> Demand:
    """Beams share all but their last few tokens, and the slots of abandoned ones are reclaimed."""
    if job.beam_size == 1:
        return worst
    slots = len(job.forced) + job.max_length + (job.beam_size - 1) * _UNSHARED_TOKENS
    return Demand(worst.rows, worst.source_slots, min(slots, worst.target_slots))


class Search:
    """Alternate `feed` and `advance` until `done`.

    The rules for keeping hypotheses and for stopping are those of `transformers`, so that a
    checkpoint gives the translations that its authors saw.
    """

    def __init__(self, job: Job, decoding: Decoding) -> None:
        self._job = job
        self._decoding = decoding
        self._opening = (decoding.start_token, *job.forced)
        self._opened = 1  # opening tokens that have been, or are about to be, fed
        self._live = [Beam()]
        self._finished: list[Decoded] = []
        self._attention: list[Any] = []
        # One row may fill the beam and end once. A beam of one stops when its best token ends it.
        self._candidates = job.beam_size + (job.beam_size > 1)
        self.done = False

    def best(self) -> tuple[Decoded, ...]:
        return tuple(self._finished[: self._job.n_best])

    def settled(self) -> tuple[int, ...]:
        """The tokens that every hypothesis which can still win starts with."""
        rivals = [beam.tokens for beam in self._live] + [h.tokens for h in self._finished[:1]]
        low, high = min(rivals), max(rivals)  # what these two share, all share
        shared = 0
        while shared < len(low) and low[shared] == high[shared]:
            shared += 1
        return low[:shared]

    def feed(self) -> Feed:
        length = len(self._live[0].tokens)
        opener = self._opening[self._opened - 1]
        tokens = [beam.tokens[-1] if length else opener for beam in self._live]
        parents = [beam.parent for beam in self._live]
        job, position = self._job, self._opened - 1 + length
        if self._opened < len(self._opening):
            return Feed(tokens, parents, position, 0)
        if length < len(job.prefix):
            probes, watched = [(0, job.prefix[length])] * job.scored, (job.heads, len(job.source))
            return Feed(tokens, parents, position, int(job.scored), (), probes, *watched)
        return Feed(tokens, parents, position, self._candidates, self._banned(length))

    def advance(self, scores: Scores) -> None:
        if self._opened < len(self._opening):
            self._opened += 1
            return
        length = len(self._live[0].tokens)
        given = length < len(self._job.prefix)
        unscored = given and not self._job.scored
        bests = map(itemgetter(0), scores.log_probabilities)
        if not math.isfinite(scores.attention.sum() if unscored else sum(bests)):
            raise WordferryError(NOT_FINITE)
        if given:
            self._follow_prefix(scores)
        elif length + 1 == self._job.max_length and self._decoding.end_at_limit:
            self._end_all(scores)
        else:
            self._choose(scores)
        self.done = not self._live

    def _follow_prefix(self, scores: Scores) -> None:
        if self._job.heads:
            self._attention.append(scores.attention)
        token = self._job.prefix[len(self._live[0].tokens)]
        self._keep([(0, token, scores.probes[0] if self._job.scored else 0.0)])
        if self._live and self._live[0].total < self._job.floor:
            self._finish(self._live.pop(), complete=False)

    @property
    def _searching(self) -> bool:
        """Whether the next token is the model's to choose."""
        opened = self._opened == len(self._opening)
        return opened and len(self._live[0].tokens) >= len(self._job.prefix)

    def _choose(self, scores: Scores) -> None:
        self._keep(self._ranked(scores))

    def _loops(self, beam: Beam) -> bool:
        allowed, given = self._job.most_copies, len(self._job.prefix)
        if not 0 < allowed < beam.tokens.count(beam.tokens[-1]):
            return False
        long_enough = len(beam.tokens) > max(given, self._job.min_length)
        return long_enough and loops(beam.tokens[given:], allowed)

    def _banned(self, length: int) -> list[tuple[int, int]]:
        everywhere = list(self._decoding.suppressed_first) if length == 0 else []
        if length < self._job.min_length:
            everywhere.append(self._decoding.end_token)
        banned: list[tuple[int, int]] = []
        if not everywhere and not self._decoding.suppressed:
            return banned
        for row, beam in enumerate(self._live):
            banned += [(row, token) for token in everywhere]
            for *context, token in self._decoding.suppressed:
                if not context or [*self._opening, *beam.tokens][-len(context) :] == context:
                    banned.append((row, token))
        return banned

    def _ranked(self, scores: Scores) -> Iterator[tuple[int, int, float]]:
        """The best continuations of all rows, as (row, token, log-probability)."""
        live, tables = self._live, scores.log_probabilities
        heap = [(-beam.total - tables[row][0], row, 0) for row, beam in enumerate(live)]
        heapq.heapify(heap)
        for _ in range(2 * self._job.beam_size):
            if not heap or heap[0][0] == math.inf:
                return
            _, row, place = heapq.heappop(heap)
            yield row, scores.tokens[row][place], tables[row][place]
            if (place := place + 1) < min(self._candidates, len(tables[row])):
                heapq.heappush(heap, (-live[row].total - tables[row][place], row, place))

    def _keep(self, ranked: Iterable[tuple[int, int, float]]) -> None:
        size = self._job.beam_size
        at_limit = len(self._live[0].tokens) + 1 == self._job.max_length
        live: list[Beam] = []
        for rank, (row, token, log_probability) in enumerate(ranked):
            ends = token == self._decoding.end_token
            if ends or at_limit:
                if rank < size:
                    self._finish(self._live[row].extended(row, token, log_probability), ends)
            else:
                beam = self._live[row].extended(row, token, log_probability)
                if not self._loops(beam):
                    live.append(beam)
                elif rank == 0:
                    self._finish(self._live[row], complete=False, looped=True)
            if len(live) == size:
                break
        self._live = live if live and self._could_improve(live[0]) else []

    def _could_improve(self, best: Beam) -> bool:
        """Assumes that a hypothesis scores no better once it is longer."""
        if len(self._finished) < self._job.beam_size:
            return True
        return not self._decoding.stop_early and self._score(best) > self._finished[-1].score

    def _end_all(self, scores: Scores) -> None:
        """Closes every row with the end token, which is forced and so has probability 1."""
        end = self._decoding.end_token
        for row, beam in enumerate(self._live):
            self._finish(beam.extended(row, end, 0.0), complete=scores.tokens[row][0] == end)
        self._live = []

    def _finish(self, beam: Beam, complete: bool, looped: bool = False) -> None:
        self._finished.append(
            Decoded(
                beam.tokens,
                beam.log_probabilities,
                self._score(beam),
                complete,
                tuple(self._attention),
                looped,
            )
        )
        self._finished.sort(key=lambda hypothesis: hypothesis.score, reverse=True)
        del self._finished[self._job.beam_size :]

    def _score(self, beam: Beam) -> float:
        return beam.total / math.pow(len(beam.tokens), self._job.length_penalty)
