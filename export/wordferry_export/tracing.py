"""Names the inputs and outputs of each graph, and exports it with `torch.onnx.export`."""

import logging
import warnings
from typing import Any

import onnx_ir as ir
import torch
from torch import nn
from torch.export import Dim

from wordferry.engine.cache import buffer_names
from wordferry.engine.graph import updated
from wordferry.engine.rnn import buffer_widths
from wordferry.manifest import StateShape
from wordferry_export.graphs import EmbeddingGraph, EncoderGraph, MoveGraph, StepGraph
from wordferry_export.models.encoder import TextEncoder
from wordferry_export.models.rnn import Rnn
from wordferry_export.models.transformer import Transformer
from wordferry_export.rnn_graphs import RnnEncoderGraph, RnnStepGraph

_OPSET = 23
# An input's type, and its dimensions: a number if fixed, a name if free.
_Signature = dict[str, tuple[torch.dtype, tuple[int | str, ...]]]
_PACKED: _Signature = {
    "tokens": (torch.int64, ("rows",)),
    "positions": (torch.int64, ("rows",)),
    "layout": (torch.int64, ("sentences", "width")),
    "places": (torch.int64, ("rows",)),
    "last": (torch.int32, ("sentences",)),
    "total": (torch.int32, ()),
}
_QUESTIONS: _Signature = {
    "candidates": (torch.int64, ("best",)),
    "penalized": (torch.int64, ("rows", "penalties")),
    "penalties": (torch.float32, ("rows", "penalties")),
    "probes": (torch.int64, ("probed", 2)),
    "observed_rows": (torch.int64, ("observed",)),
}
_ANSWERS = ("best_tokens", "best_scores", "probe_scores", "attention")


def trace_embedding(model: TextEncoder, dtype: torch.dtype) -> ir.Model:
    signature = _PACKED | {"present": (torch.bool, ("sentences", "width"))}
    return _trace(EmbeddingGraph(model, dtype), signature, ["vectors"])


def trace_encoder(model: Transformer, dtype: torch.dtype) -> ir.Model:
    buffers = buffer_names("source", model.config.decoder_layers)
    signature = _PACKED | {
        "distances": (torch.int32, ("sentences", "width", "width")),
        "vectors": (torch.int64, ("written", 1)),
    }
    signature |= dict.fromkeys(buffers, (dtype, ("stored", model.config.head_size)))
    return _trace(EncoderGraph(model, dtype), signature, [updated(name) for name in buffers])


def trace_step(model: Transformer, dtype: torch.dtype) -> ir.Model:
    config = model.config
    signature: _Signature = {
        "tokens": (torch.int64, ("rows",)),
        "positions": (torch.int64, ("rows",)),
        "layout": (torch.int64, ("lanes", "width")),
        "places": (torch.int64, ("rows",)),
        "widths": (torch.int32, ("lanes",)),
        "distances": (torch.int32, ("lanes", "width", "target_slots")),
        "target_last": (torch.int32, ("lanes",)),
        "target_total": (torch.int32, ()),
        "source_visible": (torch.bool, ("lanes", "source_slots")),
        "source_last": (torch.int32, ("lanes",)),
        "source_total": (torch.int32, ()),
        **_QUESTIONS,
        "observed_lanes": (torch.int64, ("observed",)),
    }
    outputs = [*_ANSWERS]
    for side in ("source", "target"):
        shape = ("lanes", config.heads, f"{side}_capacity", config.head_size)
        for name in buffer_names(side, config.decoder_layers):
            signature[name] = (dtype, shape)
            outputs.append(updated(name))
    return _trace(StepGraph(model, dtype), signature, outputs)


def trace_move(head_size: int, dtype: torch.dtype) -> ir.Model:
    signature: _Signature = {
        "buffer": (dtype, ("stored", head_size)),
        "old": (torch.int64, ("moved",)),
        "new": (torch.int64, ("moved", 1)),
    }
    return _trace(MoveGraph(), signature, [updated("buffer")])


def trace_rnn_encoder(model: Rnn) -> ir.Model:
    buffers = _rnn_buffers(model)
    signature: _Signature = {
        "tokens": (torch.int64, ("rows",)),
        "slots": (torch.int64, ("rows" if model.attention else 1, 1)),
        "children": (torch.int64, (1, 1)),
    }
    return _trace(RnnEncoderGraph(model), signature | buffers, [updated(name) for name in buffers])


def trace_rnn_step(model: Rnn) -> ir.Model:
    signature: _Signature = {
        "tokens": (torch.int64, ("rows",)),
        "parents": (torch.int64, ("rows",)),
        "children": (torch.int64, ("rows", 1)),
        "slots": (torch.int64, ("rows", "width" if model.attention else 1)),
        **_QUESTIONS,
        **_rnn_buffers(model),
    }
    return _trace(RnnStepGraph(model), signature, [*_ANSWERS, updated("states")])


def state_shape(model: Rnn) -> StateShape:
    return StateShape(model.config.hidden, model.config.context, model.config.attention)


def _rnn_buffers(model: Rnn) -> _Signature:
    widths = buffer_widths(state_shape(model))
    return {name: (torch.float32, (f"stored_{name}", width)) for name, width in widths.items()}


def _trace(module: nn.Module, signature: _Signature, outputs: list[str]) -> ir.Model:
    sizes: dict[int | str, int] = {}  # all different, and larger for the later names
    example, free = {}, {}
    for name, (dtype, dimensions) in signature.items():
        shape = [
            d if isinstance(d, int) else sizes.setdefault(d, 3 + len(sizes)) for d in dimensions
        ]
        example[name] = torch.zeros(shape, dtype=dtype)
        axes: dict[int, Any] = {i: Dim.DYNAMIC for i, d in enumerate(dimensions) if d in sizes}
        free[name] = axes or None
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it lists optional packages
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            module.eval(),
            (example, {}),
            input_names=list(signature),
            output_names=outputs,
            dynamic_shapes=(free,),
            opset_version=_OPSET,
            optimize=False,
            verbose=False,
        )
    assert program is not None
    for value in program.model.graph.inputs:
        value.shape = ir.Shape(signature[value.name or ""][1])
    return program.model
