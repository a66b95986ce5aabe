"""Beam search for one sentence, a step at a time. Greedy search is a beam of one."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise
from operator import itemgetter
from typing import Any

from wordferry.base.errors import WordferryError
from wordferry.base.manifest import Decoding
from wordferry.base.repetition import loops
from wordferry.engine.backend import Decoded, Job
from wordferry.engine.step import Budget, Demand, Feed, Scores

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
    rows = max(job.beam_size, min(_OBSERVED_ROWS, budget.rows) if job.heads else 0)
    return Demand(rows, len(job.source), given + searched * job.beam_size)


def likely_demand(job: Job, budget: Budget) -> Demand:
    """Beams share all but their last few tokens, and the slots of abandoned ones are reclaimed."""
    worst = worst_demand(job, budget)
    slots = len(job.forced) + job.max_length + (job.beam_size - 1) * _UNSHARED_TOKENS
    return replace(worst, target_slots=min(slots, worst.target_slots))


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
        # A beam of one stops when its best token ends it, so it has no use for a second.
        self._candidates = 2 * job.beam_size if job.beam_size > 1 else 1

    @property
    def done(self) -> bool:
        return not self._live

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
        if self._opened < len(self._opening):
            return Feed(tokens, parents)
        if length < len(self._job.prefix):
            return Feed(
                tokens, parents, probes=[(0, self._job.prefix[length])], heads=self._job.heads
            )
        return Feed(tokens, parents, self._candidates, self._banned(length))

    def known_steps(self, most: int) -> list[Feed]:
        """The feeds after the next, as far as the prefix decides them."""
        prefix, length = self._job.prefix, len(self._live[0].tokens)
        if length >= len(prefix) or self._opened < len(self._opening):
            return []
        return [
            Feed([token], [0], probes=[(0, later)], heads=self._job.heads)
            for token, later in pairwise(prefix[length : length + most + 1])
        ]

    def advance(self, scores: Scores) -> None:
        length = len(self._live[0].tokens)
        if self._opened < len(self._opening):
            self._opened += 1
            return
        if not math.isfinite(sum(map(itemgetter(0), scores.log_probabilities))):
            raise WordferryError("The model gave a score that is not a finite number.")
        if length < len(self._job.prefix):
            if self._job.heads:
                self._attention.append(scores.attention)
            self._keep([(0, self._job.prefix[length], scores.probes[0])])
        elif length + 1 == self._job.max_length and self._decoding.end_at_limit:
            self._end_all(scores)
        else:
            self._choose(scores)

    @property
    def _searching(self) -> bool:
        """Whether the next token is the model's to choose."""
        opened = self._opened == len(self._opening)
        return opened and len(self._live[0].tokens) >= len(self._job.prefix)

    def _choose(self, scores: Scores) -> None:
        self._keep(self._ranked(scores))

    def _loops(self, beam: Beam) -> bool:
        allowed, given = self._job.most_copies, len(self._job.prefix)
        if not allowed or len(beam.tokens) <= max(given, self._job.min_length):
            return False
        return loops(beam.tokens[given:], allowed)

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

    def _ranked(self, scores: Scores) -> list[tuple[int, int, float]]:
        """The best continuations of all rows, as (row, token, log-probability)."""
        count = self._candidates
        if count == 1:
            return [(0, scores.tokens[0][0], scores.log_probabilities[0][0])]
        totals = [
            (beam.total + log_probability, (row, token, log_probability))
            for row, beam in enumerate(self._live)
            for token, log_probability in zip(
                scores.tokens[row][:count], scores.log_probabilities[row][:count], strict=True
            )
            if log_probability > -math.inf
        ]
        totals.sort(key=itemgetter(0), reverse=True)
        return [continuation for _, continuation in totals[:count]]

    def _keep(self, ranked: list[tuple[int, int, float]]) -> None:
        size = self._job.beam_size
        at_limit = len(self._live[0].tokens) + 1 == self._job.max_length
        live: list[Beam] = []
        for rank, (row, token, log_probability) in enumerate(ranked):
            ends = token == self._decoding.end_token
            if ends or at_limit:
                if rank < size:
                    self._finish(self._live[row].extended(row, token, log_probability), ends)
            elif len(live) < size:
                beam = self._live[row].extended(row, token, log_probability)
                if not self._loops(beam):
                    live.append(beam)
                elif rank == 0:
                    self._finish(self._live[row], complete=False, looped=True)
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
