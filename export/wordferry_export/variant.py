"""Writes a model's graphs in one precision, with one file of weights that they share."""

import hashlib
from pathlib import Path
from typing import Literal

import onnx_ir as ir
import torch
from onnx_ir.passes import common as passes
from onnxscript import optimizer

from wordferry.engine.fused.api import suits
from wordferry.errors import CheckpointError
from wordferry.manifest import (
    GRAPH_INTERFACE,
    PORTABLE_INTERFACE,
    EncoderVariant,
    Origin,
    Precision,
    Variant,
)
from wordferry_export import tracing
from wordferry_export.fused.graphs import fused_graphs
from wordferry_export.half import to_fp16
from wordferry_export.models.encoder import TextEncoder
from wordferry_export.models.rnn import Rnn
from wordferry_export.models.transformer import Transformer, TransformerConfig
from wordferry_export.quantize import to_int8

_WEIGHTS = "weights.bin"
_INLINE_BYTES = 1024  # shape inference needs the small constants inside the graph
_ALIGNMENT = 4096  # lets the runtime map a tensor instead of copying it


def check_head_size(config: TransformerConfig, origin: Origin) -> None:
    if config.head_size % 8:
        raise CheckpointError(
            f"{origin.source} has attention heads of size {config.head_size}; ONNX Runtime's "
            "attention needs a multiple of 8."
        )


def write_variant(
    model: Transformer | Rnn, precision: Precision, bundle: Path, portable: bool
) -> Variant:
    if precision == "int8" and isinstance(model, Transformer) and not portable and suits():
        files = _save(fused_graphs(model), precision, bundle)
        return Variant("cpu", precision, GRAPH_INTERFACE, *files)
    dtype = _dtype(precision)
    if isinstance(model, Rnn):
        traced = {
            "encoder.onnx": tracing.trace_rnn_encoder(model),
            "step.onnx": tracing.trace_rnn_step(model),
        }
    else:
        traced = {
            "encoder.onnx": tracing.trace_encoder(model, dtype),
            "step.onnx": tracing.trace_step(model, dtype),
            "move.onnx": tracing.trace_move(model.config.head_size, dtype),
        }
    files = _write(traced, precision, bundle)
    return Variant(_device(precision), precision, PORTABLE_INTERFACE, *files)


def write_encoder_variant(model: TextEncoder, precision: Precision, bundle: Path) -> EncoderVariant:
    traced = {"encoder.onnx": tracing.trace_embedding(model, _dtype(precision))}
    files = _write(traced, precision, bundle)
    return EncoderVariant(_device(precision), precision, PORTABLE_INTERFACE, *files)


def _dtype(precision: Precision) -> torch.dtype:
    return torch.float16 if precision == "fp16" else torch.float32


def _device(precision: Precision) -> Literal["cpu", "cuda"]:
    return "cuda" if precision == "fp16" else "cpu"


def _write(traced: dict[str, ir.Model], precision: Precision, bundle: Path) -> list[str]:
    for graph in traced.values():
        optimizer.fold_constants(graph)
        if precision == "int8":
            to_int8(graph)
        elif precision == "fp16":
            to_fp16(graph)
        passes.RemoveUnusedNodesPass()(graph)
        passes.ClearMetadataAndDocStringPass()(graph)  # stack traces, with this machine's paths
    return _save(traced, precision, bundle)


def _save(models: dict[str, ir.Model], precision: Precision, bundle: Path) -> list[str]:
    (folder := bundle / precision).mkdir()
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
    return [f"{precision}/{name}" for name in models]
