"""Runs an aligner's encoder, which gives each token of each window a vector of length 1."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING

import numpy as np

from wordferry.base.bundle import Bundle
from wordferry.base.manifest import PORTABLE_INTERFACE, EmbeddingManifest, EncoderVariant
from wordferry.engine.device import Device
from wordferry.engine.graph import Array, Binding, Graph
from wordferry.engine.kernels.layout import Field, attention_width
from wordferry.engine.runners.grid import pack

if TYPE_CHECKING:
    from wordferry.engine.runners.fused.session import Session

Windows = Sequence[Sequence[int]]

_LOOKED_UP = ("tokens", "positions")
_FUSED_INPUTS = ("table", "paths", "cache.0", *_LOOKED_UP)


class Encoder:
    def __init__(self, run: Callable[[Windows], Array], manifest: EmbeddingManifest) -> None:
        self._run, self._frame = run, manifest.frame

    def encode(self, windows: Windows) -> list[Array]:
        before, after = self._frame.before, self._frame.after
        vectors = self._run(framed := [(*before, *window, *after) for window in windows])
        bounds = pairwise(accumulate(map(len, framed), initial=0))
        return [vectors[start + len(before) : end - len(after)] for start, end in bounds]

    def __call__(self, parts: Sequence[Windows]) -> list[list[Array]]:
        vectors = iter(self.encode([window for part in parts for window in part]))
        return [[next(vectors) for _ in part] for part in parts]


def encoders(
    bundle: Bundle[EmbeddingManifest], variant: EncoderVariant, device: Device
) -> list[Encoder]:
    """One for each thread, as a batch for each core scales better than one shared between them."""
    manifest, [file] = bundle.manifest, bundle.graphs(variant.encoder)
    if variant.interface == PORTABLE_INTERFACE:
        graph = Graph(device.with_threads(1), file)
        runs = [partial(portable_vectors, Binding(graph)) for _ in range(device.threads)]
    else:
        from wordferry.engine.runners.fused import api, session

        opened = partial(session.Session, api.runtime(), file, 1, _FUSED_INPUTS, ["vectors"])
        runs = [partial(_fused, opened(), manifest) for _ in range(device.threads)]
    return [Encoder(run, manifest) for run in runs]


def portable_vectors(graph: Binding, sentences: Windows) -> Array:
    inputs, present = pack(sentences)
    return graph.run(inputs | {"present": present}, total=present.shape[1])["vectors"].copy()


def _fused(graph: "Session", manifest: EmbeddingManifest, sentences: Windows) -> Array:
    """Each token keeps its keys and values in the slot of its own row."""
    inputs, present = pack(sentences)
    rows, config = len(inputs["tokens"]), manifest.config
    table = np.zeros((rows, len(Field)), np.int32)
    table[:, Field.POSITION], table[:, Field.PATH] = inputs["positions"], present.nonzero()[0]
    table[:, Field.LENGTH] = present.sum(axis=1)[table[:, Field.PATH]]
    width = attention_width(config["heads"], config["head_size"])
    numbers = {"table": table, "paths": inputs["layout"]} | {n: inputs[n] for n in _LOOKED_UP}
    arrays: dict[str, Array] = {name: each.astype(np.int32) for name, each in numbers.items()}
    arrays["cache.0"] = np.zeros((rows, 2, width), np.float16)
    arrays["vectors"] = np.empty((rows, manifest.width), np.float32)
    for name, array in arrays.items():
        graph.bind(name, array)
    graph.run()
    return arrays["vectors"]
