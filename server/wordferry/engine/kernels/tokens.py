"""What both output layers do with single tokens: score them in int8, and keep the best."""

import math
from collections.abc import Iterator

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
    scratch,
    when,
)
from wordferry.engine.kernels.layout import LANES, PANEL, Field
from wordferry.engine.kernels.vectors import (
    floats,
    fold_each,
    larger,
    multiply_add,
    prefetch,
    quads,
    smaller,
)

_AHEAD = 40  # tokens; how early their weights are asked for
_RUN = 4 * PANEL  # bytes of weights that most widths are a multiple of
SPARE = 2 * LANES  # what the arrays of `score` need past their count


def score(call: Invocation, row: Value, tokens: Pointer, count: Value, logits: Pointer) -> None:
    """Writes a rounded row's logits for tokens of the vocabulary, and then LANES of −∞."""
    inputs, sums = call.value("INPUTS"), scratch(I32, LANES * LANES)
    rounded, factors = call["bytes"] + row * inputs, scratch(I32, 3 * LANES)
    in_runs = (inputs % _RUN).equals(0)
    for early in loop(0, smaller(count, _AHEAD)):
        for at in loop(0, inputs, PANEL):
            prefetch(call["weights"] + (tokens[early].to(I64) * inputs + at), level=1)
    for first in loop(0, count, LANES):
        for condition, run in ((in_runs, _RUN), (in_runs.equals(0), PANEL)):
            with when(condition):
                for lane in loop(0, smaller(count - first, LANES)):
                    token = tokens[first + lane].to(I64)
                    coming = tokens[smaller(first + lane + _AHEAD, count - 1)].to(I64)
                    own, later = (call["weights"] + each * inputs for each in (token, coming))
                    total = Variable(constant(I32, 0, LANES))
                    for start in loop(0, inputs, run):
                        for at in (start + offset for offset in range(0, run, PANEL)):
                            prefetch(later + at, level=1)
                            total.set(call.cpu.dot(total, quads(rounded, at), quads(own, at)))
                    sums[lane * LANES] = total
                    for index, name in enumerate(("offsets", "scales", "bias")):
                        prefetch(call[name] + coming, level=1)
                        factors[index * LANES + lane] = call[name].of(I32)[token]
        each = [sums.load(lane * LANES, LANES) for lane in range(LANES)]
        exact = (fold_each(each, Value.__add__) + factors.load(0, LANES)).to(F32)
        scales, bias = (floats(factors.of(F32), index * LANES) for index in (1, 2))
        logits[first] = multiply_add(exact, scales * call["steps"][row], bias)
    logits[count] = constant(F32, -math.inf, LANES)


def chain(call: Invocation, name: str) -> None:
    """Links the entries of `banned` or `probes` that are of one row."""
    pairs, firsts, rows = call[name], call[f"first_{name}"], call.value("rows")
    for row in loop(0, rows):
        firsts[row] = -1
    for index in loop(0, call.value(name)):
        row, token = (pairs[2 * index + side].to(I64) for side in (0, 1))
        within = (token >= 0) & (token < call.value("TOKENS"))
        call.require(within, f"`{name}` within the vocabulary")
        with when((row >= 0) & (row < rows)):
            call[f"next_{name}"][index], firsts[row] = firsts[row], index.to(I32)


def listed(call: Invocation, name: str, row: Value) -> Iterator[tuple[Value, Value]]:
    """Loops over a row's entries in a chain: the index and the token."""
    index = Variable(call[f"first_{name}"][row].to(I64))
    for _ in as_long_as(lambda: index >= 0):
        yield index.now(), call[name][2 * index + 1]
        index.set(call[f"next_{name}"][index].to(I64))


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
