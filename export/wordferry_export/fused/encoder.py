"""An aligner's encoder on our int8 operators."""

import numpy as np
import onnx_ir as ir

from wordferry.engine.kernels.layout import LANES, padded
from wordferry_export.fused.graphs import Ops
from wordferry_export.models.definition import encode_for_alignment
from wordferry_export.models.network import Network
from wordferry_export.portable.arithmetic import Int8
from wordferry_export.portable.transformer import unit_vectors


def fused_embedding_graph(model: Network) -> ir.Model:
    return _Encoder(model, {}, set(), ()).graph()


class _Encoder(Ops):
    def graph(self) -> ir.Model:
        states = self._new("Sum", *encode_for_alignment(self))
        states = self._new("Slice", states, [0], [self.config.width], [1])
        vectors = unit_vectors(self._new, states, self._model)
        vectors.dtype = ir.DataType.FLOAT
        return self._new.finish({"vectors": vectors})

    def embed(self, stack: str) -> ir.Value:
        """As the portable graph does, so that a bundle stores their large table once."""
        new, config = self._new, self.config
        tokens, positions = (new.input(n, np.int32, ["rows"]) for n in ("tokens", "positions"))
        self._bias = np.zeros((config.heads, 2 * config.max_positions + LANES), np.float32)
        states = Int8(new).look_up(self._model.embedding(stack), tokens)
        states = new("Add", states, new("Gather", self._model.positions(stack), positions))
        return new("Pad", states, [0, 0, 0, padded(config.width) - config.width])
