"""A Transformer's arithmetic in fp16, with as few kernels as may be.

T5's activations pass fp16's largest value, 65,504. So every tensor has a bound that no input can
pass, worked out from the weights, and is stored in units that make it fit. A unit is a power of
two, which loses no digit, and a matrix multiplication changes it at no cost.
"""

import math
from typing import NamedTuple

import numpy as np
import onnx_ir as ir

from wordferry.engine.graph import Array
from wordferry_export.models.definition import Activation, TransformerConfig
from wordferry_export.models.network import Affine, Scaling
from wordferry_export.portable.arithmetic import BLOCK, SAFE, Float, activation

_STREAM_UNIT = 2.0**8  # of a residual stream that no norm resets


class _Range(NamedTuple):
    most: Array  # of each column's true magnitude
    unit: float = 1.0
    wide: bool = False  # fp32, in units of 1
    norm: Scaling | None = None  # that made it


def _range(rows: ir.Value) -> _Range:
    known: _Range = rows.meta["range"]
    return known


def _marked(rows: ir.Value, known: _Range) -> ir.Value:
    rows.meta["range"] = known
    return rows


def _unit(most: Array) -> float:
    return float(2.0 ** math.ceil(math.log2(max(most.max() / SAFE, 1))))


def _half(array: Array) -> Array:
    return array.astype(np.float16)


def _padded(table: Array, value: float = 0.0) -> Array:
    """To whole blocks of tokens, which also suits the tensor cores."""
    ends = [(0, -len(table) % BLOCK if len(table) > BLOCK else 0), (0, 0)][: table.ndim]
    return np.pad(table, ends, constant_values=value)


class Bounded(Float):
    """Only an SSRU's cell, the last softmax and a residual sum that may not fit are fp32."""

    dtype = np.float16

    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        self._config = config

    def embed(
        self, table: Array, tokens: ir.Value, scale: float, places: Array | None, at: ir.Value
    ) -> ir.Value:
        new, most = self.new, np.abs(table).max(axis=0) * scale
        most += 0 if places is None else np.abs(places).max(axis=0)
        unit = max(_unit(most), _STREAM_UNIT if self._config.pre_norm else 1)
        rows = new("Gather", _half(_padded(table)), tokens)
        if scale != unit:
            rows = new("Mul", rows, np.float16(scale / unit))
        if places is not None:
            rows = new("Add", rows, new("Gather", _half(places / unit), at))
        return _marked(rows, _Range(most, unit))

    def norm(self, rows: ir.Value, norm: Scaling | None, sizes: Array | float = 1) -> ir.Value:
        if not norm:
            return rows
        shift = None if norm.shift is None else norm.shift * sizes
        norm, known = Scaling(norm.gain * sizes, shift, norm.epsilon), _range(rows)
        most = math.sqrt(len(norm.gain)) * np.abs(norm.gain) + (0 if shift is None else abs(shift))
        unit, epsilon = _unit(most), norm.epsilon / known.unit**2
        weights = [each / unit for each in (norm.gain, shift) if each is not None]
        kind = "RMSNormalization" if shift is None else "LayerNormalization"
        if known.wide:
            result = self.new.cast(self.new(kind, rows, *weights, epsilon=epsilon), np.float16)
        elif "terms" in rows.meta:
            result = self._norm_of_sum(rows, [*map(_half, weights)], epsilon)
        else:
            result = self.new(kind, rows, *map(_half, weights), epsilon=epsilon)
        return _marked(result, _Range(most, unit, norm=norm))

    def linear(self, rows: ir.Value, layer: Affine, norm: Scaling | None = None) -> ir.Value:
        """Never with Gemm's own bias: on CUDA that reads a buffer which a larger batch frees."""
        unit = _unit(most := _bound(rows := self.norm(rows, norm), layer))
        product = self._product(rows, layer, unit)
        if layer.bias is not None:
            product = self.new("Add", product, _half(layer.bias / unit))
        return _marked(product, _Range(most, unit))

    def add(self, states: ir.Value, rows: ir.Value, layer: Affine) -> ir.Value:
        known, most = _range(states), _bound(rows, layer)
        if known.wide or _unit(known.most + most) > known.unit:
            return self.plus(states, self.linear(rows, layer))
        bias = None if layer.bias is None else _half(layer.bias / known.unit)
        return self._sum(states, self._product(rows, layer, known.unit), bias, most)

    def plus(self, states: ir.Value, rows: ir.Value) -> ir.Value:
        known, most = _range(states), _range(rows).most
        if known.wide or _unit(known.most + most) > known.unit:
            total = self.new("Add", self.wide(states), self.wide(rows))
            return _marked(total, _Range(known.most + most, wide=True))
        return self._sum(states, self.narrow(rows, known.unit), None, most)

    def activate(self, projected: ir.Value, name: Activation, gated: bool) -> ir.Value:
        """None of the activations is larger than its input."""
        new, (most, unit, *_) = self.new, _range(projected)
        if name == "relu" and not gated:
            return _marked(new("Relu", projected), _Range(most, unit))
        if not gated:
            return _marked(activation(new, name, self.narrow(projected)), _Range(most))
        gate, value = new.node("Split", 2, [self.narrow(projected)], {"axis": 1, "num_outputs": 2})
        if (unit := _unit(most := np.multiply(*np.split(most, 2)))) > 1:
            value = new("Mul", value, np.float16(1 / unit))
        return _marked(new("Mul", activation(new, name, gate), value), _Range(most, unit))

    def output(
        self, states: ir.Value, norm: Scaling | None, scale: float, layer: Affine
    ) -> tuple[ir.Value, int]:
        weight, bias = _padded(layer.weight if norm else layer.weight * scale), layer.bias
        if len(weight) > len(layer.weight):
            bias = _padded(np.zeros(len(layer.weight)) if bias is None else bias, -SAFE / 2)
        logits = self.linear(self.norm(states, norm, scale), Affine(weight, bias))
        return self.wide(logits), len(weight)

    def mix_of(self, result: ir.Value, rows: ir.Value, part: slice, wide: bool = False) -> ir.Value:
        return _marked(result, _Range(_range(rows).most[part], wide=wide))

    def narrow(self, rows: ir.Value, unit: float = 1.0) -> ir.Value:
        known = _range(rows)
        if known.unit != unit:
            kind = np.float32 if known.wide else np.float16
            rows = self.new("Mul", rows, kind(known.unit / unit))
        return self.new.cast(rows, np.float16) if known.wide else rows

    def wide(self, rows: ir.Value) -> ir.Value:
        if (known := rows.meta.get("range")) and known.wide:
            return rows
        rows = self.new.cast(rows.meta.get("computed", rows), np.float32)
        return self.new("Mul", rows, np.float32(known.unit)) if known and known.unit != 1 else rows

    def _product(self, rows: ir.Value, layer: Affine, unit: float) -> ir.Value:
        alpha = _range(rows).unit / unit
        return self.new("Gemm", rows, _half(layer.weight), alpha=alpha, transB=1)

    def _sum(self, states: ir.Value, rows: ir.Value, bias: Array | None, most: Array) -> ir.Value:
        """The norm that follows takes the terms, which leaves these nodes unused."""
        known, states = _range(states), states.meta.get("computed", states)
        total = self.new("Add", states, rows if bias is None else self.new("Add", rows, bias))
        total.meta["terms"] = (rows, states, bias)
        return _marked(total, _Range(known.most + most, known.unit))

    def _norm_of_sum(self, total: ir.Value, weights: list[Array], epsilon: float) -> ir.Value:
        rows, states, bias = total.meta["terms"]
        kind = f"com.microsoft::Skip{'Simplified' * (len(weights) == 1)}LayerNormalization"
        operands = [rows, states, *weights, *[bias] * (bias is not None)]
        count = 4 if self._config.pre_norm else 1
        result, *others = self.new.node(kind, count, operands, {"epsilon": epsilon})
        if others:
            mean, deviation, total.meta["computed"] = others
            mean.name = deviation.name = ""
        return result


def _bound(rows: ir.Value, layer: Affine) -> Array:
    """Of each output. What a norm has made is √width long before its gain."""
    known, weight = _range(rows), layer.weight
    most: Array
    if norm := known.norm:
        most = math.sqrt(len(norm.gain)) * np.linalg.norm(weight * norm.gain, axis=1)
        most += 0 if norm.shift is None else np.abs(weight @ norm.shift)
    else:
        most = np.abs(weight) @ known.most
    return most if layer.bias is None else most + np.abs(layer.bias)
