"""The output layer: estimates all logits with four-bit weights, and scores the few that matter.

Every token that is returned has its int8 logit. An estimate's error is a sum of independent
roundings with a known deviation, and a token is passed over only if it is too many deviations
short. The softmax's sum takes the estimates for unlikely tokens. Each row is decided alone.
"""

import math
from collections.abc import Iterator

from wordferry.engine.kernels.invocation import TABLE, Invocation, Operator, Tensor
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
from wordferry.engine.kernels.tokens import SPARE, Best, chain, listed, score
from wordferry.engine.kernels.vectors import (
    absolute,
    count_true,
    exp,
    filled,
    floats,
    fold,
    fold_each,
    lane_numbers,
    larger,
    load_where,
    log,
    multiply_add,
    rough_exp,
    smaller,
    square_root,
    total,
    true_lanes,
)

_SURE = 6.0  # deviations; the chance of an error as large is under e^-18
_LIKELY = 3.0  # deviations, for the softmax's sum
_MATTERS = 7.0  # a token that may have e^-7 of the probability is scored for the sum
_NEGLIGIBLE = 17.0  # a panel this far under the best adds less to the sum than the estimates' noise
_HALF_ROUNDING = 2.0**-10
_OFFSETS = range(0, PANEL, LANES)
_GROUP = 36  # rows that share a pass over the vocabulary, and so have their estimates at once
_GATHERED = 256  # tokens, after which those found so far are scored


def _estimate(call: Invocation, rows: Value, estimates: Pointer) -> None:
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
        estimates[row * tokens + column] = logits.to(F16)

    weights, factors = call["coarse"], (call["coarse_steps"], call["bias"])
    MatMul(call, tokens, weights, call["coarse_offsets"], finish, factors, nibbles=True).run(rows)


class _Row:
    """One of the rounded rows. A token's estimate becomes −∞ once it has been scored."""

    def __init__(self, call: Invocation, row: Value, estimates: Pointer) -> None:
        self._call, self._row, self._estimates = call, row, estimates
        self._owner = call["owners"][row].to(I64)  # the row of the table that it answers for
        self._noise = call["moments"][2 * row + 1]  # × a token's step: its logit's deviation
        self._panels = call.value("TOKENS") // PANEL
        # The highest estimate at each of a panel's places, and in each panel.
        self._by_place, self._by_panel = scratch(F32, PANEL), scratch(F32, self._panels + LANES)
        self._tokens = scratch(I32, _GATHERED + LANES * PANEL)
        self._logits = scratch(F32, _GATHERED + LANES * PANEL + SPARE)
        self._best = Best(call, self._owner)

    def answer(self) -> None:
        call, best = self._call, self._best
        self._find_peaks()
        log_sum = self._log_sum()
        for index, token in listed(call, "probes", self._owner):
            self._tokens[0] = token
            score(call, self._row, self._tokens, constant(I64, 1), self._logits)
            probed = select(best.allows(token), self._logits[0] - log_sum, -math.inf)
            call["probe_scores"][index] = probed
        for attempt in loop(0, 3):
            # The first two fill the answer. The last looks for what could beat its last token.
            filling = attempt < 2
            with when(filling.equals(0) | best.last.equals(-math.inf)):
                with when(attempt.equals(1)):  # banned tokens have set the bar
                    self._find_peaks()
                bar = Variable(best.last - absolute(best.last) * _HALF_ROUNDING)
                with when(filling):
                    bar.set(self._reached_by(best.wanted))
                for _ in self._scored(bar.now(), select(filling, constant(F32, 0), _SURE)):
                    pass
        best.normalize(log_sum)

    def _find_peaks(self) -> None:
        peaks = [filled(-math.inf) for _ in _OFFSETS]
        own = scratch(F32, LANES * LANES)
        for first in loop(0, self._panels, LANES):
            for lane in loop(0, smaller(self._panels - first, LANES)):
                start = (first + lane) * PANEL
                logits = [floats(self._estimates, start + offset) for offset in _OFFSETS]
                for peak, vector in zip(peaks, logits, strict=True):
                    peak.set(larger(vector, peak))
                own[lane * LANES] = larger(larger(*logits[:2]), larger(*logits[2:]))
            each = [floats(own, lane * LANES) for lane in range(LANES)]
            self._by_panel[first] = fold_each(each, larger)
        for peak, offset in zip(peaks, _OFFSETS, strict=True):
            self._by_place[offset] = peak

    def _reached_by(self, count: Value) -> Value:
        """A bar that at least so many estimates reach."""
        bar = Variable(constant(F32, -math.inf))
        for place in loop(0, PANEL):
            peak = self._by_place[place]
            higher = count_true(self._by_place.load(0, PANEL) >= peak)
            bar.set(select(higher >= count, larger(peak, bar), bar))
        return bar

    def _log_sum(self) -> Value:
        highest, mass = fold(self._by_place.load(0, PANEL), larger), filled(0)
        steps = self._call["coarse_steps"]
        for first in loop(0, self._panels, LANES):
            near = floats(self._by_panel, first) > highest - _NEGLIGIBLE
            for lane in true_lanes(near & self._are_panels(first)):
                places = [(first + lane) * PANEL + offset for offset in _OFFSETS]
                own = (floats(self._estimates, at) - highest for at in places)
                a, b, c, d = map(self._expected, own, (floats(steps, at) for at in places))
                mass.set(mass + ((a + b) + (c + d)))
        rest, scored = Variable(total(mass)), Variable(constant(F32, 0))
        bar = highest + log(rest) - _MATTERS
        for token, logit in self._scored(bar, constant(F32, _LIKELY)):
            rest.set(rest - self._expected(self._estimates[token].to(F32) - highest, steps[token]))
            scored.set(scored + exp(logit - highest))
        return highest + log(larger(rest, 0) + scored)

    def _expected(self, estimate: Value, steps: Value) -> Value:
        """exp of the true logit. An estimate's noise would raise it by half its variance."""
        deviation = smaller(steps * self._noise, 1.0)
        return rough_exp(multiply_add(deviation * -0.5, deviation, estimate))

    def _are_panels(self, first: Value) -> Value:
        return lane_numbers() < (self._panels - first).to(I32)

    def _scored(self, bar: Value, deviations: Value) -> Iterator[tuple[Value, Value]]:
        """Scores and offers the tokens within some deviations of a bar, and loops over them."""
        call, slack, bar = self._call, self._noise * deviations, larger(bar, -1e30)
        group = Variable(constant(I64, 0))  # the first of LANES panels
        for _ in as_long_as(lambda: group < self._panels):
            count = Variable(constant(I64, 0))
            for _ in as_long_as(lambda: (group < self._panels) & (count < _GATHERED)):  # noqa: B023
                largest = load_where(call["panel_steps"] + group, real := self._are_panels(group))
                hopeful = multiply_add(largest, slack, floats(self._by_panel, group)) >= bar
                for panel in true_lanes(hopeful & real):
                    first = (group + panel) * PANEL
                    steps, estimates = call["coarse_steps"].load(first, PANEL), self._estimates
                    hopes = multiply_add(steps, slack, estimates.load(first, PANEL).to(F32))
                    for lane in true_lanes(hopes >= bar):
                        self._tokens[count] = (first + lane).to(I32)
                        count.set(count + 1)
                group.set(group + LANES)
            score(call, self._row, self._tokens, count.now(), self._logits)
            for index in loop(0, count):
                token, logit = self._tokens[index], self._logits[index]
                self._best.offer(token, logit)
                yield token.to(I64), logit
                self._estimates[token.to(I64)] = constant(F32, -math.inf).to(F16)


def prepare(call: Invocation) -> None:
    """Rounds the rows, and marks as `open` those that want a token or a probe."""
    tokens, rows = call.value("TOKENS"), call.value("rows")
    call.require((call.value("panels") * PANEL).equals(tokens), "a step for each panel")
    call.require((2 * call.value("halves")).equals(call.value("INPUTS")), "four-bit weights")
    call.require(call.value("best") > 0, "room for a candidate")
    for name in ("banned", "probes"):
        chain(call, name)
    for row in loop(0, rows):
        Best(call, row)
        call["open"][row] = smaller(call.field(row, Field.CANDIDATES), 1).to(I32)
        for _ in listed(call, "probes", row):
            call["open"][row] = 1
    quantize_states(call, constant(BIT, 0))


def choose_among_all(call: Invocation) -> None:
    """For the open rows, which move to the front a group at a time."""
    rows, inputs, tokens = (call.value(name) for name in ("rows", "INPUTS", "TOKENS"))
    estimates = call.allocate(F16, smaller(rows, _GROUP) * tokens)
    count = Variable(constant(I64, 0))
    for row in loop(0, rows):
        with when(call["open"][row] > 0):
            for at in loop(0, inputs, PANEL):
                call["bytes"][count * inputs + at] = call["bytes"].load(row * inputs + at, PANEL)
            call["steps"][count], call["owners"][count] = call["steps"][row], row.to(I32)
            count.set(count + 1)
        with when(count.equals(_GROUP) | ((count > 0) & row.equals(rows - 1))):
            _estimate(call, count.now(), estimates)
            for index in call.shared(count.now()):
                _Row(call, index, estimates + index * tokens).answer()
            count.set(0)


def _choose(call: Invocation) -> None:
    prepare(call)
    choose_among_all(call)


_FOR_EACH_ROW = ("open", "owners", "first_banned", "first_probes")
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
        **dict.fromkeys(_FOR_EACH_ROW, Tensor("int32", ("rows",))),
        **{f"next_{name}": Tensor("int32", (name,)) for name in ("banned", "probes")},
        "moments": Tensor("float32", ("rows", 2)),  # its sum over the coarse zeros, and its noise
    },
)
