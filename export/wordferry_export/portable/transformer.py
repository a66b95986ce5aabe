"""The Transformer's operations over packed rows and a cache, as ONNX Runtime's own operators.

Attention is GroupQueryAttention, which reads each sentence's own length of a preallocated cache
and appends to it in place.
"""

from collections.abc import Sequence

import numpy as np
import onnx_ir as ir

from wordferry.base.manifest import Precision
from wordferry.engine.graph import Array
from wordferry.engine.runners.cache import buffer_names
from wordferry_export.builder import Builder
from wordferry_export.models.definition import Activation, decode, encode, encode_for_alignment
from wordferry_export.models.network import Network
from wordferry_export.portable.interface import SEARCH_INPUTS, Graph, Signature

_PACKED: Signature = {
    "tokens": (np.int64, ("rows",)),
    "positions": (np.int64, ("rows",)),
    "layout": (np.int64, ("sentences", "width")),
    "places": (np.int64, ("rows",)),
}
_WHOLE: Signature = _PACKED | {"last": (np.int32, ("sentences",)), "total": (np.int32, ())}
_STEP: Signature = _PACKED | {
    "widths": (np.int32, ("sentences",)),
    "source_visible": (np.bool_, ("sentences", "source_slots")),
    "source_last": (np.int32, ("sentences",)),
    "source_total": (np.int32, ()),
    **SEARCH_INPUTS,
    "observed_lanes": (np.int64, ("observed",)),
}
_ATTENDING: Signature = {
    "distances": (np.int32, ("sentences", "width", "target_slots")),
    "target_last": (np.int32, ("sentences",)),
    "target_total": (np.int32, ()),
}
_RECURRING: Signature = {"parents": (np.int64, ("rows",)), "children": (np.int64, ("rows", 1))}


def transformer_graphs(model: Network, precision: Precision) -> dict[str, ir.Model]:
    config, longest = model.config, model.config.max_positions
    encoder = _Ops(model, precision, _WHOLE)
    buffer = (encoder.dtype, ("stored", config.head_size))
    encoder.takes({"distances": (np.int32, ("sentences", "width", "width"))})
    encoder.takes({"vectors": (np.int64, ("written", 1))})
    encoder.takes(dict.fromkeys(buffer_names("source", config.decoder_layers), buffer))
    encoder.bias = encoder.by_distance("encoder", np.arange(1 - longest, longest))
    encode(encoder)

    decode(step := _Step(model, precision))

    move = Graph(precision)  # copies vectors within one buffer; all are read before any is written
    move.takes({"buffer": buffer, "old": (np.int64, ("moved",)), "new": (np.int64, ("moved", 1))})
    move.writes("buffer", "new", move.new("Gather", move.given["buffer"], move.given["old"]))
    return {"encoder": encoder.finish(), "step": step.finish(), "move": move.finish()}


def embedding_graph(model: Network, precision: Precision) -> ir.Model:
    """Gives each token of an aligner's sentences its vector."""
    ops = _Ops(model, precision, _WHOLE | {"present": (np.bool_, ("sentences", "width"))})
    ops.bias, new = ops.mask("present"), ops.new
    vectors = unit_vectors(new, new("Sum", *encode_for_alignment(ops)), model)
    ops.gives("vectors", vectors, np.float32, "rows", model.config.width)
    return ops.finish()


def unit_vectors(new: Builder, states: ir.Value, model: Network) -> ir.Value:
    centred = new("Sub", states, model.arrays["centre"])
    return new("Div", centred, new("Sqrt", new("ReduceSum", new("Mul", centred, centred), [1])))


def activation(new: Builder, name: Activation, rows: ir.Value) -> ir.Value:
    if name == "silu":
        return new("Mul", rows, new("Sigmoid", rows))
    if name == "relu":
        return new("Relu", rows)
    return new("Gelu", rows, approximate="none" if name == "gelu" else "tanh")


class _Ops(Graph):
    """For an encoder. Only attention sees a grid of [sentence, query]."""

    bias: ir.Value  # of self-attention

    def __init__(self, model: Network, precision: Precision, inputs: Signature) -> None:
        super().__init__(precision)
        self.takes(inputs)
        self.model, self.config, self.dtype = model, model.config, self.weights.dtype
        self._hidden = np.finfo(self.dtype).min / 2  # finite, so that padding holds no NaN

    def embed(self, stack: str) -> ir.Value:
        states = self.weights.look_up(self.model.embedding(stack), self.given["tokens"])
        if self.config.scale_embeddings:
            states = self.new("Mul", states, np.float32(self.config.embedding_scale))
        if (positions := self.model.positions(stack)) is not None:
            states = self.new("Add", states, self.new("Gather", positions, self.given["positions"]))
        return states

    def norm(self, states: ir.Value, norm: str | None) -> ir.Value:
        return self.weights.norm(states, self.model.scaling(norm))

    def project(self, states: ir.Value, layer: str, norm: str | None) -> ir.Value:
        return self.weights.linear(states, self.model.affine(layer), self.model.scaling(norm))

    def add(self, states: ir.Value, mixed: ir.Value, block: str) -> ir.Value:
        return self.new("Add", states, self.project(mixed, f"{block}.output", None))

    def activate(self, projected: ir.Value) -> ir.Value:
        if not self.config.gated:
            return activation(self.new, self.config.activation, projected)
        gate, value = self.new.node("Split", 2, [projected], {"axis": 1, "num_outputs": 2})
        return self.new("Mul", activation(self.new, self.config.activation, gate), value)

    def attend_self(self, projected: ir.Value, layer: int) -> ir.Value:
        return self._attend(projected, self.bias)

    def remember(self, states: ir.Value, norm: str | None, layers: Sequence[Sequence[str]]) -> None:
        memory = self.norm(states, norm)
        projections = [name for pair in layers for name in pair]
        for name, projection in zip(buffer_names("source", len(layers)), projections, strict=True):
            rows = self.project(memory, projection, None)
            vectors = self.new("Reshape", rows, [-1, self.config.head_size])
            self.writes(name, "vectors", self._narrow(vectors))

    def mask(self, visible: str) -> ir.Value:
        """[sentence, key] -> the bias [sentence, 1, query, key] that hides the other keys."""
        new = self.new
        bias = new("Where", self.given[visible], np.float32(0), np.float32(self._hidden))
        shape = new("Concat", [1, 1], new("Shape", self.given["layout"], start=1), [1], axis=0)
        return new("Expand", new("Unsqueeze", self._narrow(bias), [1, 2]), shape)

    def by_distance(self, stack: str, offsets: Array) -> ir.Value:
        """The bias [sentence, head, query, key]. Distance 0 hides a key."""
        biases = self.model.position_bias(stack, offsets)
        table = np.vstack([np.full_like(biases[:1], self._hidden), biases]).astype(self.dtype)
        found = self.new("Gather", table, self.given["distances"])
        return self.new("Transpose", found, perm=[0, 3, 1, 2])

    def _attend(
        self,
        rows: ir.Value,
        bias: ir.Value,
        side: str = "",
        cache: Sequence[str] = (),
        appended: ir.Value | None = None,
    ) -> ir.Value:
        """`rows` has queries, keys and values, or only queries if `appended` is the other two."""
        new, given, config = self.new, self.given, self.config
        keys, values = [given[name] for name in cache] if cache else (None, None)
        grid = new("Gather", self._narrow(rows), given["layout"])
        inputs = [grid, appended, appended, keys, values, given[f"{side}last"]]
        inputs += [given[f"{side}total"], None, None, None, bias]
        if cache:
            inputs += [None, None, None, None, None, given["widths"]]
        heads = {"num_heads": config.heads, "kv_num_heads": config.heads}
        how = {"scale": config.attention_scale, "causal": int(bool(cache)), **heads}
        mixed, *written = new.node("com.microsoft::GroupQueryAttention", 3, inputs, how)
        for name, value in zip(cache, written, strict=False):
            self.updates(name, value)
        mixed = new("Gather", new("Reshape", mixed, [-1, config.attention_width]), given["places"])
        return self._widen(mixed)

    def _narrow(self, value: ir.Value) -> ir.Value:
        return value if self.dtype is np.float32 else self.new.cast(value, self.dtype)

    def _widen(self, value: ir.Value) -> ir.Value:
        return value if self.dtype is np.float32 else self.new.cast(value, np.float32)


class _Step(_Ops):
    """Feeds one token to each row and scores the next."""

    def __init__(self, model: Network, precision: Precision) -> None:
        super().__init__(model, precision, _STEP)
        config, layers = model.config, model.config.decoder_layers
        for side in ("source",) if config.recurrent else ("source", "target"):
            shape = ("sentences", config.heads, f"{side}_capacity", config.head_size)
            self.takes(dict.fromkeys(buffer_names(side, layers), (self.dtype, shape)))
        if config.recurrent:
            cells = (np.float32, ("hypotheses", config.width))
            self.takes(_RECURRING | {f"cells.{layer}": cells for layer in range(layers)})
        else:
            self.takes(_ATTENDING)
            self.bias = self.by_distance("decoder", -np.arange(config.max_positions))
        self._source_bias = self.mask("source_visible")
        # The operator takes several queries per sentence only if it also appends as many keys.
        # Cross-attention appends zeros past the source's end, where the bias hides them.
        grid = self.new("Shape", self.given["layout"])
        size = self.new("Concat", grid, [config.attention_width], axis=0)
        self._zeros = self.new("Expand", self.dtype(0), size)
        self._queries: list[ir.Value] = []

    def attend_self(self, projected: ir.Value, layer: int) -> ir.Value:
        return self._attend(projected, self.bias, "target_", buffer_names("target", layer + 1)[-2:])

    def recur(self, states: ir.Value, projected: ir.Value, layer: int) -> ir.Value:
        new, given = self.new, self.given
        fresh, gate = new.node("Split", 2, [projected], {"axis": 1, "num_outputs": 2})
        stored = new("Gather", given[f"cells.{layer}"], given["parents"])
        later = new("Unsqueeze", new("Greater", given["positions"], np.int64(0)), [1])
        change = new("Sub", new("Where", later, stored, np.float32(0)), fresh)
        cell = new("Add", fresh, new("Mul", new("Sigmoid", gate), change))
        self.writes(f"cells.{layer}", "children", cell)
        return new("Add", states, new("Relu", cell))

    def attend_source(self, projected: ir.Value, layer: int) -> ir.Value:
        self._queries.append(self.new("Gather", projected, self.given["observed_rows"]))
        cache = buffer_names("source", layer + 1)[-2:]
        return self._attend(projected, self._source_bias, "source_", cache, self._zeros)

    def choose(self, states: ir.Value, norm: str | None, scale: float) -> None:
        states = self.norm(states, norm)
        if scale != 1:
            states = self.new("Mul", states, np.float32(scale))
        output = self.model.affine("output")
        self.answer(self.weights.logits(states, output), len(output.weight))
        self._observe()

    def _observe(self) -> None:
        """Cross-attention logits [row, layer, head, slot] of the observed rows, normally none.

        The host masks them: on CUDA, adding a bias to an empty tensor divides by zero.
        """
        new, config = self.new, self.config
        shape = [config.decoder_layers, config.heads]
        slots = new("Shape", self.given["source_visible"], start=1)
        names = buffer_names("source", config.decoder_layers)[::2]
        keys = [new("Gather", self.updated(name), self.given["observed_lanes"]) for name in names]
        key = new("Slice", self._widen(new("Concat", *keys, axis=1)), [0], slots, [2])
        size = [-1, shape[0] * shape[1], config.head_size, 1]
        logits = new("MatMul", key, new("Reshape", new("Concat", *self._queries, axis=1), size))
        logits = new("Reshape", logits, new("Concat", [-1, *shape], slots, axis=0))
        scaled = new("Mul", logits, np.float32(config.attention_scale))
        self.gives("attention", scaled, np.float32, "observed", *shape, "source_slots")
