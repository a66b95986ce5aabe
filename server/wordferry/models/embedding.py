"""Aligns the words whose vectors in a multilingual encoder are most alike."""

from collections.abc import Sequence
from itertools import accumulate, pairwise, zip_longest

import numpy as np
from tokenizers import Tokenizer

from wordferry.base.bundle import Bundle
from wordferry.base.errors import WordferryError
from wordferry.base.manifest import EmbeddingManifest, EncoderVariant
from wordferry.base.results import Segment
from wordferry.engine.device import Device
from wordferry.engine.graph import Array, Graph
from wordferry.engine.runners.grid import pack
from wordferry.engine.worker import Work, Worker
from wordferry.models.links.path import near_path
from wordferry.models.links.posteriors import Pair, Posteriors
from wordferry.models.links.tokens import Tokens, to_words
from wordferry.models.links.windowed import align_in_parts, window_around

_BATCH_TOKENS = 192  # more no longer fit the processor's cache, and run slower
_GPU_BATCH_TOKENS = 2048
# Nats for each unit of cosine. The best matches of distant languages stand out less, so it is
# _SHARPENING over the square of their mean cosine, within these bounds.
_SHARPENING, _SOFTEST, _SHARPEST = 10.0, 25.0, 50.0
_NULL_COSINE = 0.15
_NULL = 0.01  # against weights that have been balanced
_DIAGONAL_PULL = 0.05  # the cosine lost from the diagonal to the far corner; it breaks ties
_DRIFT_TOKENS, _DRIFT_PULL = 16, 0.002  # and for each token past this many from the diagonal

Windows = Sequence[Sequence[int]]


class Encoder:
    """Gives each token of each window a vector of length 1."""

    def __init__(self, graph: Graph, manifest: EmbeddingManifest) -> None:
        self._graph = graph
        self._frame = manifest.frame
        self._width = manifest.width

    def encode(self, windows: Windows) -> list[Array]:
        before, after = self._frame.before, self._frame.after
        framed = [(*before, *window, *after) for window in windows]
        inputs, present = pack(framed)
        vectors = np.empty((len(inputs["tokens"]), self._width), np.float32)
        self._graph.run(inputs | {"present": present}, {"vectors": vectors})
        bounds = pairwise(accumulate(map(len, framed), initial=0))
        return [vectors[start + len(before) : end - len(after)] for start, end in bounds]

    def __call__(self, parts: Sequence[Windows]) -> list[list[Array]]:
        vectors = iter(self.encode([window for part in parts for window in part]))
        return [[next(vectors) for _ in part] for part in parts]


class EmbeddingAligner:
    """A WordAligner for any two languages."""

    def __init__(
        self,
        name: str,
        bundle: Bundle[EmbeddingManifest],
        variant: EncoderVariant,
        device: Device,
        queue_limit: int,
    ) -> None:
        self._name = name
        self._manifest = bundle.manifest
        self._tokenizer = Tokenizer.from_file(str(bundle.folder / bundle.manifest.tokenizer))
        self._tokenizer.encode_special_tokens = True  # a "[SEP]" in the text is text
        # A batch for each core scales better than a batch shared between them.
        graph = Graph(device.with_threads(1), *bundle.graphs(variant.encoder))
        encoders = [Encoder(graph.twin(), bundle.manifest) for _ in range(device.threads)]
        batch_tokens = _BATCH_TOKENS if device.name == "cpu" else _GPU_BATCH_TOKENS
        self.worker = Worker(encoders, batch_tokens, queue_limit)

    async def align(self, pairs: Sequence[Pair]) -> list[Posteriors | WordferryError]:
        def make_task(pair: Pair) -> _Task:
            source, target = map(self._tokens, pair)
            return _Task(source, target, self._manifest.window, self._name)

        return await align_in_parts(pairs, make_task, self.worker.run)

    def _tokens(self, side: Segment) -> Tokens:
        encoded = self._tokenizer.encode(side.text, add_special_tokens=False)
        ids, spans = encoded.ids, encoded.offsets
        unknown = self._manifest.unknown_token
        lost = [span for token, span in zip(ids, spans, strict=True) if token == unknown]
        return Tokens(side, ids, spans, lost)


class _Task:
    """Part k is the k-th window of each side that has one."""

    def __init__(self, source: Tokens, target: Tokens, window: int, model: str) -> None:
        self._sides = (source, target)
        self._model = model
        self.cells = len(source.ids) * len(target.ids)
        filled = bool(source.ids and target.ids)
        self._windows = [_windows(len(side.ids), window) if filled else [] for side in self._sides]
        read = [
            [side.ids[tokens] for tokens, _ in windows]
            for side, windows in zip(self._sides, self._windows, strict=True)
        ]
        parts = [[window for window in both if window] for both in zip_longest(*read)]
        rank = max(len(source.ids), len(target.ids))
        self.parts: list[Work[Windows]] = [Work(p, sum(map(len, p)), rank) for p in parts]

    def result(self, answers: Sequence[list[Array]]) -> Posteriors:
        weights = np.zeros([len(side.ids) for side in self._sides], np.float32)
        if answers:
            source, target = (
                np.concatenate([a[end][kept] for a, (_, kept) in zip(answers, cuts, strict=False)])
                for end, cuts in zip((0, -1), self._windows, strict=True)
            )
            weights = near_path(_weights(source @ target.T), _NULL)
        return to_words(weights, _NULL, *self._sides, self._model, len(answers) > 1)


def _windows(length: int, size: int) -> list[tuple[slice, slice]]:
    """The tokens of each window, and the part of it whose vectors are kept: its middle."""
    count = 1 if length <= size else -(-length // (size * 3 // 4))
    windows = []
    for start, end in pairwise(part * length // count for part in range(count + 1)):
        read = window_around(start, end, length, size)
        windows.append((read, slice(start - read.start, end - read.start)))
    return windows


def _weights(cosines: Array) -> Array:
    """Works in place, since a long pair's matrix is large."""
    best = float(cosines.max(axis=0).mean() + cosines.max(axis=1).mean()) / 2
    rows, columns = ((np.arange(n, dtype=np.float32) + 0.5) / n for n in cosines.shape)
    distances = np.abs(rows[:, None] - columns)
    cosines -= _DIAGONAL_PULL * distances
    if (longest := max(cosines.shape)) > _DRIFT_TOKENS:
        distances -= _DRIFT_TOKENS / longest
        cosines -= np.clip(distances * (longest * _DRIFT_PULL), 0, 1, out=distances)
    cosines -= _NULL_COSINE
    cosines *= min(max(_SHARPENING / max(best, 0.01) ** 2, _SOFTEST), _SHARPEST)
    weights: Array = np.exp(cosines, out=cosines)
    # One round of balancing, so that a token which resembles many does not take them all.
    by_row, by_column = weights.sum(axis=1, keepdims=True), weights.sum(axis=0)
    weights /= np.sqrt(by_row + 1)
    weights /= np.sqrt(by_column + 1)
    return weights
