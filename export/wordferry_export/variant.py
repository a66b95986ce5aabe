"""Writes a model's graphs in one precision, with one file of weights that they share."""

import hashlib
from pathlib import Path

import onnx_ir as ir
import torch
from onnx_ir.passes import common as passes
from onnxscript import optimizer

from wordferry.manifest import GRAPH_INTERFACE, Precision, Variant
from wordferry_export import tracing
from wordferry_export.half import to_fp16
from wordferry_export.models.transformer import Transformer
from wordferry_export.quantize import to_int8

_WEIGHTS = "weights.bin"
_INLINE_BYTES = 1024  # shape inference needs the small constants inside the graph
_ALIGNMENT = 4096  # lets the runtime map a tensor instead of copying it


def write_variant(model: Transformer, precision: Precision, bundle: Path) -> Variant:
    dtype = torch.float16 if precision == "fp16" else torch.float32
    traced = {
        "encoder.onnx": tracing.trace_encoder(model, dtype),
        "step.onnx": tracing.trace_step(model, dtype),
        "move.onnx": tracing.trace_move(model.config.head_size, dtype),
    }
    for graph in traced.values():
        optimizer.fold_constants(graph)
        if precision == "int8":
            to_int8(graph)
        elif precision == "fp16":
            to_fp16(graph)
        passes.RemoveUnusedNodesPass()(graph)
        passes.ClearMetadataAndDocStringPass()(graph)  # stack traces, with this machine's paths
    _save(traced, bundle / precision)
    encoder, step, move = (f"{precision}/{name}" for name in traced)
    return Variant(
        "cuda" if precision == "fp16" else "cpu", precision, GRAPH_INTERFACE, encoder, step, move
    )


def _save(models: dict[str, ir.Model], folder: Path) -> None:
    folder.mkdir()
    offsets: dict[bytes, int] = {}  # by content, so that equal tensors are stored once
    with (folder / _WEIGHTS).open("wb") as weights:
        for model in models.values():
            for name, value in model.graph.initializers.items():
                tensor = value.const_value
                if tensor is None or tensor.nbytes <= _INLINE_BYTES:
                    continue
                data = tensor.tobytes()
                key = hashlib.sha256(data).digest()
                if key not in offsets:
                    weights.write(bytes(-weights.tell() % _ALIGNMENT))
                    offsets[key] = weights.tell()
                    weights.write(data)
                shape = ir.Shape(tensor.shape.numpy())
                value.const_value = ir.ExternalTensor(
                    _WEIGHTS, offsets[key], len(data), tensor.dtype, shape=shape, name=name
                )
    for file_name, model in models.items():
        ir.save(model, folder / file_name)
