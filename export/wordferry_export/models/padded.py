"""The Transformer's operations in PyTorch, over sentences that are padded on the right."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from wordferry_export.models.layers import Activation, Block, DecoderLayer, Stack, TransformerConfig

_ACTIVATIONS: dict[Activation, Callable[[Tensor], Tensor]] = {
    "relu": functional.relu,
    "gelu": functional.gelu,
    "gelu_tanh": partial(functional.gelu, approximate="tanh"),
    "silu": functional.silu,
}


class PaddedOps:
    """States are [sentence, position, width]. `feed` turns it from the source to the target."""

    def __init__(self, config: TransformerConfig, source: Tensor, present: Tensor) -> None:
        self._config, self._tokens = config, source
        self._padding = self._bias = torch.where(present, 0.0, -math.inf)[:, None, None, :]
        self._memory: list[tuple[Tensor, Tensor]] = []  # each decoder layer's keys and values
        self._past: dict[int, Tensor] = {}  # the same for the target, side by side
        self._fed = 0  # target tokens, with the latest

    def feed(self, tokens: Tensor) -> None:
        """The next target tokens, for one pass of the decoder."""
        self._tokens = tokens
        self._fed += tokens.shape[1]

    def embed(self, stack: Stack) -> Tensor:
        count = self._tokens.shape[1]
        keys = torch.arange(self._fed or count, device=self._tokens.device)
        offsets = keys - keys[-count:, None]  # [query, key]
        hidden = torch.where(offsets > 0, -math.inf, 0.0) if self._fed else self._padding
        self._bias = stack.position_bias(offsets).permute(2, 0, 1)[None] + hidden
        states = stack.embedding(self._tokens)
        if stack.scale:
            states = states * stack.scale
        if stack.relative is None:
            states = states + functional.embedding(keys[-count:], stack.positions)
        return stack.dropout(states)

    def norm(self, states: Tensor, norm: nn.Module) -> Tensor:
        return norm(states)

    def project(self, states: Tensor, layer: nn.Linear, norm: nn.Module | None) -> Tensor:
        return layer(norm(states) if norm else states)

    def add(self, states: Tensor, mixed: Tensor, block: Block) -> Tensor:
        return states + block.dropout(block.output(mixed))

    def activate(self, projected: Tensor) -> Tensor:
        activation = _ACTIVATIONS[self._config.activation]
        if not self._config.gated:
            return activation(projected)
        gate, value = projected.chunk(2, dim=-1)
        return activation(gate) * value

    def attend_self(self, projected: Tensor, layer: int) -> Tensor:
        queries, seen = projected.tensor_split([self._config.attention_width], dim=-1)
        if layer in self._past:
            seen = torch.cat([self._past[layer], seen], dim=1)
        if self._fed:
            self._past[layer] = seen
        keys, values = seen.chunk(2, dim=-1)
        return self._attend(queries, keys, values, self._bias)

    def remember(self, states: Tensor, norm: nn.Module, layers: Sequence[DecoderLayer]) -> None:
        memory = norm(states)
        self._memory = [
            (layer.memory_keys(memory), layer.memory_values(memory)) for layer in layers
        ]

    def attend_source(self, projected: Tensor, layer: int) -> Tensor:
        return self._attend(projected, *self._memory[layer], self._padding)

    def choose(self, states: Tensor, norm: nn.Module, scale: float, output: nn.Linear) -> Tensor:
        """What the output layer reads, since training fuses that layer with the loss."""
        return norm(states) if scale == 1 else norm(states) * scale

    def _attend(self, queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor) -> Tensor:
        if queries.is_cpu and torch.is_autocast_enabled("cpu"):
            # The CPU's kernel for the gradient is six times slower in half precision.
            with torch.autocast("cpu", enabled=False):
                return self._attend(queries.float(), keys.float(), values.float(), bias.float())
        queries, keys, values = (  # [sentence, head, position, head size]
            torch.unflatten(states, -1, (self._config.heads, -1)).transpose(1, 2)
            for states in (queries, keys, values)
        )
        mixed = functional.scaled_dot_product_attention(
            queries, keys, values, bias, scale=self._config.attention_scale
        )
        return mixed.transpose(1, 2).flatten(2)
