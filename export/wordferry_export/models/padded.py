"""The Transformer's operations in PyTorch, over sentences that are padded on the right."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from wordferry_export.models.definition import Activation, TransformerConfig

_ACTIVATIONS: dict[Activation, Callable[[Tensor], Tensor]] = {
    "relu": functional.relu,
    "gelu": functional.gelu,
    "gelu_tanh": partial(functional.gelu, approximate="tanh"),
    "silu": functional.silu,
}


class PaddedOps:
    """States are [sentence, position, width]. `feed` turns it from the source to the target."""

    def __init__(
        self, model: nn.Module, config: TransformerConfig, source: Tensor, present: Tensor
    ) -> None:
        self.config, self._tokens = config, source
        self._modules: dict[str, Any] = dict(model.named_modules(remove_duplicate=False))
        self._padding = self._bias = torch.where(present, 0.0, -math.inf)[:, None, None, :]
        self._memory: list[tuple[Tensor, Tensor]] = []  # each decoder layer's keys and values
        self._past: dict[int, Tensor] = {}  # the same for the target, side by side, or its cells
        self._fed = 0  # target tokens, with the latest

    def feed(self, tokens: Tensor) -> None:
        """The next target tokens, for one pass of the decoder."""
        self._tokens = tokens
        self._fed += tokens.shape[1]

    def embed(self, stack: str) -> Tensor:
        count, module = self._tokens.shape[1], self._modules[stack]
        keys = torch.arange(self._fed or count, device=self._tokens.device)
        offsets = keys - keys[-count:, None]  # [query, key]
        hidden = torch.where(offsets > 0, -math.inf, 0.0) if self._fed else self._padding
        self._bias = module.position_bias(offsets).permute(2, 0, 1)[None] + hidden
        states = module.embedding(self._tokens) * self.config.embedding_scale
        if module.relative is None:
            states = states + functional.embedding(keys[-count:], module.positions)
        return module.dropout(states)

    def norm(self, states: Tensor, norm: str | None) -> Tensor:
        return self._modules[norm](states) if norm else states

    def project(self, states: Tensor, layer: str, norm: str | None) -> Tensor:
        return self._modules[layer](self.norm(states, norm))

    def add(self, states: Tensor, mixed: Tensor, block: str) -> Tensor:
        return states + self._modules[block].dropout(self._modules[block].output(mixed))

    def activate(self, projected: Tensor) -> Tensor:
        activation = _ACTIVATIONS[self.config.activation]
        if not self.config.gated:
            return activation(projected)
        gate, value = projected.chunk(2, dim=-1)
        return activation(gate) * value

    def attend_self(self, projected: Tensor, layer: int) -> Tensor:
        queries, seen = projected.tensor_split([self.config.attention_width], dim=-1)
        if layer in self._past:
            seen = torch.cat([self._past[layer], seen], dim=1)
        if self._fed:
            self._past[layer] = seen
        keys, values = seen.chunk(2, dim=-1)
        return self._attend(queries, keys, values, self._bias)

    def recur(self, states: Tensor, projected: Tensor, layer: int) -> Tensor:
        inputs, gates = projected.chunk(2, dim=-1)
        cell, cells = self._past.get(layer, torch.zeros_like(inputs[:, 0])), []
        for fresh, keep in zip(inputs.unbind(1), gates.sigmoid().unbind(1), strict=True):
            cells.append(cell := keep * cell + (1 - keep) * fresh)
        self._past[layer] = cell
        return states + torch.stack(cells, dim=1).relu()

    def remember(self, states: Tensor, norm: str | None, layers: Sequence[Sequence[str]]) -> None:
        memory = self.norm(states, norm)
        self._memory = [
            (self._modules[keys](memory), self._modules[values](memory)) for keys, values in layers
        ]

    def attend_source(self, projected: Tensor, layer: int) -> Tensor:
        return self._attend(projected, *self._memory[layer], self._padding)

    def choose(self, states: Tensor, norm: str | None, scale: float) -> Tensor:
        """What the output layer reads, since training fuses that layer with the loss."""
        states = self.norm(states, norm)
        return states if scale == 1 else states * scale

    def _attend(self, queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor) -> Tensor:
        if queries.is_cpu and torch.is_autocast_enabled("cpu"):
            # The CPU's kernel for the gradient is six times slower in half precision.
            with torch.autocast("cpu", enabled=False):
                return self._attend(queries.float(), keys.float(), values.float(), bias.float())
        queries, keys, values = (  # [sentence, head, position, head size]
            torch.unflatten(states, -1, (self.config.heads, -1)).transpose(1, 2)
            for states in (queries, keys, values)
        )
        mixed = functional.scaled_dot_product_attention(
            queries, keys, values, bias, scale=self.config.attention_scale
        )
        return mixed.transpose(1, 2).flatten(2)
