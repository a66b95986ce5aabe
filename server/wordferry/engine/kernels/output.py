"""The output layer: estimates all logits with four-bit weights, and scores the few that matter.

Every token that is returned has its int8 logit. An estimate's error is a sum of independent
roundings with a known deviation, and a token is passed over only if it is too many deviations
short. The softmax's sum takes the estimates for unlikely tokens. Each row is decided alone.
"""

import math
from collections.abc import Callable, Iterator

from wordferry.engine.kernels.calls import TABLE, Call, Operator, Tensor
from wordferry.engine.kernels.language import (
    BIT,
    F16,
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
    select,
    when,
)
from wordferry.engine.kernels.layout import LANES, PANEL, Field
from wordferry.engine.kernels.matmul import MatMul
from wordferry.engine.kernels.rows import (
    NORM,
    NORM_ATTRIBUTES,
    ROUNDED,
    STATES,
    ZERO,
    quantize_states,
)
from wordferry.engine.kernels.vectors import (
    absolute,
    exp,
    filled,
    floats,
    fold,
    larger,
    log,
    multiply_add,
    quads,
    smaller,
    square_root,
    total,
    true_lanes,
)

_SURE = 6.0  # deviations; the chance of an error as large is under e^-18
_LIKELY = 3.0  # deviations, for the softmax's sum
_MATTERS = 7.0  # a token that may have e^-7 of the probability is scored for the sum
_NEGLIGIBLE = 24.0  # tokens this far under the best add less than fp32 can hold
_HALF_ROUNDING = 2.0**-10
_OFFSETS = range(0, PANEL, LANES)


def _estimate(call: Call, rows: Value) -> None:
    inputs, tokens = call.value("INPUTS"), call.value("TOKENS")
    for row in loop(0, rows):
        sums, squares = filled(0), filled(0)
        for at in loop(0, inputs, LANES):
            values = ((call["bytes"].load(row * inputs + at, LANES).to(I32) & 255) - ZERO).to(F32)
            sums.set(multiply_add(values, floats(call["coarse_zeros"], at), sums))
            squares.set(multiply_add(values, values, squares))
        call["moments"][2 * row] = total(sums)
        call["moments"][2 * row + 1] = square_root(total(squares) / 12) * call["steps"][row]

    def finish(row: Value, column: Value, sums: Value) -> None:
        scales = floats(call["coarse_steps"], column) * call["steps"][row]
        centred = sums.to(F32) - call["moments"][2 * row]
        logits = multiply_add(centred, scales, floats(call["bias"], column))
        call["estimates"][row * tokens + column] = logits.to(F16)

    weights, factors = call["coarse"], (call["coarse_steps"], call["bias"])
    MatMul(call, tokens, weights, call["coarse_offsets"], finish, factors, nibbles=True).run(rows)


class _Row:
    """One of the rounded rows, and the row of the table that it answers for."""

    def __init__(self, call: Call, row: Value, owner: Value) -> None:
        self._call = call
        self._owner = owner
        self._row = row
        self._estimates = call["estimates"] + row * call.value("TOKENS")
        self._noise = call["moments"][2 * row + 1]  # × a token's step: its logit's deviation
        self._panels = call.value("TOKENS") // PANEL
        # The highest estimate at each of a panel's places, and in each panel.
        self._by_place, self._by_panel = scratch(F32, PANEL), scratch(F32, self._panels)
        self._find_peaks()
        self._normalizer = self._log_sum()

    def score(self, token: Value) -> Value:
        return self._logit(token) - self._normalizer

    def ban(self) -> None:
        banned = Variable(constant(BIT, 0))
        for _, token in listed(self._call, "banned", self._owner):
            self._estimates[token] = constant(F32, -math.inf).to(F16)
            banned.set(1)
        with when(banned):
            self._find_peaks()

    def probe(self) -> None:
        for index, token in listed(self._call, "probes", self._owner):
            banned = self._estimates[token].to(F32).equals(-math.inf)
            self._call["probe_scores"][index] = select(banned, -math.inf, self.score(token))

    def choose(self) -> None:
        tokens, scores, wanted = answer_for(self._call, self._owner)
        # At least as many tokens as are wanted reach the bar. Their scores set the next one.
        bar = Variable(constant(F32, -math.inf))
        for place in loop(0, PANEL):
            peak = self._by_place[place]
            higher = Variable(constant(I64, 0))
            for _ in true_lanes(self._by_place.load(0, PANEL) >= peak):
                higher.set(higher + 1)
            bar.set(select(higher >= wanted, larger(peak, bar), bar))
        for token in self._reaching(bar.now(), 0.0):
            insert(tokens, scores, wanted, token.to(I32), self.score(token))
        for token in self._reaching(scores[wanted - 1] + self._normalizer, _SURE, exact=True):
            with when(self._estimates[token].to(F32) < bar):
                insert(tokens, scores, wanted, token.to(I32), self.score(token))

    def _logit(self, token: Value) -> Value:
        call, inputs = self._call, self._call.value("INPUTS")
        row, weights = call["bytes"] + self._row * inputs, call["weights"] + token * inputs
        sums = Variable(constant(I32, 0, LANES))
        for at in loop(0, inputs, PANEL):
            sums.set(call.cpu.dot(sums, quads(row, at), quads(weights, at)))
        exact = (total(sums) + call["offsets"][token]).to(F32)
        scale = call["scales"][token] * call["steps"][self._row]
        return multiply_add(exact, scale, call["bias"][token])

    def _find_peaks(self) -> None:
        peaks = [filled(-math.inf) for _ in _OFFSETS]
        for panel in loop(0, self._panels):
            logits = [floats(self._estimates, panel * PANEL + offset) for offset in _OFFSETS]
            for peak, vector in zip(peaks, logits, strict=True):
                peak.set(larger(vector, peak))
            self._by_panel[panel] = fold(larger(larger(*logits[:2]), larger(*logits[2:])), larger)
        for peak, offset in zip(peaks, _OFFSETS, strict=True):
            self._by_place[offset] = peak

    def _log_sum(self) -> Value:
        highest, mass = fold(self._by_place.load(0, PANEL), larger), filled(0)
        for panel in loop(0, self._panels):
            with when(self._by_panel[panel] > highest - _NEGLIGIBLE):
                for at in (panel * PANEL + offset for offset in _OFFSETS):
                    steps = floats(self._call["coarse_steps"], at)
                    mass.set(mass + self._expected(floats(self._estimates, at) - highest, steps))
        rest, scored = Variable(total(mass)), Variable(constant(F32, 0))
        for token in self._reaching(highest + log(rest) - _MATTERS, _LIKELY):
            estimate = self._estimates[token].to(F32) - highest
            rest.set(rest - self._expected(estimate, self._call["coarse_steps"][token]))
            scored.set(scored + exp(self._logit(token) - highest))
        return highest + log(larger(rest, 0) + scored)

    def _expected(self, estimate: Value, steps: Value) -> Value:
        """exp of the true logit. An estimate's noise would raise it by half its variance."""
        deviation = smaller(steps * self._noise, 1.0)
        return exp(multiply_add(deviation * -0.5, deviation, estimate))

    def _reaching(self, bar: Value, deviations: float, exact: bool = False) -> Iterator[Value]:
        """Loops over the tokens that are not banned and come within some deviations of a bar."""
        call, slack = self._call, self._noise * deviations
        bar = larger(bar - absolute(bar) * _HALF_ROUNDING if exact else bar, -1e30)
        for panel in loop(0, self._panels):
            with when(
                multiply_add(call["panel_steps"][panel], slack, self._by_panel[panel]) >= bar
            ):
                first = panel * PANEL
                steps, estimates = call["coarse_steps"].load(first, PANEL), self._estimates
                hopes = multiply_add(steps, slack, estimates.load(first, PANEL).to(F32))
                for lane in true_lanes(hopes >= bar):
                    yield first + lane


def listed(call: Call, name: str, row: Value) -> Iterator[tuple[Value, Value]]:
    """Loops over a row's entries in `banned` or `probes`: the index and the token."""
    pairs = call[name]
    for index in loop(0, call.value(name)):
        with when(pairs[2 * index].to(I64).equals(row)):
            yield index, pairs[2 * index + 1].to(I64)


def answer_for(call: Call, row: Value) -> tuple[Pointer, Pointer, Value]:
    """A row's best tokens and scores, emptied, and how many it wants."""
    room = call.value("best")
    tokens, scores = (call[name] + row * room for name in ("best_tokens", "best_scores"))
    for place in loop(0, room):
        tokens[place], scores[place] = 0, -math.inf
    return tokens, scores, smaller(call.field(row, Field.CANDIDATES), room)


def insert(tokens: Pointer, scores: Pointer, count: Value, token: Value, score: Value) -> None:
    """Keeps the best `count` in order. Of equals, the lower token comes first."""
    place = Variable(count)

    def beats_the_one_before() -> Value:
        before = larger(place - 1, 0)
        tied = score.equals(scores[before]) & (token < tokens[before])
        return (place > 0) & ((score > scores[before]) | tied)

    for _ in as_long_as(beats_the_one_before):
        with when(place < count):
            tokens[place], scores[place] = tokens[place - 1], scores[place - 1]
        place.set(place - 1)
    with when(place < count):
        tokens[place], scores[place] = token, score


def check_and_round(call: Call) -> None:
    tokens = call.value("TOKENS")
    call.require((call.value("panels") * PANEL).equals(tokens), "a step for each panel")
    call.require((2 * call.value("halves")).equals(call.value("INPUTS")), "four-bit weights")
    for name in ("banned", "probes"):
        for index in loop(0, call.value(name)):
            token = call[name][2 * index + 1].to(I64)
            call.require((token >= 0) & (token < tokens), f"`{name}` within the vocabulary")
    quantize_states(call, constant(BIT, 0))


def choose_among_all(call: Call, rows: Value, owner: Callable[[Value], Value]) -> None:
    """For so many of the first rounded rows."""
    _estimate(call, rows)
    for index in call.shared(rows):
        row = _Row(call, index, owner(index))
        row.ban()
        row.probe()
        row.choose()


def _choose(call: Call) -> None:
    check_and_round(call)
    choose_among_all(call, call.value("rows"), lambda row: row)


_FOR_EACH_TOKEN = {
    "offsets": "int32",
    "scales": "float32",
    "bias": "float32",
    "coarse_offsets": "int32",
    "coarse_steps": "float32",
}
CHOOSE = Operator(
    "Choose",
    STATES
    | NORM
    | {name: Tensor(dtype, ("TOKENS",)) for name, dtype in _FOR_EACH_TOKEN.items()}
    | {
        "weights": Tensor("int8", ("TOKENS", "INPUTS")),
        "coarse": Tensor("uint8", ("TOKENS", "halves")),
        "coarse_zeros": Tensor("float32", ("INPUTS",)),  # a weight is (nibble − this) × step
        "panel_steps": Tensor("float32", ("panels",)),  # the largest of its `coarse_steps`
        "table": TABLE,
        "candidates": Tensor("int32", ("best",)),
        "banned": Tensor("int32", ("banned", 2)),
        "probes": Tensor("int32", ("probes", 2)),
    },
    {
        "best_tokens": Tensor("int32", ("rows", "best")),
        "best_scores": Tensor("float32", ("rows", "best")),
        "probe_scores": Tensor("float32", ("probes",)),
    },
    NORM_ATTRIBUTES,
    _choose,
    {
        **ROUNDED,
        "estimates": Tensor("float16", ("rows", "TOKENS")),
        "moments": Tensor("float32", ("rows", 2)),  # its sum over the coarse zeros, and its noise
    },
)
