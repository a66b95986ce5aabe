"""What both output layers do with single tokens: score them in int8, and keep the best."""

import math
from collections.abc import Iterator
from functools import partial

from wordferry.engine.kernels.invocation import Invocation
from wordferry.engine.kernels.language import (
    BIT,
    F32,
    I32,
    I64,
    Pointer,
    Value,
    Variable,
    as_long_as,
    constant,
    loop,
    when,
)
from wordferry.engine.kernels.layout import LANES, PANEL, Field
from wordferry.engine.kernels.vectors import (
    eight_totals,
    gathered,
    larger,
    multiply_add,
    prefetch,
    quads,
    smaller,
)

BLOCK = 8  # tokens that are scored together
_AHEAD = 2 * BLOCK  # how early a token's weights are asked for


def score(call: Invocation, row: Value, tokens: Pointer, count: Value, logits: Pointer) -> None:
    """Writes a rounded row's logits for tokens of the vocabulary, and then LANES of −∞."""
    inputs = call.value("INPUTS")
    rounded = call["bytes"] + row * inputs

    def token(place: Value) -> Value:
        return tokens[smaller(place, count - 1)].to(I64)

    def products(first: Value, part: range) -> list[Variable]:
        own, ahead = ([token(first + (at + index)) for index in part] for at in (0, _AHEAD))
        sums = [Variable(constant(I32, 0, LANES)) for _ in part]
        for at in loop(0, inputs, PANEL):
            for its_sum, now, coming in zip(sums, own, ahead, strict=True):
                prefetch(call["weights"] + (coming * inputs + at), level=1)
                weights = quads(call["weights"], now * inputs + at)
                its_sum.set(call.cpu.dot(its_sum, quads(rounded, at), weights))
        return sums

    for first in loop(0, count, BLOCK):
        sums = eight_totals(call.cpu, partial(products, first))
        block = [token(first + index) for index in range(BLOCK)]
        offsets, scales, bias = (gathered(call[n], block) for n in ("offsets", "scales", "bias"))
        exact = (sums + offsets).to(F32)
        logits[first] = multiply_add(exact, scales * call["steps"][row], bias)
    logits[count] = constant(F32, -math.inf, LANES)


def listed(call: Invocation, name: str, row: Value) -> Iterator[tuple[Value, Value]]:
    """Loops over a row's entries in `banned` or `probes`: the index and the token."""
    pairs = call[name]
    for index in loop(0, call.value(name)):
        with when(pairs[2 * index].to(I64).equals(row)):
            yield index, pairs[2 * index + 1]


class Best:
    """A row's answer, which starts empty. It holds logits until it is normalised."""

    def __init__(self, call: Invocation, row: Value) -> None:
        self._call, self._row, room = call, row, call.value("best")
        self._tokens, self.scores = (call[n] + row * room for n in ("best_tokens", "best_scores"))
        self.wanted = larger(smaller(call.field(row, Field.CANDIDATES), room), 1)
        for place in loop(0, room):
            self._tokens[place], self.scores[place] = 0, -math.inf

    @property
    def last(self) -> Value:
        return self.scores[self.wanted - 1]

    def allows(self, token: Value) -> Value:
        allowed = Variable(constant(BIT, 1))
        for _, banned in listed(self._call, "banned", self._row):
            allowed.set(allowed & banned.differs(token))
        return allowed

    def offer(self, token: Value, logit: Value) -> None:
        """Of equals, the lower token comes first."""
        tokens, scores, place = self._tokens, self.scores, Variable(self.wanted)

        def beats_the_one_before() -> Value:
            before = larger(place - 1, 0)
            tied = logit.equals(scores[before]) & (token < tokens[before])
            return (place > 0) & ((logit > scores[before]) | tied)

        with when(beats_the_one_before()), when(self.allows(token)):
            for _ in as_long_as(beats_the_one_before):
                with when(place < self.wanted):
                    tokens[place], scores[place] = tokens[place - 1], scores[place - 1]
                place.set(place - 1)
            tokens[place], scores[place] = token, logit

    def normalize(self, log_sum: Value) -> None:
        for place in loop(0, self.wanted):
            self.scores[place] = self.scores[place] - log_sum
