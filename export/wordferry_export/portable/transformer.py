"""The Transformer's operations over packed rows and a cache, as ONNX Runtime's own operators.

Attention is GroupQueryAttention, which reads each sentence's own length of a preallocated cache
and appends to it in place.
"""

from collections.abc import Sequence

import numpy as np
import onnx_ir as ir
import torch
from torch import nn

from wordferry.base.manifest import Precision
from wordferry.engine.runners.cache import buffer_names
from wordferry_export.builder import Builder, array
from wordferry_export.models.encoder import TextEncoder
from wordferry_export.models.layers import Activation, Block, DecoderLayer, Stack, TransformerConfig
from wordferry_export.models.transformer import Transformer
from wordferry_export.portable.interface import QUESTIONS, Graph, Signature

_PACKED: Signature = {
    "tokens": (np.int64, ("rows",)),
    "positions": (np.int64, ("rows",)),
    "layout": (np.int64, ("sentences", "width")),
    "places": (np.int64, ("rows",)),
}
_WHOLE: Signature = _PACKED | {"last": (np.int32, ("sentences",)), "total": (np.int32, ())}
_STEP: Signature = _PACKED | {
    "widths": (np.int32, ("sentences",)),
    "distances": (np.int32, ("sentences", "width", "target_slots")),
    "target_last": (np.int32, ("sentences",)),
    "target_total": (np.int32, ()),
    "source_visible": (np.bool_, ("sentences", "source_slots")),
    "source_last": (np.int32, ("sentences",)),
    "source_total": (np.int32, ()),
    **QUESTIONS,
    "observed_lanes": (np.int64, ("observed",)),
}


def transformer_graphs(model: Transformer, precision: Precision) -> dict[str, ir.Model]:
    config, longest = model.config, model.config.max_positions
    encoder = _Ops(config, precision, _WHOLE)
    buffer = (encoder.dtype, ("stored", config.head_size))
    encoder.takes({"distances": (np.int32, ("sentences", "width", "width"))})
    encoder.takes({"vectors": (np.int64, ("written", 1))})
    encoder.takes(dict.fromkeys(buffer_names("source", config.decoder_layers), buffer))
    encoder.bias = encoder.by_distance(model.encoder, torch.arange(1 - longest, longest))
    model.encode(encoder)

    step = _Step(model, precision)
    model.decode(step)

    move = Graph(precision)  # copies vectors within one buffer; all are read before any is written
    move.takes({"buffer": buffer, "old": (np.int64, ("moved",)), "new": (np.int64, ("moved", 1))})
    move.writes("buffer", "new", move.new("Gather", move.given["buffer"], move.given["old"]))
    return {"encoder": encoder.finish(), "step": step.finish(), "move": move.finish()}


def embedding_graph(model: TextEncoder, precision: Precision) -> ir.Model:
    """Gives each token of an aligner's sentences its vector."""
    ops = _Ops(model.config, precision, _WHOLE | {"present": (np.bool_, ("sentences", "width"))})
    ops.bias, new = ops.mask("present"), ops.new
    centred = new("Sub", new("Sum", *model.encode(ops)), array(model.centre))
    lengths = new("Sqrt", new("ReduceSum", new("Mul", centred, centred), [1]))
    ops.gives("vectors", new("Div", centred, lengths), np.float32, "rows", model.config.width)
    return ops.finish()


def activation(new: Builder, name: Activation, rows: ir.Value) -> ir.Value:
    if name == "silu":
        return new("Mul", rows, new("Sigmoid", rows))
    if name == "relu":
        return new("Relu", rows)
    return new("Gelu", rows, approximate="none" if name == "gelu" else "tanh")


class _Ops(Graph):
    """For an encoder. Only attention sees a grid of [sentence, query]."""

    bias: ir.Value  # of self-attention

    def __init__(self, config: TransformerConfig, precision: Precision, inputs: Signature) -> None:
        super().__init__(precision)
        self.takes(inputs)
        self.config, self.dtype = config, self.weights.dtype
        self._hidden = np.finfo(self.dtype).min / 2  # finite, so that padding holds no NaN

    def embed(self, stack: Stack) -> ir.Value:
        states = self.weights.look_up(array(stack.embedding.weight), self.given["tokens"])
        if stack.scale:
            states = self.new("Mul", states, np.float32(stack.scale))
        if stack.relative is None:
            places = self.new("Gather", array(stack.positions), self.given["positions"])
            states = self.new("Add", states, places)
        return states

    def norm(self, states: ir.Value, norm: nn.Module) -> ir.Value:
        return self.weights.norm(states, norm)

    def project(self, states: ir.Value, layer: nn.Linear, norm: nn.Module | None) -> ir.Value:
        return self.weights.linear(states, layer, norm)

    def add(self, states: ir.Value, mixed: ir.Value, block: Block) -> ir.Value:
        return self.new("Add", states, self.weights.linear(mixed, block.output))

    def activate(self, projected: ir.Value) -> ir.Value:
        if not self.config.gated:
            return activation(self.new, self.config.activation, projected)
        gate, value = self.new.node("Split", 2, [projected], {"axis": 1, "num_outputs": 2})
        return self.new("Mul", activation(self.new, self.config.activation, gate), value)

    def attend_self(self, projected: ir.Value, layer: int) -> ir.Value:
        return self._attend(projected, self.bias)

    def remember(self, states: ir.Value, norm: nn.Module, layers: Sequence[DecoderLayer]) -> None:
        memory = self.norm(states, norm)
        projections = [p for layer in layers for p in (layer.memory_keys, layer.memory_values)]
        for name, projection in zip(buffer_names("source", len(layers)), projections, strict=True):
            rows = self.weights.linear(memory, projection)
            vectors = self.new("Reshape", rows, [-1, self.config.head_size])
            self.writes(name, "vectors", self._narrow(vectors))

    def mask(self, visible: str) -> ir.Value:
        """[sentence, key] -> the bias [sentence, 1, query, key] that hides the other keys."""
        new = self.new
        bias = new("Where", self.given[visible], np.float32(0), np.float32(self._hidden))
        shape = new("Concat", [1, 1], new("Shape", self.given["layout"], start=1), [1], axis=0)
        return new("Expand", new("Unsqueeze", self._narrow(bias), [1, 2]), shape)

    def by_distance(self, stack: Stack, offsets: torch.Tensor) -> ir.Value:
        """The bias [sentence, head, query, key]. Distance 0 hides a key."""
        biases = array(stack.position_bias(offsets))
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

    def __init__(self, model: Transformer, precision: Precision) -> None:
        super().__init__(config := model.config, precision, _STEP)
        for side in ("source", "target"):
            shape = ("sentences", config.heads, f"{side}_capacity", config.head_size)
            self.takes(
                dict.fromkeys(buffer_names(side, config.decoder_layers), (self.dtype, shape))
            )
        self.bias = self.by_distance(model.decoder, -torch.arange(config.max_positions))
        self._source_bias = self.mask("source_visible")
        # The operator takes several queries per sentence only if it also appends as many keys.
        # Cross-attention appends zeros past the source's end, where the bias hides them.
        grid = self.new("Shape", self.given["layout"])
        size = self.new("Concat", grid, [config.attention_width], axis=0)
        self._zeros = self.new("Expand", self.dtype(0), size)
        self._queries: list[ir.Value] = []

    def attend_self(self, projected: ir.Value, layer: int) -> ir.Value:
        return self._attend(projected, self.bias, "target_", buffer_names("target", layer + 1)[-2:])

    def attend_source(self, projected: ir.Value, layer: int) -> ir.Value:
        self._queries.append(self.new("Gather", projected, self.given["observed_rows"]))
        cache = buffer_names("source", layer + 1)[-2:]
        return self._attend(projected, self._source_bias, "source_", cache, self._zeros)

    def choose(self, states: ir.Value, norm: nn.Module, scale: float, output: nn.Linear) -> None:
        states = self.norm(states, norm)
        if scale != 1:
            states = self.new("Mul", states, np.float32(scale))
        self.answer(self.weights.logits(states, output), output.out_features)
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
