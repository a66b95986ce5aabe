"""The output layer for rows that may keep to their sentence's shortlist.

A row with a list gets the int8 logits of those tokens and a softmax over them alone. If none
stands out, it is answered as `Choose` does. So are the rows with no list, or with a token to probe.
"""

import math
from dataclasses import replace

from wordferry.engine.kernels.calls import Call, Tensor
from wordferry.engine.kernels.language import (
    F32,
    I32,
    I64,
    Pointer,
    Value,
    Variable,
    constant,
    loop,
    scratch,
    when,
)
from wordferry.engine.kernels.layout import LANES, PANEL, Field
from wordferry.engine.kernels.output import (
    CHOOSE,
    answer_for,
    check_and_round,
    choose_among_all,
    insert,
    listed,
)
from wordferry.engine.kernels.vectors import (
    exp,
    filled,
    floats,
    fold,
    larger,
    log,
    multiply_add,
    prefetch,
    quads,
    smaller,
    total,
    totals,
    true_lanes,
)

_BLOCK = 8  # tokens that are scored together
# Where the best token is missing from a list, the model seldom favours one of the others. With
# Firefox's tiny models, a sixth of all steps are less sure than this, and most misses are there.
_SURE = 0.9


def _line(call: Call, row: Value) -> Pointer:
    """The list's length, and then its tokens in ascending order."""
    return call["shortlists"] + call.field(row, Field.SOURCE_PATH) * call.value("most")


def _logits(call: Call, row: Value, tokens: Pointer, count: Value, logits: Pointer) -> None:
    inputs, last = call.value("INPUTS"), call.value("TOKENS") - 1
    rounded = call["bytes"] + row * inputs
    offsets, scales, bias = scratch(I32, _BLOCK), scratch(F32, _BLOCK), scratch(F32, _BLOCK)

    def token(place: Value) -> Value:
        return smaller(larger(tokens[smaller(place, count - 1)].to(I64), 0), last)

    for first in loop(0, count, _BLOCK):
        block = [token(first + index) for index in range(_BLOCK)]
        ahead = [token(first + (2 * _BLOCK + index)) for index in range(_BLOCK)]
        sums = [Variable(constant(I32, 0, LANES)) for _ in block]
        for at in loop(0, inputs, PANEL):
            for products, own, coming in zip(sums, block, ahead, strict=True):
                prefetch(call["weights"] + (coming * inputs + at), level=1)
                weights = quads(call["weights"], own * inputs + at)
                products.set(call.cpu.dot(products, quads(rounded, at), weights))
        for index, own in enumerate(block):
            offsets[index], scales[index] = call["offsets"][own], call["scales"][own]
            bias[index] = call["bias"][own]
        exact = (totals(sums) + offsets.load(0, _BLOCK)).to(F32)
        scale = scales.load(0, _BLOCK) * call["steps"][row]
        logits[first] = multiply_add(exact, scale, bias.load(0, _BLOCK))
    logits[count] = constant(F32, -math.inf, LANES)


def _choose_from_list(call: Call, row: Value, count: Value, logits: Pointer) -> Value:
    """Returns whether the list had a sure choice."""
    tokens = _line(call, row) + 1
    _logits(call, row, tokens, count, logits)
    peak, mass = filled(-math.inf), filled(0)
    for at in loop(0, count, LANES):
        peak.set(larger(floats(logits, at), peak))
    highest = fold(peak, larger)
    for at in loop(0, count, LANES):
        mass.set(mass + exp(floats(logits, at) - highest))
    normalizer = highest + log(total(mass))
    for _, banned in listed(call, "banned", row):
        for at in loop(0, count, LANES):
            for lane in true_lanes(tokens.load(at, LANES).equals(banned.to(I32))):
                logits[at + lane] = -math.inf
    best, scores, wanted = answer_for(call, row)
    for at in loop(0, count, LANES):
        for lane in true_lanes(floats(logits, at) - normalizer > scores[wanted - 1]):
            insert(best, scores, wanted, tokens[at + lane], logits[at + lane] - normalizer)
    return scores[0] > math.log(_SURE)


def _choose(call: Call) -> None:
    rows, inputs = call.value("rows"), call.value("INPUTS")
    for row in loop(0, rows):
        path = call.field(row, Field.SOURCE_PATH)
        call.require((path >= 0) & (path < call.value("lists")), "a list for each source")
        count = call["counts"][row] = _line(call, row)[0]
        call.require((count >= 0) & (count.to(I64) + LANES < call.value("most")), "lists that fit")
        for _ in listed(call, "probes", row):
            call["counts"][row] = 0
    check_and_round(call)
    for row in call.shared(rows):
        count = call["counts"][row].to(I64)
        logits = scratch(F32, count + 2 * LANES)
        with when(count > 0):
            sure = _choose_from_list(call, row, count, logits)
            call["counts"][row] = sure.to(I32)
    others = Variable(constant(I64, 0))
    for row in loop(0, rows):  # they move to the front, to share one pass over the vocabulary
        with when(call["counts"][row].equals(0)):
            for at in loop(0, inputs, PANEL):
                call["bytes"][others * inputs + at] = call["bytes"].load(row * inputs + at, PANEL)
            call["steps"][others], call["owners"][others] = call["steps"][row], row.to(I32)
            others.set(others + 1)
    with when(others > 0):
        choose_among_all(call, others.now(), lambda place: call["owners"][place].to(I64))


CHOOSE_LISTED = replace(
    CHOOSE,
    name="ChooseListed",
    inputs={**CHOOSE.inputs, "shortlists": Tensor("int32", ("lists", "most"))},
    kernel=_choose,
    room={**CHOOSE.room, **dict.fromkeys(("counts", "owners"), Tensor("int32", ("rows",)))},
)
