"""Writes a model's graphs in one precision, with one file of weights that they share."""

import hashlib
from pathlib import Path
from typing import Literal, cast

import onnx_ir as ir

from wordferry.base.errors import CheckpointError
from wordferry.base.manifest import (
    GRAPH_INTERFACE,
    PORTABLE_INTERFACE,
    EncoderVariant,
    Origin,
    Precision,
    Variant,
)
from wordferry_export.checkpoint import AnyCheckpoint
from wordferry_export.fused.encoder import fused_embedding_graph
from wordferry_export.fused.graphs import fused_graphs
from wordferry_export.models.definition import TransformerConfig
from wordferry_export.models.network import Network
from wordferry_export.portable.transformer import embedding_graph, transformer_graphs

_WEIGHTS = "weights.bin"
_INLINE_BYTES = 1024  # shape inference needs the small constants inside the graph
_ALIGNMENT = 4096  # lets the runtime map a tensor instead of copying it


def check_head_size(config: TransformerConfig, origin: Origin) -> None:
    if config.head_size % 8:
        raise CheckpointError(
            f"{origin.source} has attention heads of size {config.head_size}; ONNX Runtime's "
            "attention needs a multiple of 8."
        )


def write_variants(
    checkpoint: AnyCheckpoint, precision: Precision, bundle: Path, portable_only: bool
) -> list[Variant]:
    """Both kinds of graph where there are two, so that the serving machine can choose."""
    variants, name, model = [], str(precision), checkpoint.model
    if isinstance(model.config, TransformerConfig):
        network = cast(Network, model).network()
        if precision == "int8" and not portable_only:
            files = _save(fused_graphs(network, bool(checkpoint.shortlist)), bundle / name)
            variants, name = (
                [Variant("cpu", precision, GRAPH_INTERFACE, *files)],
                f"{name}-portable",
            )
        files = _save(transformer_graphs(network, precision), bundle / name)
    else:
        from wordferry_export.portable.rnn import rnn_graphs  # which needs PyTorch

        files = _save(rnn_graphs(model, precision), bundle / name)
    return [Variant(_device(precision), precision, PORTABLE_INTERFACE, *files), *variants]


def write_encoder_variants(
    model: Network, precision: Precision, bundle: Path, portable_only: bool
) -> list[EncoderVariant]:
    graphs = {"encoder": embedding_graph(model, precision)}
    if precision == "int8" and not portable_only:
        graphs["encoder-fused"] = fused_embedding_graph(model)
    files = zip(
        (PORTABLE_INTERFACE, GRAPH_INTERFACE), _save(graphs, bundle / precision), strict=False
    )
    return [EncoderVariant(_device(precision), precision, *each) for each in files]


def _device(precision: Precision) -> Literal["cpu", "cuda"]:
    return "cuda" if precision == "fp16" else "cpu"


def _save(models: dict[str, ir.Model], folder: Path) -> list[str]:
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
    for name, model in models.items():
        ir.save(model, folder / f"{name}.onnx")
    return [f"{folder.name}/{name}.onnx" for name in models]
