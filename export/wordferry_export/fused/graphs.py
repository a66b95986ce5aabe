"""The encoder and the decoding step. Export checks them against the PyTorch definition."""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import onnx_ir as ir
import torch
from torch import Tensor, nn

from wordferry.engine.fused.runner import ANSWERS, QUESTIONS, numbered
from wordferry.engine.graph import Array
from wordferry.kernels.attention import CROSS_ATTENTION, SELF_ATTENTION, STORE
from wordferry.kernels.calls import Operator
from wordferry.kernels.embedding import EMBED
from wordferry.kernels.layout import LANES, Norm, attention_width, padded
from wordferry.kernels.output import CHOOSE
from wordferry.kernels.products import LINEAR, SPARSE_LINEAR
from wordferry.kernels.rows import NORMALIZE
from wordferry_export.fused.builder import Builder
from wordferry_export.fused.sparsity import sparse_layers
from wordferry_export.fused.weights import TokenTable, dense, pad, sparse
from wordferry_export.models.transformer import Block, Layer, Stack, Transformer
from wordferry_export.quantize import TINY

_Affine = tuple[Array, Array]  # a weight [output, input] and its bias


def fused_graphs(model: Transformer) -> dict[str, ir.Model]:
    tables = cache(lambda weight: TokenTable.of(_array(weight)))
    graph = partial(_Graph, model, tables, sparse_layers(model))
    return {"encoder.onnx": graph().encoder(), "step.onnx": graph().step()}


def _array(tensor: Tensor) -> Array:
    return tensor.detach().float().numpy()


def _affine(layer: nn.Linear) -> _Affine:
    bias = torch.zeros(layer.out_features) if layer.bias is None else layer.bias
    return _array(layer.weight), _array(bias)


class _Graph:
    def __init__(
        self, model: Transformer, tables: Callable[[Tensor], TokenTable], sparse: set[Layer]
    ) -> None:
        self._model, self._config, self._tables, self._sparse = model, model.config, tables, sparse
        self._new = new = Builder()
        self._rows = {name: new.input(name, STORE.inputs[name]) for name in ("table", "paths")}
        names = numbered("cache", model.config.decoder_layers)
        self._caches = [new.input(name, STORE.inputs["cache"]) for name in names]

    def encoder(self) -> ir.Model:
        model = self._model
        states = self._embed(model.encoder)
        for layer in model.encoder_layers:
            # The source's slots are free for the encoder's own keys until it is done.
            states = self._attend_self(layer.attention, states, model.encoder, self._caches[0])
            states = self._feed_forward(layer, states)
        stored: list[ir.Value] = []
        for layer, cache_ in zip(model.decoder_layers, self._caches, strict=True):
            parts = [_affine(layer.memory_keys), _affine(layer.memory_values)]
            projected = self._linear(states, self._by_head(parts), model.encoder.final_norm)
            stored += self._new.ours(STORE, projected=projected, cache=cache_, **self._rows)
        return self._new.finish(dict(zip(numbered("stored", len(stored)), stored, strict=True)))

    def step(self) -> ir.Model:
        model, config = self._model, self._config
        tensors = {**CHOOSE.inputs, **CROSS_ATTENTION.inputs}
        asked = {name: self._new.input(name, tensors[name]) for name in QUESTIONS}
        states = self._embed(model.decoder)
        for index, layer in enumerate(model.decoder_layers):
            states = self._attend_self(layer.attention, states, model.decoder, self._caches[index])
            given = {"cache": self._caches[index], "layer": index, "attention": asked["attention"]}
            states = self._attend(CROSS_ATTENTION, layer.cross_attention, states, given)
            states = self._feed_forward(layer, states)
        table = self._tables(model.output.weight)  # softmax ignores its mean
        sizes = table.sizes * (config.width**-0.5 if config.scale_output else 1)
        chosen = self._new.ours(
            CHOOSE,
            states=states,
            bias=pad(_affine(model.output)[1], -math.inf),
            **table.for_choosing(),
            **self._norm(model.decoder.final_norm, sizes),
            **self._rows,
            **asked,
        )
        return self._new.finish(dict(zip(ANSWERS, chosen, strict=True)))

    def _embed(self, stack: Stack) -> ir.Value:
        table, scale = self._tables(stack.embedding.weight), stack.scale or 1
        places = pad(table.mean * scale)[None]
        if stack.relative is None:
            places = places + pad(_array(stack.positions))
        given = {"weights": table.integers, "scales": table.scales, "places": places}
        return self._new.ours(EMBED, sizes=pad(table.sizes * scale), **given, **self._rows)[0]

    def _attend_self(
        self, block: Block, states: ir.Value, stack: Stack, cache_: ir.Value
    ) -> ir.Value:
        longest = self._config.max_positions
        bias = stack.position_bias(torch.arange(-longest, longest + LANES))  # by key − query
        given = {"cache": cache_, "bias": _array(bias.T.expand(self._config.heads, -1))}
        return self._attend(SELF_ATTENTION, block, states, given)

    def _attend(
        self, operator: Operator, block: Block, states: ir.Value, given: dict[str, Any]
    ) -> ir.Value:
        config = self._config
        count = block.input.out_features // config.attention_width
        parts = list(zip(*(np.split(array, count) for array in _affine(block.input)), strict=True))
        parts[0] = (parts[0][0] * config.attention_scale, parts[0][1] * config.attention_scale)
        projected = self._linear(states, self._by_head(parts), self._before(block))
        heads = {"heads": config.heads, "head_size": padded(config.head_size, LANES)}
        [mixed] = self._new.ours(operator, projected=projected, **self._rows, **heads, **given)
        weight, bias = _affine(block.output)
        output = (self._spaced(weight.T).T, bias)
        return self._after(block, self._linear(mixed, output, residual=states))

    def _feed_forward(self, layer: Layer, states: ir.Value) -> ir.Value:
        block, add, activation = layer.feed_forward, self._new.standard, self._config.activation
        parts = zip(*(np.split(a, 1 + layer.gated) for a in _affine(block.input)), strict=True)
        hidden, *values = (self._linear(states, part, self._before(block)) for part in parts)
        rectified = activation == "relu" and not layer.gated  # the next product does it
        if activation == "silu":
            hidden = add("Mul", hidden, add("Sigmoid", hidden))
        elif activation != "relu":
            hidden = add("Gelu", hidden, approximate="none" if activation == "gelu" else "tanh")
        elif not rectified:
            hidden = add("Relu", hidden)
        for value in values:
            hidden = add("Mul", hidden, value)
        weight, bias = _affine(block.output)
        if layer not in self._sparse:
            return self._after(block, self._linear(hidden, (weight, bias), None, states, rectified))
        given = {"states": hidden, "bias": pad(bias), "residual": states}
        return self._after(block, self._new.ours(SPARSE_LINEAR, **given, **sparse(weight))[0])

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
            sizes = np.maximum(np.sqrt(np.square(weight).mean(axis=0)), TINY)
            weight = weight / sizes
        given = {"states": states, "bias": pad(bias), "residual": residual, "rectified": rectified}
        given |= dense(weight, rectified) | self._norm(norm, sizes)
        return self._new.ours(LINEAR, **given)[0]

    def _before(self, block: Block) -> nn.Module | None:
        return block.norm if block.pre_norm else None

    def _after(self, block: Block, states: ir.Value) -> ir.Value:
        if block.pre_norm:
            return states
        ones = np.ones(self._config.width, np.float32)
        return self._new.ours(NORMALIZE, states=states, **self._norm(block.norm, ones))[0]

    def _norm(self, norm: nn.Module | None, sizes: Array | None) -> dict[str, Any]:
        """The arguments for a norm whose result is multiplied by `sizes`. Without those, none."""
        kind, gain, shift = Norm.NONE, sizes, None
        if isinstance(norm, nn.RMSNorm):
            kind, gain = Norm.RMS, _array(norm.weight) * sizes
        elif isinstance(norm, nn.LayerNorm):
            kind, gain = Norm.LAYER, _array(norm.weight) * sizes
            shift = pad(_array(norm.bias) * sizes)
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

    def _spaced(self, array: Array) -> Array:
        """Pads each head, and then all of them, along the first axis."""
        heads, size = self._config.heads, self._config.head_size
        spaced = np.zeros((attention_width(heads, size), *array.shape[1:]), np.float32)
        spaced[(np.arange(heads)[:, None] * padded(size, LANES) + np.arange(size)).ravel()] = array
        return spaced
