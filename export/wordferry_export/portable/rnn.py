"""An RNN's encoder and decoding step as ONNX graphs."""

import numpy as np
import onnx_ir as ir
from torch import nn

from wordferry.base.manifest import Precision, StateShape
from wordferry.engine.graph import Array
from wordferry.engine.runners.rnn import buffer_widths
from wordferry_export.models.layers import affine, array, scaling
from wordferry_export.models.rnn import Rnn
from wordferry_export.portable.arithmetic import ARITHMETIC
from wordferry_export.portable.interface import SEARCH_INPUTS, Graph, Signature


def state_shape(model: Rnn) -> StateShape:
    return StateShape(model.config.hidden, model.config.context, model.config.attention)


def rnn_graphs(model: Rnn, precision: Precision) -> dict[str, ir.Model]:
    return {"encoder": _encoder(model, precision), "step": _step(model, precision)}


def _encoder(model: Rnn, precision: Precision) -> ir.Model:
    """Reads one sentence, and writes the decoder's first state and what it may look at."""
    slots = (np.int64, ("rows" if model.attention else 1, 1))
    ops = _Ops(model, precision, {"slots": slots, "children": (np.int64, (1, 1))})
    new, gru = ops.new, model.encoder

    def stacked(name: str) -> Array:
        """[direction, gates, ...], with the first two gates in ONNX's order."""
        suffixes = ["_l0", "_l0_reverse"][: 1 + gru.bidirectional]
        weights = np.stack([array(getattr(gru, name + suffix)) for suffix in suffixes])
        reset, keep, fresh = np.split(weights, 3, axis=1)
        return np.hstack([keep, reset, fresh])

    embedded = new("Unsqueeze", ops.embed(), [1])  # [position, sentence, width]
    biases = np.hstack([stacked("bias_ih"), stacked("bias_hh")])
    direction = "bidirectional" if model.attention else "reverse"
    how = {"direction": direction, "hidden_size": gru.hidden_size, "linear_before_reset": 1}
    inputs = (embedded, stacked("weight_ih"), stacked("weight_hh"), biases)
    states, last = new.node("GRU", 2, inputs, how)
    summary = new("Reshape", last, [1, -1])
    annotations = new("Reshape", states, [-1, model.config.context]) if model.attention else summary
    ops.writes("states", "children", model.begin(ops, summary))
    ops.writes("annotations", "slots", annotations)
    if model.attention:
        ops.writes("keys", "slots", ops.linear(annotations, model.attention.keys))
    return ops.finish()


def _step(model: Rnn, precision: Precision) -> ir.Model:
    """Feeds one token to each row and scores the next."""
    width = "width" if model.attention else 1
    inputs: Signature = {
        "parents": (np.int64, ("rows",)),
        "children": (np.int64, ("rows", 1)),
        "slots": (np.int64, ("rows", width)),  # -1 past the source's end
    }
    ops = _Ops(model, precision, inputs | SEARCH_INPUTS)
    embedded, parents = ops.embed(), ops.new("Gather", ops.given["states"], ops.given["parents"])
    state, context = model.advance(ops, ops.linear(embedded, model.token_cell.input), parents)
    features = model.read_out(ops, embedded, state, context)
    ops.answer(ops.weights.logits(features, affine(model.output)), model.config.vocabulary)
    ops.writes("states", "children", state)
    return ops.finish()


class _Ops(Graph):
    def __init__(self, model: Rnn, precision: Precision, inputs: Signature) -> None:
        super().__init__(ARITHMETIC[precision]())
        self._model = model
        self.takes({"tokens": (np.int64, ("rows",)), **inputs})
        for name, width in buffer_widths(state_shape(model)).items():
            self.takes({name: (np.float32, (f"stored_{name}", width))})

    def embed(self) -> ir.Value:
        rows = self.weights.look_up(array(self._model.embedding.weight), self.given["tokens"])
        return self.new("Mul", rows, np.float32(self._model.scale))

    def linear(self, rows: ir.Value, layer: nn.Linear) -> ir.Value:
        return self.weights.linear(rows, affine(layer))

    def norm(self, rows: ir.Value, norm: nn.Module) -> ir.Value:
        assert isinstance(norm, nn.LayerNorm)
        return self.weights.norm(rows, scaling(norm))

    def tanh(self, rows: ir.Value) -> ir.Value:
        return self.new("Tanh", rows)

    def join(self, *parts: ir.Value) -> ir.Value:
        return self.new("Concat", *parts, axis=1)

    def drop(self, rows: ir.Value) -> ir.Value:
        return rows

    def recur(self, projected: ir.Value, remembered: ir.Value, state: ir.Value) -> ir.Value:
        new, size = self.new, self._model.config.hidden
        gates, fresh = new.node("Split", 2, (projected, [2 * size, size]), {"axis": 1})
        state_gates, old = new.node("Split", 2, (remembered, [2 * size, size]), {"axis": 1})
        both = new("Sigmoid", new("Add", gates, state_gates))
        reset, keep = new.node("Split", 2, (both, [size, size]), {"axis": 1})
        candidate = self.tanh(new("Add", fresh, new("Mul", reset, old)))
        return new("Add", candidate, new("Mul", keep, new("Sub", state, candidate)))

    def look(self, state: ir.Value) -> ir.Value:
        new, given, attention = self.new, self.given, self._model.attention
        context = new("Gather", given["annotations"], given["slots"])  # [row, source token, width]
        present = new("GreaterOrEqual", given["slots"], np.int64(0))
        weights = new.cast(present, np.float32)
        if attention:
            query = new("Unsqueeze", self.linear(state, attention.query), [1])
            hidden = self.tanh(new("Add", new("Gather", given["keys"], given["slots"]), query))
            # With a vector in place of this column, CUDA would copy addresses from the host.
            energies = new("Squeeze", new("MatMul", hidden, array(attention.score)[:, None]), [2])
            weights = new("Softmax", new("Where", present, energies, np.float32(-np.inf)))
            context = new("MatMul", new("Unsqueeze", weights, [1]), context)
        observed = new("Gather", weights, given["observed_rows"])
        self.gives("attention", observed, np.float32, "observed", "width" if attention else 1)
        return new("Reshape", context, [0, -1])
