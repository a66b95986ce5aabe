"""Reads a bundle's weights back out of its portable graphs, so that it can be fine-tuned.

That is for Marian's layout, which Firefox's models have. int8 weights stay rounded.
"""

import json
from collections.abc import Iterator, Sequence

import numpy as np
import onnx_ir as ir
from msgspec import convert

from wordferry.base.bundle import Bundle
from wordferry.base.manifest import PORTABLE_INTERFACE, Manifest, VocabularyFiles
from wordferry.engine.graph import Array
from wordferry.engine.shortlist import Shortlist
from wordferry_export.builder import input_of
from wordferry_export.checkpoint import Checkpoint, Vocabulary
from wordferry_export.models.definition import TransformerConfig, decode, encode
from wordferry_export.models.network import Network
from wordferry_export.verify import verify

_PRODUCTS = ("Gemm", "MatMulIntegerToFloat")


def recovered(bundle: Bundle[Manifest]) -> Checkpoint[Network] | None:
    """None for another layout, or if it has only fp16. It is verified against its graphs."""
    manifest, folder = bundle.manifest, bundle.folder
    portable = (each for each in manifest.variants if each.interface == PORTABLE_INTERFACE)
    usable = sorted((v for v in portable if v.precision != "fp16"), key=lambda v: v.precision)
    if not (usable and manifest.family == "transformer"):
        return None
    config = convert(manifest.config, TransformerConfig)
    if not (config.recurrent and config.tie_output) or config.pre_norm:
        return None
    arrays: dict[str, Array] = {}
    encode(_Reader(config, ir.load(folder / usable[0].encoder), arrays))
    decode(_Reader(config, ir.load(folder / usable[0].step), arrays))

    def vocabulary(files: VocabularyFiles) -> Vocabulary:
        pieces = json.loads((folder / files.pieces).read_bytes())
        model = (folder / files.sentencepiece).read_bytes()
        return Vocabulary(model, (*pieces,), files.unknown_token, files.tight_punctuation)

    checkpoint = Checkpoint(
        Network(config, arrays),
        vocabulary(manifest.source_vocabulary),
        vocabulary(manifest.target_vocabulary),
        manifest.languages,
        manifest.decoding,
        manifest.alignment_heads,
        Shortlist.load((folder / manifest.shortlist).read_bytes()) if manifest.shortlist else None,
    )
    verify(bundle, usable[0], checkpoint)
    return checkpoint


class _Reader:
    """Follows the definition, which names the weights in the order of the graph's nodes."""

    def __init__(
        self, config: TransformerConfig, graph: ir.Model, arrays: dict[str, Array]
    ) -> None:
        self.config, self._arrays, self._graph = config, arrays, graph.graph
        self._products, self._norms = self._nodes(*_PRODUCTS), self._nodes("LayerNormalization")

    def embed(self, stack: str) -> None:
        rows = (node for node in self._nodes("Gather") if input_of(node, 1).name == "tokens")
        table, *scales = (_constant(node, 0) for node in rows)
        self._arrays[f"{stack}.embedding.weight"] = table * scales[0] if scales else table

    def norm(self, states: None, norm: str) -> None:
        node = next(self._norms)
        self._arrays[f"{norm}.weight"] = _constant(node, 1)
        self._arrays[f"{norm}.bias"] = _constant(node, 2)

    def project(self, states: None, layer: str, norm: str | None) -> None:
        node = next(self._products)
        if node.op_type == "Gemm":
            weight, bias = _constant(node, 1), _constant(node, 2)
        else:  # its scales include the step of the rows, which depends on their zero point
            steps = 127 if _constant(node, 4) else 255
            weight = (_constant(node, 1) * (_constant(node, 3) * np.float32(steps))).T
            bias = _constant(node.successors()[0], 1)
        self._arrays[f"{layer}.weight"], self._arrays[f"{layer}.bias"] = weight, bias

    def add(self, states: None, mixed: None, block: str) -> None:
        self.project(states, f"{block}.output", None)

    def remember(self, states: None, norm: str | None, layers: Sequence[Sequence[str]]) -> None:
        for name in (name for pair in layers for name in pair):
            self.project(states, name, None)

    def choose(self, states: None, norm: str | None, scale: float) -> None:
        self.project(states, "output", None)
        self._arrays["output.weight"] = self._arrays["decoder.embedding.weight"]

    def _weightless(self, *_: object, **__: object) -> None:
        pass

    activate = attend_self = attend_source = recur = _weightless

    def _nodes(self, *kinds: str) -> Iterator[ir.Node]:
        return (node for node in self._graph if node.op_type in kinds)


def _constant(node: ir.Node, index: int) -> Array:
    tensor = input_of(node, index).const_value
    assert tensor is not None
    return np.array(tensor.numpy())
