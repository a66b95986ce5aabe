"""Nearest-neighbour translation (Khandelwal et al., 2021), between a step and its searches.

A datastore has an entry for each target token of some known translations, with the decoder's
state as its key. At each step, the entries near a row's state vote for their tokens. If that
changes the best token, each probability becomes (p + votes) / (1 + all votes). Otherwise the row
stays as it is, so the checks still see the model's own doubts.
"""

import math
from collections.abc import Iterator, Sequence

from wordferry.engine.backend import MAX_BEAM_SIZE
from wordferry.engine.kernels.language import (
    BIT,
    F32,
    F64,
    I8,
    I32,
    I64,
    Cells,
    Pointer,
    Value,
    Variable,
    as_long_as,
    constant,
    loop,
    scratch,
    select,
    when,
)
from wordferry.engine.kernels.layout import LANES
from wordferry.engine.kernels.records import KEY, Entry, Line, Neighbours, Step, Store, Weight
from wordferry.engine.kernels.vectors import (
    ROUNDER,
    absolute,
    exp,
    filled,
    floats,
    larger,
    log,
    multiply_add,
    smaller,
    square_root,
    total,
)

CANDIDATES = 8  # of the model's own; any other token counts as having no probability
FLOOR = 0.003  # is added to a probability before its logarithm is taken
KEY_SCALE = 200  # few numbers of a key of length 1 are over 127 / 200
LEAST_COSINE = 0.35  # farther entries have under 1% of all votes
_SLOTS = 2 * MAX_BEAM_SIZE + 4 * LANES  # for the different tokens of one row
_PARTS = range(0, KEY, LANES)


class _Row:
    def __init__(self, shared: Cells, row: Value) -> None:
        self.shared, self.row = shared, row
        self.step = step = shared.record(Neighbours.STEP)
        self.line = step.array(Step.LINES, I32) + row * len(Line)
        self.store = shared.record(Neighbours.STORES) + self.line[Line.PLACE].to(I64) * len(Store)
        self.tokens = step.array(Step.BEST_TOKENS, I32) + row * step[Step.BEST]
        self.scores = step.array(Step.BEST_SCORES, F32) + row * step[Step.BEST]
        self.index = self.line[Line.POSITION].to(I64) - self.store[Store.OPENING]
        self.records = (self.store[Store.RECORDS] > 0) & (self.index >= 0)
        searches = (self.store[Store.COUNT] > 0) & (self.line[Line.CANDIDATES] > 0)
        self.consults = searches & self.store[Store.RECORDS].equals(0)

    def key(self) -> list[Value]:
        """Roots tame the few large features of a state, and sums of every 64th lose next to
        nothing. So one set of weights suits models of any width.
        """
        features, sums = self.shared[Neighbours.FEATURES], [filled(0) for _ in _PARTS]
        state = self.step.array(Step.STATES, F32) + self.row * features
        for start in loop(0, features, KEY):
            for own, at in zip(sums, _PARTS, strict=True):
                root = square_root(absolute(values := floats(state, start + at)))
                own.set(own + select(values < 0, 0 - root, root))
        squares = sum((own * own for own in sums[1:]), sums[0] * sums[0])
        factor = 1 / square_root(larger(total(squares), 1e-30))
        return [own * factor for own in sums]

    def probability(self, rank: Value | int) -> Value:
        return _probability(self.scores[rank])

    def record(self) -> None:
        """Its entry has its token already."""
        entry = self.store.array(Store.ENTRIES, I32) + self.index * Entry.CELLS
        for part, at in zip(self.key(), _PARTS, strict=True):
            rounded = smaller(larger(part * KEY_SCALE, -127.0), 127.0) + ROUNDER
            entry.of(I8)[at] = rounded.bits(I32, LANES).to(I8)
        expected = Variable(constant(F32, FLOOR))
        for rank in loop(0, CANDIDATES):
            with when(self.tokens[rank].equals(entry[Entry.TOKEN])):
                expected.set(expected + self.probability(rank))
        entry[Entry.PREVIOUS], entry[Entry.EXPECTED] = self.line[Line.TOKEN], log(expected.now())
        for best in range(2):
            entry[Entry.BEST + best] = self.tokens[best]
            entry[Entry.ROOTS + best] = square_root(self.probability(best))


class _Ballot:
    """One row's tokens, each with the model's probability and its votes."""

    def __init__(self, own: _Row) -> None:
        self._own, self._wanted = own, own.line[Line.CANDIDATES].to(I64)
        weights = (own.shared + Neighbours.WEIGHTS).of(F64)
        self._weights = {name: weights[name].to(F32) for name in Weight}
        self._tokens, self._count = scratch(I32, _SLOTS), Variable(self._wanted)
        self._model, self._votes = scratch(F32, _SLOTS), scratch(F32, _SLOTS)
        for at in range(0, _SLOTS, LANES):
            self._tokens[at] = constant(I32, -1, LANES)
            self._model[at] = self._votes[at] = constant(F32, 0, LANES)
        for rank in loop(0, self._wanted):
            self._tokens[rank], self._model[rank] = own.tokens[rank], own.probability(rank)

    def collect(self) -> None:
        store, key, weights = self._own.store, self._own.key(), self._weights
        tokens, roots = self._tokens.load(0, LANES), square_root(floats(self._model, 0))
        sentence, end = Variable(constant(I64, 0)), self._own.shared[Neighbours.END_TOKEN].to(I32)
        for index in loop(0, store[Store.COUNT]):
            entry = store.array(Store.ENTRIES, I32) + index * Entry.CELLS
            cosine, numbers = _cosine(key, entry.of(I8)), entry.of(F32)
            with when(cosine > LEAST_COSINE), when(self._may_vote(entry)):
                first, second = (
                    select(tokens.equals(entry[Entry.BEST + n]), roots, 0.0)
                    * numbers[Entry.ROOTS + n]
                    for n in range(2)
                )
                same = entry[Entry.PREVIOUS].equals(self._own.line[Line.TOKEN])
                follows = select(same, constant(F32, 1), 0)
                features = {
                    Weight.COSINE: cosine,
                    Weight.OVERLAP: total(first + second),
                    Weight.SIMILARITY: store.array(Store.SIMILARITIES, F32)[sentence],
                    Weight.EXPECTED_THEN: numbers[Entry.EXPECTED],
                    Weight.SAME_PREVIOUS: follows,
                    Weight.INNER: numbers[Entry.INNER],
                    Weight.GOES_ON: follows * numbers[Entry.INNER],
                }
                terms = (weights[name] * value for name, value in features.items())
                self._add(entry[Entry.TOKEN], exp(sum(terms, weights[Weight.BIAS])))
            sentence.set(select(entry[Entry.TOKEN].equals(end), sentence + 1, sentence))

    def _may_vote(self, entry: Pointer) -> Value:
        store, needed = self._own.store, entry[Entry.SOURCE]
        found = Variable(needed.equals(-1))
        for at in loop(0, select(needed < 0, constant(I64, 0), store[Store.SOURCE_LENGTH])):
            found.set(found | store.array(Store.SOURCE, I32)[at].equals(needed))
        return found.now()

    def _slot(self, token: Value) -> Value:
        """The count, if it has none."""
        at = Variable(constant(I64, 0))
        for _ in as_long_as(lambda: (at < self._count) & self._tokens[at].differs(token)):
            at.set(at + 1)
        return at.now()

    def _add(self, token: Value, vote: Value) -> None:
        with when((slot := self._slot(token)) < _SLOTS - 1):  # the last stays empty
            self._tokens[slot], self._votes[slot] = token, self._votes[slot] + vote
            self._count.set(larger(self._count, slot + 1))

    def settle(self, ban: Variable, probe: Variable) -> None:
        """Rewrites the row's best tokens and its probes."""
        own, weights, votes = self._own, self._weights, self._votes
        for _, token in _listed(own, Step.BANNED, Step.BANS, ban):
            votes[self._slot(token)] = 0.0
        whole, sureness = Variable(constant(F32, 1)), weights[Weight.SURENESS] * self._model[0]
        for slot in loop(0, self._count):
            expected = weights[Weight.EXPECTED_NOW] * log(self._model[slot] + FLOOR)
            votes[slot] = votes[slot] * exp(expected + sureness)
            whole.set(whole + votes[slot])
        overrules = Variable(constant(BIT, 0))
        least = votes[0] + self._model[0] + own.store[Store.MARGIN].to(F32) * 0.01
        for slot in loop(1, self._count):
            overrules.set(overrules | (votes[slot] + self._model[slot] > least))
        with when(overrules):
            scores, shift = own.step.array(Step.PROBE_SCORES, F32), log(whole.now())
            for index, token in _listed(own, Step.PROBED, Step.PROBES, probe):
                vote, score = votes[self._slot(token)], scores[index]
                scores[index] = select(vote > 0, log(_probability(score) + vote), score) - shift
            self._rank(shift)
            own.store[Store.OVERRULED] |= constant(I64, 1) << (own.index & 63)

    def _rank(self, shift: Value) -> None:
        masses = self._votes
        for slot in loop(0, self._count):
            masses[slot] = masses[slot] + self._model[slot]
        for rank in loop(0, self._wanted):
            best = Variable(constant(I64, 0))
            for slot in loop(1, self._count):
                best.set(select(masses[slot] > masses[best], slot, best))
            self._own.tokens[rank] = self._tokens[best]
            self._own.scores[rank] = smaller(log(masses[best]) - shift, 0.0)
            masses[best] = -1.0


def _probability(score: Value) -> Value:
    return select(score > -math.inf, exp(score), 0.0)


def _cosine(key: Sequence[Value], stored: Pointer) -> Value:
    sums = constant(F32, 0, LANES)
    for part, at in zip(key, _PARTS, strict=True):
        sums = multiply_add(part, stored.load(at, LANES).to(F32), sums)
    return total(sums) * (1 / KEY_SCALE)


def _listed(own: _Row, array: Step, count: Step, at: Variable) -> Iterator[tuple[Value, Value]]:
    """Loops over the row's bans or probes, which are in the order of the rows."""
    pairs, going = own.step.array(array, I32), Variable(constant(BIT, 1))
    for _ in as_long_as(lambda: going & (at < own.step[count])):
        row = pairs[2 * at].to(I64)
        with when(row.equals(own.row)):
            yield at.now(), pairs[2 * at + 1]
        going.set(row <= own.row)
        at.set(select(going, at + 1, at))


def _rows(shared: Cells) -> Iterator[_Row]:
    """Loops over all of a step's rows, or none while no sentence has a store."""
    rows = shared.record(Neighbours.STEP)[Step.ROWS]
    for row in loop(0, select(shared[Neighbours.ACTIVE] > 0, rows, 0)):
        yield _Row(shared, row)


def widen(shared: Cells) -> None:
    """Before a step: asks for the candidates that `consult` needs."""
    for own in _rows(shared):
        with when(own.records | own.consults):
            own.line[Line.CANDIDATES] = larger(own.line[Line.CANDIDATES], CANDIDATES)
            own.step[Step.BEST] = larger(own.step[Step.BEST], CANDIDATES)


def consult(shared: Cells) -> None:
    """After it. A score that is no number stays, for the search to find."""
    ban, probe = Variable(constant(I64, 0)), Variable(constant(I64, 0))
    for own in _rows(shared):
        with when(own.records):
            own.record()
        with when(own.consults & (own.scores[0] > -math.inf)):
            (ballot := _Ballot(own)).collect()
            ballot.settle(ban, probe)
