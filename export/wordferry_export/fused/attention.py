"""Every head's attention for one sentence, from graphs that use our operators."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import onnx
import onnx_ir as ir

from wordferry.base.bundle import Bundle, GraphFile
from wordferry.base.manifest import Manifest, Variant
from wordferry.engine.graph import Array
from wordferry.engine.kernels.attention import SELF_ATTENTION
from wordferry.engine.kernels.layout import attention_width
from wordferry.engine.runners.fused.api import runtime
from wordferry.engine.runners.fused.session import Session
from wordferry_export.builder import input_of


def all_attention(
    bundle: Bundle[Manifest], variant: Variant, source: Sequence[int], fed: Sequence[int]
) -> tuple[Array, Array, Array]:
    """The encoder's, the decoder's and the cross-attention, each [layer, head, query, key]."""
    shape, size, rows = bundle.manifest.cache, len(source), len(fed)
    assert shape
    width, longest = (
        attention_width(shape.heads, shape.head_size),
        bundle.manifest.limits.source_tokens,
    )
    arrays: dict[str, Array] = {
        "paths": np.arange(2 * longest, dtype=np.int32).reshape(2, -1),
        "candidates": np.zeros(1, np.int32),
        "banned": np.zeros((0, 2), np.int32),
        "probes": np.zeros((0, 2), np.int32),
        "attention": np.zeros((rows, shape.layers, shape.heads, size), np.float32),
    }
    for layer in range(shape.layers):
        arrays[f"cache.{layer}"] = np.zeros((2 * longest, 2, width), np.float16)
    table = [(token, at, 0, size, 0, 0, -1, 0) for at, token in enumerate(source)]
    files = bundle.graphs(variant.encoder, variant.step)
    encoder = _run(files[0], arrays, table, width, causal=False)
    table = [(token, at, 1, at + 1, 0, size, at, 1) for at, token in enumerate(fed)]
    decoder = _run(files[1], arrays, table, width, causal=True)
    return encoder, decoder, arrays["attention"].transpose(1, 2, 0, 3)


def _run(
    graph: GraphFile,
    arrays: dict[str, Array],
    table: Sequence[Sequence[int]],
    width: int,
    causal: bool,
) -> Array:
    """Runs a copy that also returns what each self-attention is given, and weighs that here."""
    model, rows = ir.from_proto(onnx.load_from_string(graph.model)), len(table)
    nodes = [node for node in model.graph if node.op_type == SELF_ATTENTION.name]
    model.graph.outputs.extend(input_of(node) for node in nodes)
    inputs = [str(value.name) for value in model.graph.inputs]
    outputs = [str(input_of(node).name) for node in nodes]
    copy = replace(graph, model=ir.to_proto(model).SerializeToString())
    session = Session(runtime(), copy, 1, inputs, outputs)
    for name in inputs:
        session.bind(name, np.array(table, np.int32) if name == "table" else arrays[name])
    projected = [np.zeros((rows, 3 * width), np.float32) for _ in outputs]
    for name, array in zip(outputs, projected, strict=True):
        session.bind(name, array)
    session.run()
    distances = np.arange(rows) - np.arange(rows)[:, None]
    longest, maps = arrays["paths"].shape[1], []
    for node, parts in zip(nodes, projected, strict=True):
        stored = input_of(node, list(SELF_ATTENTION.inputs).index("bias")).const_value
        assert stored is not None
        bias, size = _array(stored, graph), node.attributes["head_size"].as_int()
        heads = parts.reshape(rows, 3, width)[:, :, : len(bias) * size]
        queries, keys, _ = heads.reshape(rows, 3, -1, size).swapaxes(0, 1)
        scores = np.einsum("qhs,khs->hqk", queries, keys.astype(np.float16))
        scores = np.where(causal & (distances > 0), -np.inf, scores + bias[:, longest + distances])
        weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
        maps.append(weights / weights.sum(axis=-1, keepdims=True))
    return np.array(maps)


def _array(tensor: ir.TensorProtocol, graph: GraphFile) -> Array:
    if not isinstance(tensor, ir.ExternalTensor):
        return tensor.numpy()
    weights = graph.weights[str(tensor.location)]
    flat = np.frombuffer(weights, tensor.dtype.numpy(), tensor.size, tensor.offset or 0)
    return flat.reshape(tensor.shape.numpy())
