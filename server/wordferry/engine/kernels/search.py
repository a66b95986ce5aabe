"""Beam search for all the sentences of a batch. Greedy search is a beam of one.

It has the rules of `engine/search/beam.py`, and a test holds the two to the same results. A
hypothesis is a chain of nodes, each with a token and the row that it came from, so none is copied.
"""

import math
from collections.abc import Iterator
from typing import Any

from wordferry.base.repetition import LEAST_LOOP, LONGEST_RUN
from wordferry.engine.backend import MAX_BEAM_SIZE
from wordferry.engine.kernels import neighbours
from wordferry.engine.kernels.language import (
    BIT,
    F32,
    F64,
    I32,
    I64,
    Cells,
    Operand,
    Pointer,
    Value,
    Variable,
    as_long_as,
    call_at,
    constant,
    copy,
    intrinsic,
    loop,
    routine,
    scratch,
    select,
    when,
)
from wordferry.engine.kernels.records import (
    NO_ROWS,
    NODE,
    RIVALS,
    Batch,
    Ending,
    Leash,
    Line,
    Reason,
    Sentence,
    Step,
    memory,
)
from wordferry.engine.kernels.vectors import larger, smaller

_FEW_ROWS = 8  # or a sixteenth of the batch


class _Search:
    """One sentence's record, as it is at the start of a step."""

    def __init__(self, batch: Cells, place: Value) -> None:
        self.batch, self.place, self.step = batch, place, batch.record(Batch.STEP)
        self.own = own = batch.record(Batch.SENTENCES) + place * Sentence.CELLS
        self.size, self.limit = own[Sentence.BEAM_SIZE], own[Sentence.MAX_LENGTH]
        self.opening, self.prefix = own[Sentence.OPENING], own[Sentence.PREFIX]
        self.given = own.array(Sentence.MEMORY, I32)
        self.heads = self.given + (self.opening + self.prefix)
        count: Any = self.opening + self.prefix + own[Sentence.HEADS]
        sizes: Any = (self.limit, self.size, own[Sentence.N_BEST])
        self.nodes, self.answers, self.rivals = (self.given + at for at in memory(count, *sizes))
        self.totals = (own + Sentence.TOTALS).of(F64)

    @property
    def length(self) -> Value:
        """Of each live hypothesis. It is below zero within the opening."""
        return self.own[Sentence.POSITION] + 1 - self.opening

    @property
    def candidates(self) -> Value:
        """One row may fill the beam and end once. A beam of one stops with its best token."""
        return select(self.size > 1, self.size + 1, 1)

    @property
    def notes_rivals(self) -> Value:
        return self.size.equals(1) & (self.own.of(F64)[Sentence.RIVALRY] > 0)

    def node(self, index: Value, row: Operand) -> Pointer:
        return self.nodes + (index * self.size + row) * NODE

    def ending(self, rank: Operand) -> Cells:
        return self.own + (Sentence.ENDINGS + rank * len(Ending))

    def ancestors(self, length: Value, row: Value) -> Iterator[tuple[Value, Value, Pointer]]:
        """Loops back from a hypothesis's last token: its index, its row and its node."""
        own = Variable(row)
        for back in loop(0, length):
            node = self.node(index := length - 1 - back, own)
            yield index, own.now(), node
            own.set(node[1].to(I64))

    def tokens(self, length: Value, row: Value, answer: Operand) -> Pointer:
        """Writes a hypothesis out as one of the answers."""
        tokens = self.answers + 2 * self.limit * answer
        for index, _, node in self.ancestors(length, row):
            tokens[index], tokens[self.limit + index] = node[0], node[2]
        return tokens

    def score(self, total: Value, length: Value) -> Value:
        penalty = self.own.of(F64)[Sentence.LENGTH_PENALTY]
        return total / intrinsic("llvm.pow.f64", F64, length.to(F64).raw, penalty.raw)

    def seen(self, index: Value, row: Operand) -> tuple[Pointer, Value]:
        """The attention with which a row scored the token at `index`, and its size."""
        own = self.own
        size = own[Sentence.HEADS] * own[Sentence.SOURCE_LENGTH]
        width = select(self.prefix > 0, 1, self.size)
        return own.array(Sentence.SEEN, F32) + (index * width + row) * size, size


class _Feed(_Search):
    def add_rows(self, spare: Variable, crowded: Value) -> None:
        own, length = self.own, self.length
        own[Sentence.FIRST_ROW], own[Sentence.FIRST_PROBE] = self.step[Step.ROWS], self._probes
        left = smaller(self.prefix, self.limit) - length
        # With a floor, later rows may be for nothing. They cost little only in a small batch.
        patient = (own.of(F64)[Sentence.FLOOR] > -math.inf) & crowded
        widest = select(patient, 1, smaller(1 + spare, self.step[Step.WIDEST]))
        known = larger(smaller(left, widest), 0)
        own[Sentence.KNOWN_ROWS] = known
        spare.set(spare - larger(known - 1, 0))
        for ahead in loop(0, known):
            position, in_prefix = own[Sentence.POSITION] + ahead, length + ahead >= 0
            scored = in_prefix & (own[Sentence.SCORED] > 0)
            with when(scored):
                self._pair(Step.PROBED, Step.PROBES, self.given[position + 1])
            wanted = select(scored, constant(I64, 1), 0)
            self._row(0, 0, self.given[position], position, wanted, in_prefix)
        with when(known.equals(0)):
            for row in loop(0, own[Sentence.LIVE]):
                token, parent = Variable(self.given[self.opening - 1]), Variable(constant(I32, 0))
                with when(length > 0):
                    token.set((node := self.node(length - 1, row))[0])
                    parent.set(node[1])
                self._ban(row)
                position, watched = own[Sentence.POSITION], self.prefix.equals(0)
                wanted = select(self.notes_rivals, 1 + RIVALS, self.candidates)
                self._row(row, parent.now(), token.now(), position, wanted, watched)

    @property
    def _probes(self) -> Value:
        return self.step[Step.PROBES]

    def _row(
        self,
        beam: Operand,
        parent: Operand,
        token: Value,
        position: Value,
        wanted: Value,
        watched: Value,
    ) -> None:
        step, observed = self.step, Variable(constant(I64, -1))
        with when(watched & (self.own[Sentence.HEADS] > 0)):
            observed.set(step[Step.OBSERVED])
            step[Step.OBSERVED] = observed + 1
            step[Step.LONGEST] = larger(step[Step.LONGEST], self.own[Sentence.SOURCE_LENGTH])
        line = step.array(Step.LINES, I32) + step[Step.ROWS] * len(Line)
        for column, value in enumerate(
            (self.place, beam, parent, token, position, wanted, observed)
        ):
            line[column] = value.to(I32) if isinstance(value, Value) else value
        step[Step.ROWS], step[Step.BEST] = step[Step.ROWS] + 1, larger(step[Step.BEST], wanted)

    def _pair(self, array: Step, count: Step, token: Value) -> None:
        """For the row that comes next."""
        pair = self.step.array(array, I32) + 2 * self.step[count]
        pair[0], pair[1] = self.step[Step.ROWS].to(I32), token
        self.step[count] = self.step[count] + 1

    def _ban(self, row: Value) -> None:
        batch, length, at = self.batch, self.length, Variable(constant(I64, 0))
        with when(length < self.own[Sentence.MIN_LENGTH]):
            self._pair(Step.BANNED, Step.BANS, batch[Batch.END_TOKEN].to(I32))
        for _ in loop(0, batch[Batch.RULE_COUNT]):
            rule = batch.array(Batch.RULES, I32) + at
            context, sequence = rule[0].to(I64) - 1, rule + 2
            at.set(at + context + 3)
            applies = rule[1].equals(0) | length.equals(0)
            applies = Variable(applies & (context <= self.opening + length))
            with when(applies & (context > 0)):
                written = self.tokens(length, row, 0)
                for index in loop(0, context):
                    own = length - context + index
                    home = select(own < 0, (self.given + self.opening).address, written.address)
                    applies.set(applies & Pointer(home, I32)[own].equals(sequence[index]))
            with when(applies):
                self._pair(Step.BANNED, Step.BANS, sequence[context])


class _Advance(_Search):
    def take_scores(self) -> None:
        own, first = self.own, self.own[Sentence.FIRST_ROW]
        self._kept, self._new_totals = Variable(constant(I64, 0)), scratch(F64, MAX_BEAM_SIZE)
        self._check = Variable(constant(F32, 0))  # not a number, if any score is not finite
        probe = Variable(own[Sentence.FIRST_PROBE])
        for row in loop(first, first + own[Sentence.KNOWN_ROWS]):
            with when(own[Sentence.LIVE] > 0):
                self._follow(row, probe)
        with when(own[Sentence.KNOWN_ROWS].equals(0)):
            for beam in loop(0, own[Sentence.LIVE]):
                self._check.set(self._check + self._best(first + beam, 0)[1] * 0)
                self._watch(first + beam, beam)
            with when(self.notes_rivals):
                self._note_rivals(first)
            forced = (self.length + 1).equals(self.limit) & (self.batch[Batch.END_AT_LIMIT] > 0)
            with when(forced):
                self._end_all(first)
            with when(forced.equals(0) & self._check.equals(0)):
                self._choose(first)
            self._go_on()
        with when(self._check.equals(0).equals(0)):
            own[Sentence.LIVE] = -1

    def _best(self, row: Value, rank: Operand) -> tuple[Value, Value]:
        step, at = self.step, row * self.step[Step.BEST] + rank
        return step.array(Step.BEST_TOKENS, I32)[at], step.array(Step.BEST_SCORES, F32)[at]

    def _watch(self, row: Value, beam: Operand) -> None:
        step, size = self.step, self.own[Sentence.SOURCE_LENGTH]
        observed = step.array(Step.LINES, I32)[row * len(Line) + Line.OBSERVED].to(I64)
        with when(observed >= 0):
            seen, _ = self.seen(self.length, beam)
            for head in loop(0, self.own[Sentence.HEADS]):
                start = observed * self.batch[Batch.MAPS] + self.heads[head].to(I64)
                weights = step.array(Step.ATTENTION, F32) + start * step[Step.LONGEST]
                copy(seen + head * size, weights, size)
                self._check.set(self._check + weights[0] * 0)

    def _note_rivals(self, row: Value) -> None:
        own, least = self.own, self._best(row, 0)[1].to(F64) - self.own.of(F64)[Sentence.RIVALRY]
        with when(self._best(row, 1)[1].to(F64) > least):
            for rank in loop(0, 1 + RIVALS):
                self.rivals[own[Sentence.RIVALS]], score = self._best(row, rank)
                own[Sentence.RIVALS] = own[Sentence.RIVALS] + select(
                    score.to(F64) > least, self._zero + 1, 0
                )

    def _follow(self, row: Value, probe: Variable) -> None:
        """Takes the given token after one of the rows."""
        own, in_prefix, score = self.own, self.length >= 0, Variable(constant(F32, 0))
        with when(in_prefix.equals(0)):
            own[Sentence.POSITION] = own[Sentence.POSITION] + 1
        with when(in_prefix):
            with when(own[Sentence.SCORED] > 0):
                self._check.set(self._check + self._best(row, 0)[1] * 0)
                score.set(self.step.array(Step.PROBE_SCORES, F32)[probe])
                probe.set(probe + 1)
            self._watch(row, 0)
            zero = constant(I64, 0)
            token = self.given[own[Sentence.POSITION] + 1]
            self._offer(zero, zero, token, score.now())
            with when((self._kept > 0) & (self._new_totals[0] < own.of(F64)[Sentence.FLOOR])):
                self._finish(zero, token, score.now(), constant(I64, Reason.CUT))
                self._kept.set(0)
            self._go_on()

    def _end_all(self, first: Value) -> None:
        """Closes every row with the end token, which is forced and so has probability 1."""
        end = self.batch[Batch.END_TOKEN].to(I32)
        for row in loop(0, self.own[Sentence.LIVE]):
            meant = self._best(first + row, 0)[0].equals(end)
            self._finish(row, end, constant(F32, 0), _reason(meant))

    def _choose(self, first: Value) -> None:
        """Offers the continuations of all rows from the best, until the beam is full."""
        live, taken = self.own[Sentence.LIVE], scratch(I64, MAX_BEAM_SIZE)
        taken[0] = constant(I64, 0, MAX_BEAM_SIZE)
        rank = Variable(constant(I64, 0))
        for _ in as_long_as(lambda: (rank < 2 * self.size) & (self._kept < self.size)):
            leader, highest = Variable(constant(I64, -1)), Variable(constant(F64, -math.inf))
            for row in loop(0, live):
                with when(taken[row] < self.candidates):
                    total = self.totals[row] + self._best(first + row, taken[row])[1].to(F64)
                    leader.set(select(total > highest, row, leader))
                    highest.set(larger(total, highest))
            with when(leader >= 0):
                self._offer(rank.now(), leader.now(), *self._best(first + leader, taken[leader]))
                taken[leader] = taken[leader] + 1
            rank.set(select(leader >= 0, rank + 1, 2 * self.size))

    def _offer(self, rank: Value, row: Value, token: Value, score: Value) -> None:
        ends = token.equals(self.batch[Batch.END_TOKEN].to(I32))
        stops = ends | (self.length + 1).equals(self.limit)
        with when(stops & (rank < self.size)):
            self._finish(row, token, score, _reason(ends))
        with when(stops.equals(0)):
            looped = self._loops(row, token)
            with when(looped & rank.equals(0)):
                self._finish(row, token, constant(F32, 0), constant(I64, Reason.LOOPED))
            with when(looped.equals(0)):
                node = self.node(self.length, self._kept)
                node[0], node[1], node[2] = token, row.to(I32), score
                self._new_totals[self._kept] = self.totals[row] + score.to(F64)
                self._kept.set(self._kept + 1)

    def _loops(self, row: Value, token: Value) -> Value:
        """Whether the row would end in too many copies of one run, after its prefix."""
        own, length, found = self.own, self.length + 1, Variable(constant(BIT, 0))
        copies, count = own[Sentence.MOST_COPIES] + 1, length - self.prefix
        with when((copies > 1) & (count >= LEAST_LOOP) & (length > own[Sentence.MIN_LENGTH])):
            tokens = self.tokens(length - 1, row, 0)
            tokens[length - 1] = token
            for period in loop(1, smaller(count // copies, LONGEST_RUN) + 1):
                start = length - larger(period * copies, LEAST_LOOP)
                found.set(found | _repeats(tokens, start, length, period))
        return found.now()

    def _finish(self, row: Value, token: Value, score: Value, reason: Value) -> None:
        """Keeps the best of the endings, and of equals the earlier."""
        own, length = self.own, self.length + select(reason.equals(Reason.LOOPED), self._zero, 1)
        worth, at = (
            self.score(self.totals[row] + score.to(F64), length),
            Variable(own[Sentence.ENDED]),
        )

        def is_better() -> Value:
            return (at > 0) & (worth > self.ending(larger(at - 1, 0)).of(F64)[Ending.SCORE])

        for _ in as_long_as(is_better):
            with when(at < self.size):
                self.ending(at)[0] = self.ending(at - 1).load(0, len(Ending))
            at.set(at - 1)
        with when(at < self.size):
            values = (worth, self.length, row, token.to(I64), score.to(F64), reason)
            for cell, value in enumerate(values):
                self.ending(at)[cell] = value
        own[Sentence.ENDED] = smaller(own[Sentence.ENDED] + 1, self.size)

    @property
    def _zero(self) -> Value:
        return constant(I64, 0)

    def _go_on(self) -> None:
        """With those that were kept. A hypothesis is assumed to score no better once longer."""
        own, kept = self.own, self._kept
        for row in loop(0, kept):
            self.totals[row] = self._new_totals[row]
        with when((kept > 0) & own[Sentence.ENDED].equals(self.size)):
            worst = self.ending(self.size - 1).of(F64)[Ending.SCORE]
            hopeful = self.score(self.totals[0], self.length + 1) > worst
            kept.set(select(hopeful & self.batch[Batch.STOP_EARLY].equals(0), kept, 0))
        own[Sentence.LIVE], own[Sentence.POSITION] = kept.now(), own[Sentence.POSITION] + 1
        kept.set(0)

    def write_answers(self) -> None:
        """The best ones, and in the first beam of SEEN the attention of the very best."""
        own = self.own
        for rank in loop(0, smaller(own[Sentence.ENDED], own[Sentence.N_BEST])):
            tokens, _ = self._written(rank, rank)
            length = self.ending(rank)[Ending.LENGTH]
            tokens[self.limit + length] = self.ending(rank).of(F64)[Ending.LOG_PROBABILITY].to(F32)
        watched = (own[Sentence.HEADS] > 0) & self.prefix.equals(0) & (self.size > 1)
        with when(watched & (own[Sentence.ENDED] > 0)):
            length, last = self.ending(0)[Ending.LENGTH], self.ending(0)[Ending.ROW]
            for index, row, _ in self.ancestors(length, last):
                copy(self.seen(index + 1, 0)[0], *self.seen(index + 1, row))

    def _written(self, rank: Operand, answer: Operand) -> tuple[Pointer, Value]:
        """An ending's tokens as one of the answers, and their number."""
        ending = self.ending(rank)
        tokens = self.tokens(length := ending[Ending.LENGTH], ending[Ending.ROW], answer)
        tokens[length] = ending[Ending.TOKEN].to(I32)
        return tokens, select(ending[Ending.REASON].equals(Reason.LOOPED), length, length + 1)

    def settle(self) -> Value:
        """Whether all that can still win start with more tokens, which the first answer has."""
        own, shared = self.own, Variable(larger(self.length, 0))
        tokens = self.tokens(length := shared.now(), self._zero, 0)

        def compare(other: Pointer, count: Value) -> None:
            shared.set(smaller(shared, count))
            for index in loop(0, shared):
                shared.set(select(tokens[index].equals(other[index]), shared, index))

        for row in loop(1, own[Sentence.LIVE]):
            compare(self.tokens(length, row, 1), length)
        with when(own[Sentence.ENDED] > 0):
            compare(*self._written(0, 1))
        grown = shared > own[Sentence.SETTLED]
        own[Sentence.SETTLED] = larger(shared, own[Sentence.SETTLED])
        return grown


def _repeats(tokens: Pointer, start: Value, end: Value, period: Value) -> Value:
    at = Variable(end - period)

    def goes_on() -> Value:
        return (at > start) & tokens[larger(at - 1, 0)].equals(tokens[at - 1 + period])

    for _ in as_long_as(goes_on):
        at.set(at - 1)
    return at.equals(start)


def _reason(complete: Value) -> Value:
    return select(complete, constant(I64, Reason.COMPLETE), Reason.CUT)


def _running(batch: Cells, places: Value) -> Iterator[tuple[Value, Value]]:
    """Loops over the searches that go on: the place, and the number of hypotheses."""
    for place in loop(0, places):
        live = batch.record(Batch.SENTENCES)[place * Sentence.CELLS + Sentence.LIVE]
        with when(live > 0):
            yield place, live


def _feed(address: Value, places: Value) -> Value:
    """Adds the searches' rows to the step, and returns how many it has."""
    batch = Cells.at(address)
    step = batch.record(Batch.STEP)
    spare = Variable(batch[Batch.MOST_ROWS] - step[Step.ROWS])
    for _, live in _running(batch, places):
        spare.set(larger(spare - live, 0))
    crowded = batch[Batch.MOST_ROWS] - spare > larger(batch[Batch.MOST_ROWS] >> 4, _FEW_ROWS)
    for place, _ in _running(batch, places):
        _Feed(batch, place).add_rows(spare, crowded)
    neighbours.widen(batch.record(Batch.NEIGHBOURS))
    return step[Step.ROWS]


def _advance(address: Value, places: Value) -> Value:
    """Takes the step's scores, and returns the number of places with news."""
    batch, count = Cells.at(address), Variable(constant(I64, 0))
    neighbours.consult(batch.record(Batch.NEIGHBOURS))
    for place, _ in _running(batch, places):
        (search := _Advance(batch, place)).take_scores()
        live = search.own[Sentence.LIVE]
        news = Variable(live <= 0)
        with when(live.equals(0)):
            search.write_answers()
        with when((live > 0) & (search.own[Sentence.STREAM] > 0)):
            news.set(search.settle())
        with when(news):
            batch.array(Batch.NEWS, I32)[count] = place.to(I32)
            count.set(count + 1)
    return count.now()


def _run_on(address: Value, places: Value, take: Value, state: Value, leash: Value) -> Value:
    """Takes steps by `take(state)`, as long as they have the last one's sizes and bring no news.

    It returns as `_advance` does. The `leash` is a `Leash`.
    """
    batch, own, news = Cells.at(address), Cells.at(leash), Variable(constant(I64, 0))
    step, going = batch.record(Batch.STEP), Variable(constant(BIT, 1))
    sizes = [step[cell] for cell in range(Step.LINES)]
    for _ in as_long_as(lambda: going & (own[Leash.STEPS] > 0) & own[Leash.PULLED].equals(0)):
        for cell, size in enumerate(NO_ROWS):
            step[cell] = size
        _feed(address, places)
        for cell, bound in enumerate(sizes):
            going.set(going & step[cell].equals(bound))
        with when(going):
            going.set(call_at(Cells.at(take).address, state, result=I64).differs(0))
        with when(going):
            own[Leash.STEPS] = own[Leash.STEPS] - 1
            news.set(_advance(address, places))
            going.set(news.equals(0))
    return news.now()


def write(module: Any) -> None:
    routine(module, "run_on", _run_on)
    routine(module, "feed", _feed)
    routine(module, "advance", _advance)
