"""The Transformer's operations over packed rows and a cache, as ONNX Runtime's own operators.

Attention is GroupQueryAttention, which reads each sentence's own length of a preallocated cache
and appends to it in place. In fp16, cross-attention is MultiHeadAttention, one kernel on CUDA.
"""

from collections.abc import Sequence

import numpy as np
import onnx_ir as ir

from wordferry.base.manifest import Precision
from wordferry.engine.graph import Array
from wordferry.engine.runners.cache import buffer_names
from wordferry_export.builder import Builder
from wordferry_export.models.definition import decode, encode, encode_for_alignment
from wordferry_export.models.network import Network
from wordferry_export.portable.arithmetic import ARITHMETIC, Float
from wordferry_export.portable.half import Bounded
from wordferry_export.portable.interface import SEARCH_INPUTS, Graph, Signature

_MOST_JOINED = 32  # with more inputs, CUDA's Concat copies their addresses from the host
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

    decode(step := _Step(model, precision, encoder.remembered))

    move = Graph(Float())  # copies vectors within one buffer; all are read before any is written
    move.takes({"buffer": buffer, "old": (np.int64, ("moved",)), "new": (np.int64, ("moved", 1))})
    move.writes("buffer", "new", move.new("Gather", move.given["buffer"], move.given["old"]))
    return {"encoder": encoder.finish(), "step": step.finish(), "move": move.finish()}


def embedding_graph(model: Network, precision: Precision) -> ir.Model:
    """Gives each token of an aligner's sentences its vector."""
    ops = _Ops(model, precision, _WHOLE | {"present": (np.bool_, ("sentences", "width"))})
    ops.bias, new = ops.mask("present"), ops.new
    states = new("Sum", *map(ops.weights.wide, encode_for_alignment(ops)))
    vectors = unit_vectors(new, states, model)
    ops.gives("vectors", vectors, np.float32, "rows", model.config.width)
    return ops.finish()


def unit_vectors(new: Builder, states: ir.Value, model: Network) -> ir.Value:
    centred = new("Sub", states, model.arrays["centre"])
    return new("Div", centred, new("Sqrt", new("ReduceSum", new("Mul", centred, centred), [1])))


class _Ops(Graph):
    """For an encoder. Only attention sees a grid of [sentence, query]."""

    bias: ir.Value  # of self-attention

    def __init__(self, model: Network, precision: Precision, inputs: Signature) -> None:
        super().__init__(Bounded(model.config) if precision == "fp16" else ARITHMETIC[precision]())
        self.takes(inputs)
        self.remembered: list[ir.Value] = []  # each decoder layer's keys and values
        self.model, self.config, self.dtype = model, model.config, self.weights.dtype
        self._hidden = np.finfo(self.dtype).min / 2  # finite, so that padding holds no NaN

    def embed(self, stack: str) -> ir.Value:
        model, given = self.model, self.given
        words = (model.embedding(stack), given["tokens"], self.config.embedding_scale)
        return self.weights.embed(*words, model.positions(stack), given["positions"])

    def norm(self, states: ir.Value, norm: str | None) -> ir.Value:
        return self.weights.norm(states, self.model.scaling(norm))

    def project(self, states: ir.Value, layer: str, norm: str | None) -> ir.Value:
        return self.weights.linear(states, self.model.affine(layer), self.model.scaling(norm))

    def add(self, states: ir.Value, mixed: ir.Value, block: str) -> ir.Value:
        return self.weights.add(states, mixed, self.model.affine(f"{block}.output"))

    def activate(self, projected: ir.Value) -> ir.Value:
        return self.weights.activate(projected, self.config.activation, self.config.gated)

    def attend_self(self, projected: ir.Value, layer: int) -> ir.Value:
        return self._rows(self._attend(projected, self.bias), projected)

    def remember(self, states: ir.Value, norm: str | None, layers: Sequence[Sequence[str]]) -> None:
        memory = self.norm(states, norm)
        projections = [name for pair in layers for name in pair]
        for name, projection in zip(buffer_names("source", len(layers)), projections, strict=True):
            self.remembered.append(rows := self.project(memory, projection, None))
            vectors = self.new("Reshape", self.weights.narrow(rows), [-1, self.config.head_size])
            self.writes(name, "vectors", vectors)

    def mask(self, visible: str) -> ir.Value:
        """[sentence, key] -> the bias [sentence, 1, query, key] that hides the other keys."""
        new = self.new
        bias = new("Where", self.given[visible], self.dtype(0), self.dtype(self._hidden))
        shape = new("Concat", [1, 1], new("Shape", self.given["layout"], start=1), [1], axis=0)
        return new("Expand", new("Unsqueeze", bias, [1, 2]), shape)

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
        inputs = [self._grid(rows), appended, appended, keys, values, given[f"{side}last"]]
        inputs += [given[f"{side}total"], None, None, None, bias]
        if cache:
            inputs += [None, None, None, None, None, given["widths"]]
        heads = {"num_heads": config.heads, "kv_num_heads": config.heads}
        how = {"scale": config.attention_scale, "causal": int(bool(cache)), **heads}
        mixed, *written = new.node("com.microsoft::GroupQueryAttention", 3, inputs, how)
        for name, value in zip(cache, written, strict=False):
            self.updates(name, value)
        return mixed

    def _grid(self, rows: ir.Value) -> ir.Value:
        return self.new("Gather", self.weights.narrow(rows), self.given["layout"])

    def _rows(self, grid: ir.Value, projected: ir.Value) -> ir.Value:
        """What attention has made of the values, which `projected` ends with."""
        width = self.config.attention_width
        rows = self.new("Gather", self.new("Reshape", grid, [-1, width]), self.given["places"])
        return self.weights.mix_of(rows, projected, slice(-width, None))


class _Step(_Ops):
    """Feeds one token to each row and scores the next."""

    def __init__(self, model: Network, precision: Precision, remembered: list[ir.Value]) -> None:
        super().__init__(model, precision, _STEP)
        self.remembered, self._for_cuda, new = remembered, precision == "fp16", self.new
        config, layers = model.config, model.config.decoder_layers
        for side in ("source",) if config.recurrent else ("source", "target"):
            shape = ("sentences", config.heads, f"{side}_capacity", config.head_size)
            self.takes(dict.fromkeys(buffer_names(side, layers), (self.dtype, shape)))
        if config.recurrent:
            cells = (np.float32, ("hypotheses", config.width))
            self.takes(_RECURRING | {f"cells.{layer}": cells for layer in range(layers)})
            if self._for_cuda:
                self._history = new.optional_input("history", np.int64, ("chained", "chain"))
            self._later = new(
                "Unsqueeze", new("Greater", self.given["positions"], np.int64(0)), [1]
            )
        else:
            self.takes(_ATTENDING)
            self.bias = self.by_distance("decoder", -np.arange(config.max_positions))
        self._slots = new("Shape", self.given["source_visible"], start=1)
        self._source_bias = self.mask("source_visible")
        before = new("Sub", self.given["source_last"], self.given["widths"])
        self._source_lengths = new("Add", before, np.int32(1))
        # GroupQueryAttention takes several queries per sentence only if it also appends as many
        # keys. Cross-attention appends zeros past the source's end, where the bias hides them.
        size = new("Concat", new("Shape", self.given["layout"]), [config.attention_width], axis=0)
        self._zeros = new("Expand", self.dtype(0), size)
        self._queries: list[ir.Value] = []

    def attend_self(self, projected: ir.Value, layer: int) -> ir.Value:
        cache = buffer_names("target", layer + 1)[-2:]
        return self._rows(self._attend(projected, self.bias, "target_", cache), projected)

    def recur(self, states: ir.Value, projected: ir.Value, layer: int) -> ir.Value:
        new, given, weights = self.new, self.given, self.weights
        fresh, gate = new.node("Split", 2, [weights.wide(projected)], {"axis": 1, "num_outputs": 2})
        stored = new("Gather", given[f"cells.{layer}"], given["parents"])
        change = new("Sub", new("Where", self._later, stored, np.float32(0)), fresh)
        cell = new("Add", fresh, new("Mul", kept := new("Sigmoid", gate), change))
        if self._for_cuda:
            cell = self._chained(cell, kept)
        self.writes(f"cells.{layer}", "children", cell)
        own = slice(self.config.width)
        return weights.plus(states, weights.mix_of(new("Relu", cell), projected, own, wide=True))

    def _chained(self, cells: ir.Value, kept: ir.Value) -> ir.Value:
        """Adds to each row of `history`, normally none, what it keeps of the rows before it."""
        new, history = self.new, self._history
        logarithms = new("Log", new("Clip", new("Gather", kept, history), np.float32(1e-30)))
        shares = new("Exp", new("CumSum", logarithms, np.int64(1), exclusive=1))
        present = new.cast(new("GreaterOrEqual", history, np.int64(0)), np.float32)
        terms = new("Mul", shares, new("Gather", cells, history))  # [row, earlier row, width]
        sums = new("Squeeze", new("MatMul", new("Unsqueeze", present, [1]), terms), [1])
        return new("ScatterND", cells, new("Slice", history, [0], [1], [1]), sums)

    def attend_source(self, projected: ir.Value, layer: int) -> ir.Value:
        new, config, cache = self.new, self.config, buffer_names("source", layer + 1)[-2:]
        queries = self.weights.narrow(projected)
        self._queries.append(new("Gather", queries, self.given["observed_rows"]))
        if self._for_cuda:
            inputs = [self._grid(projected), *map(self.latest, cache), None, self._source_lengths]
            how = {"num_heads": config.heads, "scale": config.attention_scale}
            mixed = new("com.microsoft::MultiHeadAttention", *inputs, **how)
        else:
            mixed = self._attend(projected, self._source_bias, "source_", cache, self._zeros)
        return self._rows(mixed, self.remembered[2 * layer + 1])

    def choose(self, states: ir.Value, norm: str | None, scale: float) -> None:
        model = self.model
        self.answer(
            *self.weights.output(states, model.scaling(norm), scale, model.affine("output"))
        )
        self._observe()

    def _observe(self) -> None:
        """Cross-attention logits [row, layer, head, slot] of the observed rows, normally none.

        The host masks them: on CUDA, adding a bias to an empty tensor divides by zero.
        """
        new, config, wide = self.new, self.config, self.weights.wide
        shape, each = [config.decoder_layers, config.heads], []
        for name, queries in zip(buffer_names("source", shape[0])[::2], self._queries, strict=True):
            keys = new("Gather", self.latest(name), self.given["observed_lanes"])
            query = new("Reshape", wide(queries), [-1, config.heads, config.head_size, 1])
            each.append(new("MatMul", wide(new("Slice", keys, [0], self._slots, [2])), query))
        size = new("Concat", [-1, *shape], self._slots, axis=0)
        while len(each) > 1:
            starts = range(0, len(each), _MOST_JOINED)
            each = [new("Concat", *each[start : start + _MOST_JOINED], axis=1) for start in starts]
        logits = new("Reshape", each[0], size)
        scaled = new("Mul", logits, np.float32(config.attention_scale))
        self.gives("attention", scaled, np.float32, "observed", *shape, "source_slots")
