"""Aligns the words whose vectors in a multilingual encoder are most alike."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise, zip_longest
from typing import TypeVar

import numpy as np
from tokenizers import Tokenizer

from wordferry.base.bundle import Bundle
from wordferry.base.errors import WordferryError
from wordferry.base.manifest import EmbeddingManifest, EncoderVariant
from wordferry.base.results import Segment
from wordferry.engine.device import Device
from wordferry.engine.gpu.channel import SAMPLE, Opening
from wordferry.engine.gpu.remote import Gpus
from wordferry.engine.graph import Array
from wordferry.engine.runners.encoder import Encoder, Windows, encoders
from wordferry.engine.worker import Work, Worker
from wordferry.models.links.path import favour_phrases, near_path
from wordferry.models.links.posteriors import Pair, Posteriors
from wordferry.models.links.tokens import Tokens, to_words
from wordferry.models.links.windowed import align_in_parts, window_around

_BATCH_TOKENS = 192  # more no longer fit the processor's cache, and run slower
_GPU_BATCH_TOKENS = 2048
# Nats for each unit of cosine. The best matches of distant languages stand out less, so it is
# _SHARPENING over the square of their mean cosine, within these bounds.
_SHARPENING, _SOFTEST, _SHARPEST = 10.0, 25.0, 50.0
_SAME_COSINE, _SHARING = 0.7, 0.2  # from which two tokens mean the same; a power
_NULL_COSINE = 0.15
_NULL = 0.003  # against weights that have been balanced
_DIAGONAL_PULL = 0.05  # the cosine lost from the diagonal to the far corner; it breaks ties
_DRIFT_TOKENS, _DRIFT_PULL = 16, 0.002  # and for each token past this many from the diagonal

_Kind = TypeVar("_Kind", bound="_EmbeddingTask")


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
        self._tokenizer = Tokenizer.from_file(str(bundle.path(bundle.manifest.tokenizer)))
        self._tokenizer.encode_special_tokens = True  # a "[SEP]" in the text is text
        if isinstance(device, Gpus):
            sample = (*self._tokenizer.encode(SAMPLE).ids[: self._manifest.window],)
            opening = Opening(f"{name} {bundle.digest}", self._manifest, sample, False)
            remote = device.encoders(opening, bundle.graphs(variant.encoder))
            runs, tokens = [Encoder(run, self._manifest) for run in remote], _GPU_BATCH_TOKENS
        else:
            runs, tokens = encoders(bundle, variant, device), _BATCH_TOKENS
        self.worker = Worker(runs, tokens, queue_limit)

    async def align(self, pairs: Sequence[Pair]) -> list[Posteriors | WordferryError]:
        return await align_in_parts(pairs, partial(self._task, _Linking), self.worker.run)

    async def judge(self, pairs: Sequence[Pair]) -> list[float | WordferryError]:
        """From 0 to 1: how far each pair's two sides say the same."""
        return await align_in_parts(pairs, partial(self._task, _Judging), self.worker.run)

    def _task(self, kind: type[_Kind], pair: Pair) -> _Kind:
        source, target = map(self._tokens, pair)
        return kind(source, target, self._manifest.window, self._name)

    def _tokens(self, side: Segment) -> Tokens:
        encoded = self._tokenizer.encode(side.text, add_special_tokens=False)
        ids, spans = encoded.ids, encoded.offsets
        unknown = self._manifest.unknown_token
        lost = [span for token, span in zip(ids, spans, strict=True) if token == unknown]
        return Tokens(side, ids, spans, lost)


class _EmbeddingTask:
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

    def _vectors(self, answers: Sequence[list[Array]]) -> list[Array]:
        """Of each side."""
        return [
            np.concatenate([a[end][kept] for a, (_, kept) in zip(answers, cuts, strict=False)])
            for end, cuts in zip((0, -1), self._windows, strict=True)
        ]


class _Linking(_EmbeddingTask):
    def result(self, answers: Sequence[list[Array]]) -> Posteriors:
        weights = np.zeros([len(side.ids) for side in self._sides], np.float32)
        if answers:
            source, target = self._vectors(answers)
            weights = near_path(_weights(source @ target.T), _NULL)
        windowed = len(answers) > 1
        return to_words(weights, _NULL, *self._sides, self._model, windowed, favour_phrases)


class _Judging(_EmbeddingTask):
    def result(self, answers: Sequence[list[Array]]) -> float:
        if not answers:
            return 0.0
        source, target = self._vectors(answers)
        cosines = source @ target.T
        return (_answered(cosines) + _answered(cosines.T)) / 2


def _answered(cosines: Array) -> float:
    """How well each column matches some row. Those that share one, as in a loop, count less."""
    best, partners = cosines.max(axis=0).clip(0, _SAME_COSINE), cosines.argmax(axis=0)
    return float((best / _SAME_COSINE / np.bincount(partners)[partners] ** _SHARING).mean())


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
