"""Rounds weights, and lays them out as our operators read them."""

from dataclasses import dataclass

import numpy as np

from wordferry.engine.graph import Array
from wordferry.engine.kernels.layout import LANES, PANEL, padded
from wordferry.engine.kernels.rows import ZERO
from wordferry_export.quantize import TINY, quantize_weight, round_rows


def pad(array: Array, value: float = 0) -> Array:
    """Fills every axis up to a multiple of a panel."""
    extra = [(0, padded(size) - size) for size in array.shape]
    return np.pad(array, extra, constant_values=value)


def dense(weight: Array, rectified: bool) -> dict[str, Array]:
    """`Linear`'s inputs for a weight [output, input]."""
    integers, scales = quantize_weight(pad(weight))
    offsets = _offsets(integers) * (not rectified)
    weights = _panels(integers).reshape(integers.shape)
    return {"weights": weights, "offsets": offsets, "scales": scales}


def sparse(weight: Array) -> dict[str, Array]:
    """`SparseLinear`'s. It keeps its inputs small instead, so weights have their full range."""
    weight = pad(weight)
    integers, scales = round_rows(weight, np.abs(weight).max(axis=1))
    strips = integers.T.reshape(weight.shape[1], -1, PANEL // LANES, LANES)
    return {"weights": strips.swapaxes(2, 3).reshape(weight.shape[::-1]), "scales": scales}


@dataclass(frozen=True, slots=True)
class TokenTable:
    """A vector for each token, as integers × its scale × sizes + mean.

    Without its columns' mean and sizes, a table rounds far better: see `quantize`. An output layer
    that is tied to the embeddings gets the same integers, which are then stored once.
    """

    integers: Array
    scales: Array
    sizes: Array
    mean: Array

    @classmethod
    def of(cls, weight: Array) -> "TokenTable":
        mean = weight.mean(axis=0)
        sizes = np.maximum(weight.std(axis=0), TINY)
        integers, scales = quantize_weight(pad((weight - mean) / sizes))
        return cls(integers, scales, sizes, mean)

    def for_choosing(self) -> dict[str, Array]:
        """`Choose`'s inputs.

        Each column of the coarse weights has a random zero, and nothing is clipped. So the errors
        of any token's weights are uniform and independent, which the operator relies on.
        """
        zeros = 7 + np.random.default_rng(0).random(len(self.integers.T), np.float32)
        steps = np.maximum(np.abs(self.integers).max(axis=1), 1) / np.float32(7.5)
        nibbles = np.rint(self.integers / steps[:, None] + zeros).clip(0, 15).astype(np.uint8)
        pairs = _panels(nibbles).reshape(-1, 2, 4 * LANES)
        return {
            "weights": self.integers,
            "offsets": _offsets(self.integers),
            "scales": self.scales,
            "coarse": (pairs[:, 0] | pairs[:, 1] << 4).reshape(len(nibbles), -1),
            "coarse_offsets": _offsets(nibbles),
            "coarse_zeros": zeros,
            "coarse_steps": steps * self.scales,
            "panel_steps": (steps * self.scales).reshape(-1, PANEL).max(axis=1),
        }


def _offsets(integers: Array) -> Array:
    offsets: Array = -ZERO * integers.sum(axis=1, dtype=np.int32)
    return offsets


def _panels(integers: Array) -> Array:
    """[output, input] -> [panel, input / 4, column, 4 inputs]."""
    return integers.reshape(-1, PANEL, integers.shape[1] // 4, 4).swapaxes(1, 2)
