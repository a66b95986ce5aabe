"""The output layer for rows that may keep to their sentence's shortlist.

A row with a list gets the int8 logits of those tokens and a softmax over them alone. If none
stands out, it is answered as `Choose` does. So are the rows with no list, or with a token to probe.
"""

import math
from dataclasses import replace

from wordferry.engine.kernels.invocation import Invocation, Tensor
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
    select,
    when,
)
from wordferry.engine.kernels.layout import LANES, Field
from wordferry.engine.kernels.output import CHOOSE, choose_among_all, prepare
from wordferry.engine.kernels.tokens import SPARE, Best, listed, score
from wordferry.engine.kernels.vectors import (
    count_true,
    exp,
    filled,
    floats,
    fold,
    lane_numbers,
    larger,
    log,
    total,
    true_lanes,
)

# Where the best token is missing from a list, the model seldom favours one of the others. With
# Firefox's tiny models, a sixth of all steps are less sure than this, and most misses are there.
_SURE = 0.9


def _line(call: Invocation, row: Value) -> Pointer:
    """The list's length, and then its tokens in ascending order."""
    return call["shortlists"] + call.field(row, Field.SOURCE_PATH) * call.value("most")


def _choose_from_list(call: Invocation, row: Value, count: Value, logits: Pointer) -> Value:
    """Returns whether the list had a sure choice."""
    tokens, best = _line(call, row) + 1, Best(call, row)
    score(call, row, tokens, count, logits)
    peak, mass = filled(-math.inf), filled(0)
    for at in loop(0, count, LANES):
        peak.set(larger(floats(logits, at), peak))
    highest = fold(peak, larger)
    for at in loop(0, count, LANES):
        mass.set(mass + exp(floats(logits, at) - highest))
        for lane in true_lanes(floats(logits, at) > best.last):
            best.offer(tokens[at + lane], logits[at + lane])
    best.normalize(highest + log(total(mass)))
    return best.scores[0] > math.log(_SURE)


def _checked_count(call: Invocation, row: Value) -> Value:
    path = call.field(row, Field.SOURCE_PATH)
    call.require((path >= 0) & (path < call.value("lists")), "a list for each source")
    count, tokens = _line(call, row)[0].to(I64), _line(call, row) + 1
    call.require((count >= 0) & (count + LANES < call.value("most")), "lists that fit")
    strays, last = Variable(constant(I64, 0)), (call.value("TOKENS") - 1).to(I32)
    for at in loop(0, count, LANES):
        own = select(lane_numbers() < (count - at).to(I32), tokens.load(at, LANES), 0)
        strays.set(strays + count_true((own < 0) | (own > last)))
    call.require(strays.equals(0), "lists within the vocabulary")
    return count


def _choose(call: Invocation) -> None:
    prepare(call)
    for row in loop(0, call.value("rows")):
        call["counts"][row] = _checked_count(call, row).to(I32) * call["open"][row]
        for _ in listed(call, "probes", row):
            call["counts"][row] = 0
    for row in call.shared(call.value("rows")):
        count = call["counts"][row].to(I64)
        logits = scratch(F32, count + SPARE)
        with when(count > 0), when(_choose_from_list(call, row, count, logits)):
            call["open"][row] = 0
    choose_among_all(call)


CHOOSE_LISTED = replace(
    CHOOSE,
    name="ChooseListed",
    inputs={**CHOOSE.inputs, "shortlists": Tensor("int32", ("lists", "most"))},
    kernel=_choose,
    room={**CHOOSE.room, "counts": Tensor("int32", ("rows",))},
)
