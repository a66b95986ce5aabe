"""How a portable graph multiplies by its weights, in each precision."""

import math

import numpy as np
import onnx_ir as ir

from wordferry.base.manifest import Precision
from wordferry.engine.graph import Array
from wordferry_export.builder import Builder, input_of
from wordferry_export.models.definition import Activation
from wordferry_export.models.network import Affine, Scaling
from wordferry_export.quantize import TINY, column_sizes, quantize_weight, round_rows

SAFE = 2.0**15  # half of fp16's range, which leaves room for rounding
BLOCK = 128  # tokens, of which the best are found together


def activation(new: Builder, name: Activation, rows: ir.Value) -> ir.Value:
    if name == "silu":
        return new("Mul", rows, new("Sigmoid", rows))
    if name == "relu":
        return new("Relu", rows)
    return new("Gelu", rows, approximate="none" if name == "gelu" else "tanh")


class Float:
    dtype: type[np.floating] = np.float32  # of attention and the cache

    def __init__(self, new: Builder | None = None) -> None:
        self.new = new or Builder()

    def look_up(self, table: Array, tokens: ir.Value) -> ir.Value:
        return self.new("Gather", table, tokens)

    def embed(
        self, table: Array, tokens: ir.Value, scale: float, places: Array | None, at: ir.Value
    ) -> ir.Value:
        rows = self.look_up(table, tokens)
        if scale != 1:
            rows = self.new("Mul", rows, np.float32(scale))
        return rows if places is None else self.new("Add", rows, self.new("Gather", places, at))

    def norm(self, rows: ir.Value, norm: Scaling | None, sizes: Array | float = 1) -> ir.Value:
        """Its result is multiplied by `sizes`, at no cost."""
        if not norm:
            return rows
        kind = "RMSNormalization" if norm.shift is None else "LayerNormalization"
        weights = (weight * sizes for weight in (norm.gain, norm.shift) if weight is not None)
        return self.new(kind, rows, *weights, epsilon=norm.epsilon)

    def linear(self, rows: ir.Value, layer: Affine, norm: Scaling | None = None) -> ir.Value:
        return self._multiply(self.norm(rows, norm), layer.weight, layer)

    def logits(self, rows: ir.Value, layer: Affine) -> ir.Value:
        """Right up to a constant for each row."""
        return self.linear(rows, layer)

    def add(self, states: ir.Value, rows: ir.Value, layer: Affine) -> ir.Value:
        return self.plus(states, self.linear(rows, layer))

    def plus(self, states: ir.Value, rows: ir.Value) -> ir.Value:
        return self.new("Add", states, rows)

    def activate(self, projected: ir.Value, name: Activation, gated: bool) -> ir.Value:
        if not gated:
            return activation(self.new, name, projected)
        gate, value = self.new.node("Split", 2, [projected], {"axis": 1, "num_outputs": 2})
        return self.new("Mul", activation(self.new, name, gate), value)

    def output(
        self, states: ir.Value, norm: Scaling | None, scale: float, layer: Affine
    ) -> tuple[ir.Value, int]:
        """The logits in fp32, and their number."""
        states = self.norm(states, norm)
        if scale != 1:
            states = self.new("Mul", states, np.float32(scale))
        return self.logits(states, layer), len(layer.weight)

    def mix_of(self, result: ir.Value, rows: ir.Value, part: slice, wide: bool = False) -> ir.Value:
        """Notes that each column of `result` is no larger than that of this part of `rows`."""
        return result

    def narrow(self, rows: ir.Value) -> ir.Value:
        """As attention takes them."""
        return rows

    def wide(self, rows: ir.Value) -> ir.Value:
        """In fp32."""
        return rows

    def _multiply(self, rows: ir.Value, weight: Array, layer: Affine) -> ir.Value:
        bias = [] if layer.bias is None else [layer.bias]
        return self.new("Gemm", rows, weight, *bias, transB=1)

    def _biased(self, rows: ir.Value, layer: Affine) -> ir.Value:
        return rows if layer.bias is None else self.new("Add", rows, layer.bias)


class Half(Float):
    """For an RNN. Only matrix products are fp16, and each is scaled to fit whatever its input."""

    def look_up(self, table: Array, tokens: ir.Value) -> ir.Value:
        return self.new.cast(self.new("Gather", table.astype(np.float16), tokens), np.float32)

    def _multiply(self, rows: ir.Value, weight: Array, layer: Affine) -> ir.Value:
        new, row_scales = self.new, None
        if (bound := _bound_after_norm(rows, weight)) is None:  # so bring each row into [-1, 1]
            row_scales = new("Add", new("ReduceMax", new("Abs", rows), [1]), np.float32(1e-20))
            rows = new("Div", rows, row_scales)
            bound = float(np.abs(weight).sum(axis=1).max())
        shrink = 2.0 ** math.ceil(math.log2(max(bound / SAFE, 1)))  # a power of two loses no digit
        operands = new.cast(rows, np.float16), (weight / shrink).astype(np.float16)
        result = new.cast(new("Gemm", *operands, transB=1), np.float32)
        if shrink > 1:
            result = new("Mul", result, np.float32(shrink))
        return self._biased(new("Mul", result, row_scales) if row_scales else result, layer)


def _bound_after_norm(rows: ir.Value, weight: Array) -> float | None:
    """The most that any product can be if `rows` comes from a norm, whose length is √width."""
    norm = rows.producer()
    if norm is None or not norm.op_type.endswith("Normalization"):
        return None
    gain, *shift = (v.const_value.numpy() for v in norm.inputs[1:] if v and v.const_value)
    bounds = math.sqrt(len(gain)) * np.linalg.norm(weight * gain, axis=1)
    return float((bounds + sum(np.abs(weight @ offset) for offset in shift)).max())


class Int8(Float):
    """Weights have a scale for each output, and activations one for each row.

    Integer sums are exact, so a row's result depends neither on the other rows nor on the CPU.
    """

    def __init__(self, new: Builder | None = None) -> None:
        super().__init__(new)
        self._quantized: dict[ir.Value, tuple[ir.Value, ir.Value, np.uint8, np.float32]] = {}

    def look_up(self, table: Array, tokens: ir.Value) -> ir.Value:
        integers, scales = round_rows(table, np.abs(table).max(axis=1))
        rows = self.new.cast(self.new("Gather", integers, tokens), np.float32)
        return self.new("Mul", rows, self.new("Gather", scales[:, None], tokens))

    def linear(self, rows: ir.Value, layer: Affine, norm: Scaling | None = None) -> ir.Value:
        weight = layer.weight
        sizes = column_sizes(weight) if norm else 1
        return self._multiply(self.norm(rows, norm, sizes), weight / sizes, layer)

    def logits(self, rows: ir.Value, layer: Affine) -> ir.Value:
        weight = layer.weight
        weight = weight - weight.mean(axis=0)  # softmax ignores what all tokens share
        sizes = np.maximum(weight.std(axis=0), TINY)
        return self._multiply(self.new("Mul", rows, sizes), weight / sizes, layer)

    def _multiply(self, rows: ir.Value, weight: Array, layer: Affine) -> ir.Value:
        if rows not in self._quantized:
            self._quantized[rows] = self._quantize(rows)
        integers, largest, zero, step = self._quantized[rows]
        weights, scales = quantize_weight(weight)
        operands = (integers, weights.T, largest, scales * step, zero)
        # The operator would add its own bias input before it applies the rows' scales.
        return self._biased(self.new("com.microsoft::MatMulIntegerToFloat", *operands), layer)

    def _quantize(self, rows: ir.Value) -> tuple[ir.Value, ir.Value, np.uint8, np.float32]:
        """The rows are (integers - zero) × largest × step."""
        new, producer = self.new, rows.producer()
        if producer is not None and producer.op_type == "Relu":
            # Clipping at a zero point of 0 is the ReLU, and leaves all 8 bits to the positive side.
            rows, zero, step = input_of(producer), np.uint8(0), np.float32(1 / 255)
            largest = new("Relu", new("ReduceMax", rows, [1]))
        else:
            zero, step = np.uint8(128), np.float32(1 / 127)
            largest = new("ReduceMax", new("Abs", rows), [1])
        # A row of zeros divides by zero here; whatever integers result are later multiplied by 0.
        return new("QuantizeLinear", new("Div", rows, largest), step, zero), largest, zero, step


ARITHMETIC: dict[Precision, type[Float]] = {"fp32": Float, "fp16": Half, "int8": Int8}
