"""The Transformer's operations as our int8 operators, several fused into each."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
import onnx_ir as ir
import torch
from torch import Tensor, nn

from wordferry.engine.graph import Array
from wordferry.engine.kernels.attention import CROSS_ATTENTION, SELF_ATTENTION, STORE
from wordferry.engine.kernels.calls import Operator
from wordferry.engine.kernels.embedding import EMBED
from wordferry.engine.kernels.layout import LANES, Norm, attention_width, padded
from wordferry.engine.kernels.matmul import LINEAR, SPARSE_LINEAR
from wordferry.engine.kernels.output import CHOOSE
from wordferry.engine.kernels.rows import NORMALIZE
from wordferry.engine.runners.fused.runner import ANSWERS, QUESTIONS, numbered
from wordferry_export.builder import Builder, array
from wordferry_export.fused.sparsity import sparse_blocks
from wordferry_export.fused.weights import TokenTable, dense, pad, sparse
from wordferry_export.models.layers import Block, DecoderLayer, Stack, TransformerConfig
from wordferry_export.models.transformer import Transformer
from wordferry_export.portable.transformer import activation
from wordferry_export.quantize import column_sizes

_Affine = tuple[Array, Array]  # a weight [output, input] and its bias


@dataclass(frozen=True, slots=True)
class _Projection:
    """Not yet computed, since the operator that reads it decides its layout."""

    states: ir.Value
    affine: _Affine
    norm: nn.Module | None

    def parts(self, count: int) -> list[_Affine]:
        return list(zip(*(np.split(each, count) for each in self.affine), strict=True))


@dataclass(frozen=True, slots=True)
class _Mixed:
    rows: ir.Value
    by_head: bool = False  # with padding after each
    rectify: bool = False  # the next matrix product does the ReLU


def fused_graphs(model: Transformer) -> dict[str, ir.Model]:
    tables = cache(lambda weight: TokenTable.of(array(weight)))
    ops = partial(_Ops, model.config, tables, sparse_blocks(model))
    model.encode(encoder := ops(questions=()))
    model.decode(step := ops(questions=QUESTIONS))
    return {"encoder": encoder.finish(), "step": step.finish()}


def _affine(layer: nn.Linear) -> _Affine:
    bias = torch.zeros(layer.out_features) if layer.bias is None else layer.bias
    return array(layer.weight), array(bias)


class _Ops:
    def __init__(
        self,
        config: TransformerConfig,
        tables: Callable[[Tensor], TokenTable],
        sparse: set[Block],
        questions: Sequence[str],
    ) -> None:
        self._config, self._tables, self._sparse = config, tables, sparse
        self._new = Builder()
        tensors = {**CHOOSE.inputs, **CROSS_ATTENTION.inputs, **STORE.inputs}

        def given(name: str) -> ir.Value:
            tensor = tensors[name.partition(".")[0]]
            return self._new.input(name, tensor.dtype, tensor.shape)

        self._rows = {name: given(name) for name in ("table", "paths")}
        self._caches = [*map(given, numbered("cache", config.decoder_layers))]
        self._asked = {name: given(name) for name in questions}
        self._outputs: dict[str, ir.Value] = {}

    def finish(self) -> ir.Model:
        return self._new.finish(self._outputs)

    def embed(self, stack: Stack) -> ir.Value:
        longest = self._config.max_positions
        bias = stack.position_bias(torch.arange(-longest, longest + LANES))  # by key − query
        self._bias = array(bias.T.expand(self._config.heads, -1))
        table, scale = self._tables(stack.embedding.weight), stack.scale or 1
        places = pad(table.mean * scale)[None]
        if stack.relative is None:
            places = places + pad(array(stack.positions))
        given = {"weights": table.integers, "scales": table.scales, "places": places}
        return self._new.ours(EMBED, sizes=pad(table.sizes * scale), **given, **self._rows)[0]

    def norm(self, states: ir.Value, norm: nn.Module) -> ir.Value:
        ones = np.ones(self._config.width, np.float32)
        return self._new.ours(NORMALIZE, states=states, **self._norm(norm, ones))[0]

    def project(self, states: ir.Value, layer: nn.Linear, norm: nn.Module | None) -> _Projection:
        return _Projection(states, _affine(layer), norm)

    def activate(self, projected: _Projection) -> _Mixed:
        name, parts = self._config.activation, projected.parts(1 + self._config.gated)
        hidden, *value = (self._linear(projected.states, part, projected.norm) for part in parts)
        if name == "relu" and not value:
            return _Mixed(hidden, rectify=True)
        hidden = activation(self._new, name, hidden)
        return _Mixed(self._new("Mul", hidden, *value) if value else hidden)

    def attend_self(self, projected: _Projection, layer: int) -> _Mixed:
        # The source's slots are free for the encoder's own keys until it is done.
        cache_ = self._caches[layer if self._asked else 0]
        return self._attend(SELF_ATTENTION, projected, cache=cache_, bias=self._bias)

    def attend_source(self, projected: _Projection, layer: int) -> _Mixed:
        given = {"cache": self._caches[layer], "attention": self._asked["attention"]}
        return self._attend(CROSS_ATTENTION, projected, layer=layer, **given)

    def add(self, states: ir.Value, mixed: _Mixed, block: Block) -> ir.Value:
        weight, bias = _affine(block.output)
        if block in self._sparse:
            given = {"states": mixed.rows, "bias": pad(bias), "residual": states}
            return self._new.ours(SPARSE_LINEAR, **given, **sparse(weight))[0]
        weight = self._spaced(weight.T).T if mixed.by_head else weight
        return self._linear(mixed.rows, (weight, bias), None, states, mixed.rectify)

    def remember(self, states: ir.Value, norm: nn.Module, layers: Sequence[DecoderLayer]) -> None:
        names = numbered("stored", len(layers))
        for name, layer, cache_ in zip(names, layers, self._caches, strict=True):
            parts = [_affine(layer.memory_keys), _affine(layer.memory_values)]
            given = {"projected": self._linear(states, self._by_head(parts), norm), "cache": cache_}
            [self._outputs[name]] = self._new.ours(STORE, **given, **self._rows)

    def choose(self, states: ir.Value, norm: nn.Module, scale: float, output: nn.Linear) -> None:
        table = self._tables(output.weight)  # softmax ignores its mean
        given = {"states": states, "bias": pad(_affine(output)[1], -math.inf)}
        given |= table.for_choosing() | self._norm(norm, table.sizes * scale)
        chosen = self._new.ours(CHOOSE, **given, **self._rows, **self._asked)
        self._outputs = dict(zip(ANSWERS, chosen, strict=True))

    def _attend(self, operator: Operator, projection: _Projection, **given: Any) -> _Mixed:
        config = self._config
        parts = projection.parts(len(projection.affine[1]) // config.attention_width)
        parts[0] = (parts[0][0] * config.attention_scale, parts[0][1] * config.attention_scale)
        given["projected"] = self._linear(projection.states, self._by_head(parts), projection.norm)
        heads = {"heads": config.heads, "head_size": padded(config.head_size, LANES)}
        return _Mixed(self._new.ours(operator, **self._rows, **heads, **given)[0], by_head=True)

    def _linear(
        self,
        states: ir.Value,
        affine: _Affine,
        norm: nn.Module | None = None,
        residual: ir.Value | None = None,
        rectified: bool = False,
    ) -> ir.Value:
        weight, bias = affine
        sizes = None
        if isinstance(norm, nn.LayerNorm | nn.RMSNorm):  # its gain takes the columns' sizes
            sizes = column_sizes(weight)
            weight = weight / sizes
        given = {"states": states, "bias": pad(bias), "residual": residual, "rectified": rectified}
        given |= dense(weight, rectified) | self._norm(norm, sizes)
        return self._new.ours(LINEAR, **given)[0]

    def _norm(self, norm: nn.Module | None, sizes: Array | None) -> dict[str, Any]:
        """The arguments for a norm whose result is multiplied by `sizes`. Without those, none."""
        kind, gain, shift = Norm.NONE, sizes, None
        if isinstance(norm, nn.RMSNorm):
            kind, gain = Norm.RMS, array(norm.weight) * sizes
        elif isinstance(norm, nn.LayerNorm):
            kind, gain = Norm.LAYER, array(norm.weight) * sizes
            shift = pad(array(norm.bias) * sizes)
        return {
            "norm": kind,
            "gain": None if gain is None else pad(gain),
            "shift": shift,
            "epsilon": self._config.norm_epsilon,
            "width": self._config.width,
        }

    def _by_head(self, parts: list[_Affine]) -> _Affine:
        weights, biases = zip(*parts, strict=True)
        return np.vstack([*map(self._spaced, weights)]), np.hstack([*map(self._spaced, biases)])

    def _spaced(self, rows: Array) -> Array:
        """Pads each head, and then all of them, along the first axis."""
        heads, size = self._config.heads, self._config.head_size
        spaced = np.zeros((attention_width(heads, size), *rows.shape[1:]), np.float32)
        spaced[(np.arange(heads)[:, None] * padded(size, LANES) + np.arange(size)).ravel()] = rows
        return spaced
