"""Rewrites a float graph to multiply in int8.

Weights have a scale per output channel and activations a scale per row. Integer sums are exact,
so a row's result depends neither on the other rows nor on the instruction set.
"""

from dataclasses import dataclass, replace

import numpy as np
import onnx_ir as ir

from wordferry.engine.graph import Array
from wordferry_export.rewrite import Linear, Lookup, Replacement, input_of, linears, token_lookups

TINY = np.float32(1e-30)
_NORMS = ("LayerNormalization", "RMSNormalization")


@dataclass(frozen=True, slots=True)
class _Rows:
    """Activations, as (integers - zero) × largest × step."""

    integers: ir.Value  # uint8 [row, input]
    zero: ir.Value
    largest: ir.Value  # [row, 1]
    step: np.float32


def quantize_weight(weight: Array) -> tuple[Array, Array]:
    """[output, input] -> its int8 values and each output's scale.

    Without VNNI, x86 multiplies uint8 by int8 two neighbours at a time and clips their sum to 16
    bits. 255 × 128 fits, so the scale keeps the sum of each such pair of weights within ±128.
    That costs about half a bit, where 7-bit weights cost a whole one.
    """
    even = weight.shape[1] // 2 * 2
    pairs = weight[:, 0:even:2] + weight[:, 1:even:2]
    largest = np.maximum(np.abs(weight).max(axis=1), np.abs(pairs).max(axis=1, initial=0))
    return round_rows(weight, largest)  # rounding adds at most 1 to a pair's 127


def round_rows(rows: Array, largest: Array) -> tuple[Array, Array]:
    scales = np.maximum(largest / np.float32(127), TINY)
    return np.rint(rows / scales[:, None]).astype(np.int8), scales


def to_int8(model: ir.Model) -> None:
    quantized: dict[ir.Value, _Rows] = {}
    for linear in linears(model.graph):
        new = Replacement(linear.node)
        if any(use.node.op_type == "LogSoftmax" for use in linear.node.outputs[0].uses()):
            linear = _balance_output_layer(new, linear)
        else:
            linear = _balance_with_norm(new, linear)
        if linear.input not in quantized:
            quantized[linear.input] = _quantize_rows(new, linear.input)
        _multiply(new, linear, quantized[linear.input])
    for lookup in token_lookups(model.graph):
        _look_up(lookup)
    model.graph.opset_imports["com.microsoft"] = 1


def _balance_output_layer(new: Replacement, linear: Linear) -> Linear:
    """The same softmax from operands that round better.

    A few of this layer's inputs are far larger than the rest and have small weights, and they
    would set the scale of every row. Moving each column's size from the weights to the inputs
    cuts the whole model's KL divergence from fp32 about tenfold, on t5-small and flan-t5-small.
    """
    weight = linear.weight - linear.weight.mean(axis=0)  # softmax ignores what all tokens share
    sizes = np.maximum(weight.std(axis=0), TINY)
    rows = new.add("Mul", linear.input, new.constant(sizes))
    return replace(linear, input=rows, weight=weight / sizes)


def _balance_with_norm(new: Replacement, linear: Linear) -> Linear:
    """The same for a layer that has a norm to itself, whose gain takes the sizes at no cost."""
    norm = linear.input.producer()
    if norm is None or norm.op_type not in _NORMS or len(linear.input.uses()) > 1:
        return linear
    sizes = np.maximum(np.sqrt(np.square(linear.weight).mean(axis=0)), TINY)
    for index, value in enumerate(norm.inputs[1:], 1):  # the gain, and any bias
        assert value is not None
        assert value.const_value is not None
        norm.replace_input_with(index, new.constant(value.const_value.numpy() * sizes))
    return replace(linear, weight=linear.weight / sizes)


def _quantize_rows(new: Replacement, rows: ir.Value) -> _Rows:
    last_axis = new.constant(np.array([1]))
    producer = rows.producer()
    if producer is not None and producer.op_type == "Relu":
        # Clipping at a zero point of 0 is the ReLU, and leaves all 8 bits to the positive side.
        rows, steps, zero = input_of(producer), 255, new.constant(np.uint8(0))
        largest = new.add("Relu", new.add("ReduceMax", rows, last_axis))
    else:
        steps, zero = 127, new.constant(np.uint8(128))
        largest = new.add("ReduceMax", new.add("Abs", rows), last_axis)
    # A row of zeros divides by zero here; whatever integers result are later multiplied by 0.
    step = np.float32(1 / steps)
    integers = new.add("QuantizeLinear", new.add("Div", rows, largest), new.constant(step), zero)
    return _Rows(integers, zero, largest, step)


def _multiply(new: Replacement, linear: Linear, rows: _Rows) -> None:
    integers, weight_scales = quantize_weight(linear.weight)
    product = new.add(
        "com.microsoft::MatMulIntegerToFloat",
        rows.integers,
        new.constant(integers.T),
        rows.largest,
        new.constant(weight_scales * rows.step),
        rows.zero,
    )
    # The operator would add its own bias input before it applies the rows' scales.
    new.finish(product if linear.bias is None else new.add("Add", product, linear.bias))


def _look_up(lookup: Lookup) -> None:
    integers, scales = round_rows(lookup.table, np.abs(lookup.table).max(axis=1))
    new = Replacement(lookup.node)
    rows = new.add("Gather", new.constant(integers), lookup.tokens)
    row_scales = new.add("Gather", new.constant(scales[:, None]), lookup.tokens)
    new.finish(new.add("Mul", new.add("Cast", rows, to=ir.DataType.FLOAT), row_scales))
