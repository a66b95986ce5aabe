"""What every portable graph shares: named inputs, buffers, and the answers to the search."""

from typing import Any

import numpy as np
import onnx_ir as ir

from wordferry.engine.backend import MAX_BEAM_SIZE
from wordferry.engine.graph import RECORDABLE, updated
from wordferry_export.builder import data_type
from wordferry_export.portable.arithmetic import BLOCK, Float

# Each input's type, and its dimensions: a number if fixed, a name if free.
Signature = dict[str, tuple[Any, tuple[int | str, ...]]]
SEARCH_INPUTS: Signature = {
    "candidates": (np.int64, ("best",)),
    "penalized": (np.int64, ("rows", "penalties")),
    "penalties": (np.float32, ("rows", "penalties")),
    "probes": (np.int64, ("probed", 2)),
    "observed_rows": (np.int64, ("observed",)),
}


class Graph:
    """docs/bundle-format.md describes the inputs and outputs."""

    def __init__(self, weights: Float) -> None:
        self.weights, self.new = weights, weights.new
        self.given: dict[str, ir.Value] = {}
        self._outputs: dict[str, ir.Value] = {}

    def takes(self, signature: Signature) -> None:
        self.given |= {name: self.new.input(name, *kind) for name, kind in signature.items()}

    def gives(self, name: str, value: ir.Value, dtype: Any, *shape: int | str) -> None:
        value.dtype, value.shape = data_type(dtype), ir.Shape(shape)
        self._outputs[name] = value

    def updates(self, buffer: str, value: ir.Value) -> None:
        value.type, value.shape = self.given[buffer].type, self.given[buffer].shape
        self._outputs[updated(buffer)] = value

    def latest(self, buffer: str) -> ir.Value:
        return self._outputs.get(updated(buffer), self.given[buffer])

    def writes(self, buffer: str, indices: str, rows: ir.Value) -> None:
        self.updates(buffer, self.new("ScatterND", self.given[buffer], self.given[indices], rows))

    def finish(self) -> ir.Model:
        model = self.new.finish(self._outputs)
        model.metadata_props[RECORDABLE] = "yes"
        return model

    def answer(self, logits: ir.Value, vocabulary: int) -> None:
        """Applies the penalties, and gives the best tokens, their scores and the probed scores."""
        new, given = self.new, self.given
        # Nothing else reads the softmax, which lets the runtime change it in place.
        penalties = (new("LogSoftmax", logits), given["penalized"], given["penalties"])
        scores = new("ScatterElements", *penalties, axis=1, reduction="add")
        probed, count = new("GatherND", scores, given["probes"]), new("Shape", given["candidates"])
        if vocabulary < BLOCK * 2 * MAX_BEAM_SIZE:  # fewer blocks than a beam may ask for
            best, tokens = new.node("TopK", 2, (scores, count), {})
        else:
            # TopK is far slower than ReduceMax, and the best k tokens lie in the k blocks with
            # the highest maxima.
            if padding := -vocabulary % BLOCK:
                scores = new("Pad", scores, [0, 0, 0, padding], np.float32(-np.inf))
            blocks = new("Reshape", scores, [0, -1, BLOCK])
            _, chosen = new.node("TopK", 2, (new("ReduceMax", blocks, [2], keepdims=0), count), {})
            listed = new("Gather", np.arange(vocabulary + padding).reshape(-1, BLOCK), chosen)
            listed = new("Reshape", listed, [0, -1])
            shortlist = new("GatherElements", scores, listed, axis=1)
            best, places = new.node("TopK", 2, (shortlist, count), {})
            tokens = new("GatherElements", listed, places, axis=1)
        self.gives("best_tokens", tokens, np.int64, "rows", "best")
        self.gives("best_scores", best, np.float32, "rows", "best")
        self.gives("probe_scores", probed, np.float32, "probed")
