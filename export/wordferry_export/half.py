"""Rewrites a float graph to multiply in fp16, without overflow.

T5's feed-forward layers and residual stream pass fp16's largest value, 65,504. So only the matrix
products, attention and the cache are fp16. Norms, activations, the residual stream and the final
softmax stay fp32, and each product is scaled to fit whatever its input.
"""

import math

import numpy as np
import onnx_ir as ir

from wordferry.engine.graph import Array
from wordferry_export.rewrite import Linear, Replacement, input_of, linears, token_lookups

_SAFE = 2.0**15  # half of fp16's range, which leaves room for rounding
_HALF, _FLOAT = ir.DataType.FLOAT16, ir.DataType.FLOAT


def to_fp16(model: ir.Model) -> None:
    for linear in linears(model.graph):
        _multiply(linear)
    for lookup in token_lookups(model.graph):
        new = Replacement(lookup.node)
        rows = new.add("Gather", new.constant(lookup.table.astype(np.float16)), lookup.tokens)
        new.finish(new.add("Cast", rows, to=_FLOAT))


def _multiply(linear: Linear) -> None:
    new = Replacement(linear.node)
    rows, row_scales = linear.input, None
    bound = _bound_after_norm(rows, linear.weight)
    if bound is None:  # nothing limits the input, so bring each row into [-1, 1]
        largest = new.add("ReduceMax", new.add("Abs", rows), new.constant(np.array([1])))
        row_scales = new.add("Add", largest, new.constant(np.float32(1e-20)))
        rows = new.add("Div", rows, row_scales)
        bound = float(np.abs(linear.weight).sum(axis=1).max())
    shrink = 2.0 ** math.ceil(math.log2(max(bound / _SAFE, 1)))  # a power of two loses no digit
    weight = new.constant((linear.weight / shrink).astype(np.float16))
    product = new.add("Gemm", new.add("Cast", rows, to=_HALF), weight, transB=1)
    result = new.add("Cast", product, to=_FLOAT)
    if shrink > 1:
        result = new.add("Mul", result, new.constant(np.float32(shrink)))
    if row_scales is not None:
        result = new.add("Mul", result, row_scales)
    new.finish(result if linear.bias is None else new.add("Add", result, linear.bias))


def _bound_after_norm(rows: ir.Value, weight: Array) -> float | None:
    """The most that any product can be if `rows` comes from a norm, whose length is √width."""
    norm = rows.producer()
    if norm is None or norm.op_type not in ("LayerNormalization", "RMSNormalization"):
        return None
    gain, *shift = (_constant(input_of(norm, i)) for i in range(1, len(norm.inputs)))
    bounds = math.sqrt(len(gain)) * np.linalg.norm(weight * gain, axis=1)
    return float((bounds + sum(np.abs(weight @ offset) for offset in shift)).max())


def _constant(value: ir.Value) -> Array:
    assert value.const_value is not None
    return value.const_value.numpy()
