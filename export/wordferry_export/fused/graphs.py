"""The Transformer's operations as our int8 operators, several fused into each."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import onnx_ir as ir

from wordferry.engine.graph import Array
from wordferry.engine.kernels.attention import CROSS_ATTENTION, SELF_ATTENTION, STORE
from wordferry.engine.kernels.embedding import EMBED
from wordferry.engine.kernels.invocation import Operator
from wordferry.engine.kernels.layout import LANES, Norm, attention_width, padded
from wordferry.engine.kernels.matmul import LINEAR
from wordferry.engine.kernels.output import CHOOSE
from wordferry.engine.kernels.recurrence import RECUR
from wordferry.engine.kernels.rows import NORMALIZE
from wordferry.engine.kernels.shortlist import CHOOSE_LISTED
from wordferry.engine.kernels.sparse import SPARSE_LINEAR
from wordferry.engine.runners.fused.runner import SEARCH_OUTPUTS, numbered, search_input_names
from wordferry_export.builder import Builder
from wordferry_export.fused.sparsity import sparse_blocks
from wordferry_export.fused.weights import TokenTable, dense, pad, sparse
from wordferry_export.models.definition import decode, encode
from wordferry_export.models.network import Network, Scaling
from wordferry_export.portable.arithmetic import activation
from wordferry_export.quantize import column_sizes

_Affine = tuple[Array, Array]  # a weight [output, input] and its bias


@dataclass(frozen=True, slots=True)
class _Projection:
    """Not yet computed, since the operator that reads it decides its layout."""

    states: ir.Value
    affine: _Affine
    norm: Scaling | None

    def parts(self, count: int) -> list[_Affine]:
        return list(zip(*(np.split(each, count) for each in self.affine), strict=True))


@dataclass(frozen=True, slots=True)
class _Mixed:
    rows: ir.Value
    by_head: bool = False  # with padding after each
    rectify: bool = False  # the next matrix product does the ReLU


def fused_graphs(model: Network, shortlist: bool) -> dict[str, ir.Model]:
    ops = partial(Ops, model, {}, sparse_blocks(model))
    encode(encoder := ops(asked=()))
    decode(step := ops(asked=search_input_names(shortlist)))
    return {"encoder": encoder.finish(), "step": step.finish()}


class Ops:
    def __init__(
        self, model: Network, tables: dict[int, TokenTable], sparse: set[str], asked: Sequence[str]
    ) -> None:
        self.config = config = model.config
        self._model, self._tables, self._sparse = model, tables, sparse
        self._new = Builder()
        tensors = {**CHOOSE_LISTED.inputs, **CROSS_ATTENTION.inputs, **STORE.inputs}

        def given(name: str) -> ir.Value:
            tensor = tensors[name.partition(".")[0]]
            return self._new.input(name, tensor.dtype, tensor.shape)

        self._rows = {name: given(name) for name in ("table", "paths")}
        self._caches = [*map(given, numbered("cache", config.decoder_layers or 1))]
        self._asked = {name: given(name) for name in asked}
        self._outputs: dict[str, ir.Value] = {}

    def finish(self) -> ir.Model:
        return self._new.finish(self._outputs)

    def embed(self, stack: str) -> ir.Value:
        longest, scale = self.config.max_positions, self.config.embedding_scale
        bias = self._model.position_bias(stack, np.arange(-longest, longest + LANES))
        self._bias = np.broadcast_to(bias.T, (self.config.heads, len(bias)))  # by key − query
        table = self._table(self._model.embedding(stack))
        places = pad(table.mean * scale)[None]
        if (positions := self._model.positions(stack)) is not None:
            places = places + pad(positions)
        given = {"weights": table.integers, "scales": table.scales, "places": places}
        return self._new.ours(EMBED, sizes=pad(table.sizes * scale), **given, **self._rows)[0]

    def norm(self, states: ir.Value, norm: str) -> ir.Value:
        given = self._norm(self._model.scaling(norm), np.ones(self.config.width, np.float32))
        return self._new.ours(NORMALIZE, states=states, **given)[0]

    def project(self, states: ir.Value, layer: str, norm: str | None) -> _Projection:
        return _Projection(states, self._affine(layer), self._model.scaling(norm))

    def recur(self, states: ir.Value, projected: _Projection, layer: int) -> ir.Value:
        weights, biases = ([*map(pad, each)] for each in zip(*projected.parts(2), strict=True))
        affine = np.vstack(weights)[:, : self.config.width], np.hstack(biases)
        given = {"projected": self._linear(projected.states, affine, projected.norm)}
        given |= {"states": states, "cache": self._caches[layer]}
        return self._new.ours(RECUR, **given, **self._rows)[0]

    def activate(self, projected: _Projection) -> _Mixed:
        name, parts = self.config.activation, projected.parts(1 + self.config.gated)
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

    def add(self, states: ir.Value, mixed: _Mixed, block: str) -> ir.Value:
        weight, bias = self._affine(f"{block}.output")
        if block in self._sparse:
            given = {"states": mixed.rows, "bias": pad(bias), "residual": states}
            return self._new.ours(SPARSE_LINEAR, **given, **sparse(weight))[0]
        weight = self._spaced(weight.T).T if mixed.by_head else weight
        return self._linear(mixed.rows, (weight, bias), None, states, mixed.rectify)

    def remember(self, states: ir.Value, norm: str | None, layers: Sequence[Sequence[str]]) -> None:
        names, scaling = numbered("stored", len(layers)), self._model.scaling(norm)
        for name, pair, cache_ in zip(names, layers, self._caches, strict=True):
            projected = self._linear(states, self._by_head([*map(self._affine, pair)]), scaling)
            given = {"projected": projected, "cache": cache_}
            [self._outputs[name]] = self._new.ours(STORE, **given, **self._rows)

    def choose(self, states: ir.Value, norm: str | None, scale: float) -> None:
        weight, bias = self._affine("output")
        table = self._table(weight)  # softmax ignores its mean
        given = {"states": states, "bias": pad(bias, -math.inf)}
        given |= table.for_choosing() | self._norm(self._model.scaling(norm), table.sizes * scale)
        operator = CHOOSE_LISTED if "shortlists" in self._asked else CHOOSE
        chosen = self._new.ours(operator, **given, **self._rows, **self._asked)
        self._outputs = dict(zip(SEARCH_OUTPUTS, chosen, strict=True))

    def _affine(self, layer: str) -> _Affine:
        weight, bias = self._model.affine(layer)
        return weight, np.zeros(len(weight), np.float32) if bias is None else bias

    def _table(self, weight: Array) -> TokenTable:
        if id(weight) not in self._tables:
            self._tables[id(weight)] = TokenTable.of(weight)
        return self._tables[id(weight)]

    def _attend(self, operator: Operator, projection: _Projection, **given: Any) -> _Mixed:
        config = self.config
        parts = projection.parts(len(projection.affine[1]) // config.attention_width)
        parts[0] = (parts[0][0] * config.attention_scale, parts[0][1] * config.attention_scale)
        given["projected"] = self._linear(projection.states, self._by_head(parts), projection.norm)
        heads = {"heads": config.heads, "head_size": padded(config.head_size, LANES)}
        return _Mixed(self._new.ours(operator, **self._rows, **heads, **given)[0], by_head=True)

    def _linear(
        self,
        states: ir.Value,
        affine: _Affine,
        norm: Scaling | None = None,
        residual: ir.Value | None = None,
        rectified: bool = False,
    ) -> ir.Value:
        weight, bias = affine
        sizes = None
        if norm:  # its gain takes the columns' sizes
            sizes = column_sizes(weight)
            weight = weight / sizes
        given = {"states": states, "bias": pad(bias), "residual": residual, "rectified": rectified}
        given |= dense(weight, rectified) | self._norm(norm, sizes)
        return self._new.ours(LINEAR, **given)[0]

    def _norm(self, norm: Scaling | None, sizes: Array | None) -> dict[str, Any]:
        """The arguments for a norm whose result is multiplied by `sizes`. Without those, none."""
        kind, gain, shift = Norm.NONE, sizes, None
        if norm and sizes is not None:
            kind, gain = Norm.RMS, norm.gain * sizes
            if norm.shift is not None:
                kind, shift = Norm.LAYER, pad(norm.shift * sizes)
        return {
            "norm": kind,
            "gain": None if gain is None else pad(gain),
            "shift": shift,
            "epsilon": self.config.norm_epsilon,
            "width": self.config.width,
        }

    def _by_head(self, parts: list[_Affine]) -> _Affine:
        weights, biases = zip(*parts, strict=True)
        return np.vstack([*map(self._spaced, weights)]), np.hstack([*map(self._spaced, biases)])

    def _spaced(self, rows: Array) -> Array:
        """Pads each head, and then all of them, along the first axis."""
        heads, size = self.config.heads, self.config.head_size
        spaced = np.zeros((attention_width(heads, size), *rows.shape[1:]), np.float32)
        spaced[(np.arange(heads)[:, None] * padded(size, LANES) + np.arange(size)).ravel()] = rows
        return spaced
