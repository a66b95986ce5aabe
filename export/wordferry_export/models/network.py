"""A Transformer as plain arrays, which is all that its graphs are made from."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wordferry.engine.graph import Array
from wordferry_export.models.definition import TransformerConfig


class Affine(NamedTuple):
    weight: Array  # [output, input]
    bias: Array | None = None


class Scaling(NamedTuple):
    """A norm's weights. One with no shift is an RMS norm."""

    gain: Array
    shift: Array | None
    epsilon: float


@dataclass(frozen=True, slots=True, eq=False)
class Network:
    config: TransformerConfig
    arrays: Mapping[str, Array]  # fp32, by the PyTorch model's names; tied ones are one object

    family = "transformer"

    def network(self) -> "Network":
        return self

    def affine(self, name: str) -> Affine:
        return Affine(self.arrays[f"{name}.weight"], self.arrays.get(f"{name}.bias"))

    def scaling(self, name: str | None) -> Scaling | None:
        return Scaling(*self.affine(name), self.config.norm_epsilon) if name else None

    def embedding(self, stack: str) -> Array:
        return self.arrays[f"{stack}.embedding.weight"]

    def positions(self, stack: str) -> Array | None:
        """What is added to the embeddings, [position, width]."""
        if self.config.positions == "sinusoidal":
            return self.config.sinusoids()
        return self.arrays.get(f"{stack}.positions")

    def position_bias(self, stack: str, offsets: Array) -> Array:
        """Key position minus query position, [...] -> [..., head or 1]."""
        if self.config.positions != "relative":
            return np.zeros((*offsets.shape, 1), np.float32)
        buckets = self.config.buckets(offsets, causal=stack == "decoder")
        bias: Array = self.arrays[f"{stack}.relative.table.weight"][buckets]
        return bias
