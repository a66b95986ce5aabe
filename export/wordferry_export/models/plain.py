"""The Transformer's operations in NumPy, for one whole sentence, where PyTorch may be missing.

It has what Marian's own files and the search for sparse layers need: ReLU and SiLU, with no gate.
"""

from collections.abc import Sequence

import numpy as np

from wordferry.engine.graph import Array
from wordferry_export.models.definition import decode, encode
from wordferry_export.models.network import Network


class PlainOps:
    """States are [position, width]."""

    def __init__(self, network: Network) -> None:
        self.config, self._network = network.config, network
        self.active: dict[str, float] = {}  # by block: the share of its mixed values above zero

    def logits(self, source: Sequence[int], fed: Sequence[int]) -> Array:
        """[position, token], for the token after each of `fed`."""
        self._tokens = list(source)
        encode(self)
        self._tokens = list(fed)
        return decode(self)

    def embed(self, stack: str) -> Array:
        network, keys = self._network, np.arange(len(self._tokens))
        offsets = keys - keys[:, None]  # [query, key]
        self._bias = network.position_bias(stack, offsets).transpose(2, 0, 1)
        if stack == "decoder":
            self._bias = np.where(offsets > 0, -np.inf, self._bias)
        states: Array = network.embedding(stack)[self._tokens] * self.config.embedding_scale
        positions = network.positions(stack)
        return states if positions is None else states + positions[keys]

    def norm(self, states: Array, norm: str | None) -> Array:
        if not (scaling := self._network.scaling(norm)):
            return states
        if scaling.shift is not None:
            states = states - states.mean(axis=1, keepdims=True)
        spread = np.sqrt(np.square(states).mean(axis=1, keepdims=True) + scaling.epsilon)
        return states / spread * scaling.gain + (0 if scaling.shift is None else scaling.shift)

    def project(self, states: Array, layer: str, norm: str | None) -> Array:
        weight, bias = self._network.affine(layer)
        return self.norm(states, norm) @ weight.T + (0 if bias is None else bias)

    def activate(self, projected: Array) -> Array:
        assert self.config.activation in ("relu", "silu")
        assert not self.config.gated
        return projected * (
            projected > 0 if self.config.activation == "relu" else _sigmoid(projected)
        )

    def add(self, states: Array, mixed: Array, block: str) -> Array:
        self.active[block] = float((mixed > 0).mean())
        return states + self.project(mixed, f"{block}.output", None)

    def attend_self(self, projected: Array, layer: int) -> Array:
        return self._attend(np.split(projected, 3, axis=1), self._bias)

    def recur(self, states: Array, projected: Array, layer: int) -> Array:
        inputs, gates = np.split(projected, 2, axis=1)
        cells = [np.zeros_like(inputs[0])]
        for fresh, keep in zip(inputs, _sigmoid(gates), strict=True):
            cells.append(keep * cells[-1] + (1 - keep) * fresh)
        return states + np.maximum(cells[1:], 0)

    def remember(self, states: Array, norm: str | None, layers: Sequence[Sequence[str]]) -> None:
        self._memory = [[self.project(states, name, norm) for name in pair] for pair in layers]

    def attend_source(self, projected: Array, layer: int) -> Array:
        return self._attend([projected, *self._memory[layer]], 0)

    def choose(self, states: Array, norm: str | None, scale: float) -> Array:
        return self.project(self.norm(states, norm) * scale, "output", None)

    def _attend(self, parts: Sequence[Array], bias: Array | int) -> Array:
        queries, keys, values = (  # [head, position, head size]
            part.reshape(len(part), self.config.heads, -1).swapaxes(0, 1) for part in parts
        )
        scores = queries @ keys.mT * self.config.attention_scale + bias
        return np.hstack([*np.exp(log_softmax(scores)) @ values])


def log_softmax(scores: Array) -> Array:
    lowered = scores - scores.max(axis=-1, keepdims=True)
    return lowered - np.log(np.exp(lowered).sum(axis=-1, keepdims=True))


def _sigmoid(values: Array) -> Array:
    return (1 + np.tanh(values / 2)) / 2
