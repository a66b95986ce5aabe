"""Looks up each row's token and position."""

from wordferry.engine.kernels.invocation import TABLE, Invocation, Operator, Tensor
from wordferry.engine.kernels.language import F32, loop
from wordferry.engine.kernels.layout import LANES, Field
from wordferry.engine.kernels.vectors import floats, multiply_add, smaller


def _embed(call: Invocation) -> None:
    width, places = call.value("WIDTH"), call.value("places")
    call.require(places > 0, "a place")
    for row in loop(0, call.value("rows")):
        token = call.field(row, Field.TOKEN)
        call.require((token >= 0) & (token < call.value("tokens")), "tokens within the vocabulary")
        place = call["places"] + smaller(call.field(row, Field.POSITION), places - 1) * width
        for at in loop(0, width, LANES):
            vector = call["weights"].load(token * width + at, LANES).to(F32) * call["scales"][token]
            result = multiply_add(vector, floats(call["sizes"], at), floats(place, at))
            call["result"][row * width + at] = result


EMBED = Operator(
    "Embed",
    {
        "table": TABLE,
        "weights": Tensor("int8", ("tokens", "WIDTH")),
        "scales": Tensor("float32", ("tokens",)),
        "sizes": Tensor("float32", ("WIDTH",)),
        "places": Tensor("float32", ("places", "WIDTH")),  # added; the last serves all later ones
    },
    {"result": Tensor("float32", ("rows", "WIDTH"))},
    {},
    _embed,
)
