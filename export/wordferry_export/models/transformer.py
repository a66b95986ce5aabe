"""One encoder-decoder Transformer, whose config covers T5, Marian, M2M-100 and Vaswani et al.

The layers hold the weights, and the caller passes in how to attend. `Transformer.forward` attends
over a padded batch; the exported graphs run the same layers over packed rows and a cache.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from wordferry_export.models.dropout import Dropout

Activation = Literal["relu", "gelu", "gelu_tanh", "silu"]
Attend = Callable[[Tensor], Tensor]  # a projection's output -> [..., heads × head size]

_ACTIVATIONS: dict[Activation, Callable[[Tensor], Tensor]] = {
    "relu": functional.relu,
    "gelu": functional.gelu,
    "gelu_tanh": partial(functional.gelu, approximate="tanh"),
    "silu": functional.silu,
}


@dataclass(frozen=True, slots=True, kw_only=True)
class TransformerConfig:
    source_vocabulary: int
    target_vocabulary: int
    width: int
    heads: int
    head_size: int
    encoder_layers: int
    decoder_layers: int
    encoder_feed_forward: int
    decoder_feed_forward: int
    max_positions: int = 512
    positions: Literal["sinusoidal", "learned", "relative"] = "sinusoidal"
    position_offset: int = 0  # the first token's sinusoid
    sinusoid_endpoint: bool = False  # whether the slowest frequency is exactly 1/10000
    relative_buckets: int = 32
    relative_max_distance: int = 128
    norm: Literal["layer", "rms"] = "layer"
    norm_epsilon: float = 1e-5
    pre_norm: bool = False  # norms come before each block, and once more after the last
    activation: Activation = "relu"
    gated: bool = False
    bias: bool = True
    scale_embeddings: bool = True  # by √width
    scale_attention: bool = True  # by 1/√head size
    scale_output: bool = False  # by 1/√width, before the output layer
    share_embeddings: bool = True  # between the encoder and the decoder
    tie_output: bool = True  # to the decoder's embeddings
    output_bias: bool = False

    @property
    def attention_width(self) -> int:
        return self.heads * self.head_size

    @property
    def attention_scale(self) -> float:
        return 1 / math.sqrt(self.head_size) if self.scale_attention else 1.0


def _norm(config: TransformerConfig) -> nn.Module:
    kind = nn.RMSNorm if config.norm == "rms" else nn.LayerNorm
    return kind(config.width, eps=config.norm_epsilon)


def _sinusoids(config: TransformerConfig) -> Tensor:
    """[position, width], all sines and then all cosines."""
    half = config.width // 2
    exponents = torch.arange(half, dtype=torch.float64) / (half - config.sinusoid_endpoint)
    positions = torch.arange(config.max_positions) + config.position_offset
    angles = positions[:, None] * torch.pow(10000.0, -exponents)
    return torch.cat([angles.sin(), angles.cos()], dim=1).float()


class RelativeBias(nn.Module):
    """T5's learned bias: exact for near keys, in logarithmic buckets for far ones."""

    def __init__(self, config: TransformerConfig, causal: bool) -> None:
        super().__init__()
        self.table = nn.Embedding(config.relative_buckets, config.heads)
        self.causal = causal
        self.buckets = config.relative_buckets if causal else config.relative_buckets // 2
        self.max_distance = config.relative_max_distance

    def forward(self, offsets: Tensor) -> Tensor:
        """Key position minus query position, [...] -> [..., head]."""
        distance = (-offsets).clamp(min=0) if self.causal else offsets.abs()
        exact = self.buckets // 2
        growth = (distance.clamp(min=1) / exact).log() / math.log(self.max_distance / exact)
        far = (exact + (growth * (self.buckets - exact)).long()).clamp(max=self.buckets - 1)
        bucket = torch.where(distance < exact, distance, far)
        if not self.causal:
            bucket = bucket + (offsets > 0) * self.buckets
        return functional.embedding(bucket, self.table.weight)


class Block(nn.Module):
    """Norm, project, mix, project back and add: the shape of attention and of feed-forward."""

    def __init__(self, config: TransformerConfig, projected: int, mixed: int) -> None:
        super().__init__()
        self.norm = _norm(config)
        self.input = nn.Linear(config.width, projected, bias=config.bias)
        self.output = nn.Linear(mixed, config.width, bias=config.bias)
        self.dropout = Dropout()
        self.pre_norm = config.pre_norm

    def forward(self, states: Tensor, mix: Attend) -> Tensor:
        projected = self.input(self.norm(states) if self.pre_norm else states)
        states = states + self.dropout(self.output(mix(projected)))
        return states if self.pre_norm else self.norm(states)


class Layer(nn.Module):
    """An encoder layer. Its attention projects to queries, keys and values at once."""

    def __init__(self, config: TransformerConfig, hidden: int) -> None:
        super().__init__()
        self.attention = Block(config, 3 * config.attention_width, config.attention_width)
        self.feed_forward = Block(config, 2 * hidden if config.gated else hidden, hidden)
        self.activation = _ACTIVATIONS[config.activation]
        self.gated = config.gated

    def activate(self, hidden: Tensor) -> Tensor:
        if not self.gated:
            return self.activation(hidden)
        gate, value = hidden.chunk(2, dim=-1)
        return self.activation(gate) * value

    def encode(self, states: Tensor, attend: Attend) -> Tensor:
        return self.feed_forward(self.attention(states, attend), self.activate)


class DecoderLayer(Layer):
    def __init__(self, config: TransformerConfig, hidden: int) -> None:
        super().__init__(config, hidden)
        self.cross_attention = Block(config, config.attention_width, config.attention_width)
        self.memory_keys = nn.Linear(config.width, config.attention_width, bias=config.bias)
        self.memory_values = nn.Linear(config.width, config.attention_width, bias=config.bias)

    def decode(self, states: Tensor, attend: Attend, attend_source: Attend) -> Tensor:
        states = self.cross_attention(self.attention(states, attend), attend_source)
        return self.feed_forward(states, self.activate)


class Stack(nn.Module):
    """What the encoder and the decoder have around their layers."""

    def __init__(self, config: TransformerConfig, embedding: nn.Embedding, causal: bool) -> None:
        super().__init__()
        self.embedding = embedding
        self.dropout = Dropout()
        self.scale = math.sqrt(config.width) if config.scale_embeddings else None
        self.final_norm = _norm(config) if config.pre_norm else nn.Identity()
        self.relative = RelativeBias(config, causal) if config.positions == "relative" else None
        self.positions: Tensor
        if config.positions == "learned":
            self.positions = nn.Parameter(0.02 * torch.randn(config.max_positions, config.width))
        elif config.positions == "sinusoidal":
            self.register_buffer("positions", _sinusoids(config), persistent=False)

    def embed(self, tokens: Tensor, positions: Tensor) -> Tensor:
        states: Tensor = self.embedding(tokens)
        if self.scale:
            states = states * self.scale
        if self.relative is None:
            states = states + functional.embedding(positions, self.positions)
        return self.dropout(states)

    def position_bias(self, offsets: Tensor) -> Tensor:
        """Key position minus query position, [...] -> [..., head or 1]."""
        if self.relative is None:
            return torch.zeros(*offsets.shape, 1, device=offsets.device)
        return self.relative(offsets)


class Transformer(nn.Module):
    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        self.config = config
        source = target = nn.Embedding(config.source_vocabulary, config.width)
        if not config.share_embeddings:
            target = nn.Embedding(config.target_vocabulary, config.width)
        self.encoder = Stack(config, source, causal=False)
        self.decoder = Stack(config, target, causal=True)
        self.encoder_layers = [
            Layer(config, config.encoder_feed_forward) for _ in range(config.encoder_layers)
        ]
        self.decoder_layers = [
            DecoderLayer(config, config.decoder_feed_forward) for _ in range(config.decoder_layers)
        ]
        # The plain lists above keep their element types; these make the layers submodules.
        self.encoder.layers = nn.ModuleList(self.encoder_layers)
        self.decoder.layers = nn.ModuleList(self.decoder_layers)
        self.output = nn.Linear(config.width, config.target_vocabulary, bias=config.output_bias)
        if config.tie_output:
            self.output.weight = target.weight

    def forward(self, source: Tensor, source_present: Tensor, target: Tensor) -> Tensor:
        """Logits [sentence, position, token] for the token after each of `target`.

        All three are [sentence, position] and padded on the right.
        """
        return self.output(self.features(source, source_present, target))

    def features(self, source: Tensor, source_present: Tensor, target: Tensor) -> Tensor:
        """What the output layer reads."""
        attend_source = self._encode(source, source_present)
        states, bias = self._start(self.decoder, target)
        bias = (bias + torch.full_like(bias, -math.inf).triu(1))[None]
        for layer, cross in zip(self.decoder_layers, attend_source, strict=True):
            states = layer.decode(states, partial(attend_self, self.config, bias=bias), cross)
        return self._finish(states)

    def stepper(self, source: Tensor, source_present: Tensor) -> Callable[[Tensor], Tensor]:
        """A function from each sentence's next token to the logits of the one after."""
        attend_source = self._encode(source, source_present)
        pasts: list[list[Tensor]] = [[] for _ in self.decoder_layers]

        def attend(projected: Tensor, past: list[Tensor], bias: Tensor) -> Tensor:
            queries, new = projected.tensor_split([self.config.attention_width], dim=-1)
            past.append(new)
            keys, values = torch.cat(past, dim=1).chunk(2, dim=-1)
            return _attend(self.config, queries, keys, values, bias)

        def step(tokens: Tensor) -> Tensor:
            positions = torch.arange(len(pasts[0]) + 1, device=tokens.device)
            bias = self.decoder.position_bias(positions - positions[-1]).T[:, None]
            states = self.decoder.embed(tokens[:, None], positions[-1:])
            for layer, past, cross in zip(self.decoder_layers, pasts, attend_source, strict=True):
                states = layer.decode(states, partial(attend, past=past, bias=bias), cross)
            return self.logits(states[:, 0])

        return step

    def logits(self, states: Tensor) -> Tensor:
        return self.output(self._finish(states))

    def _finish(self, states: Tensor) -> Tensor:
        states = self.decoder.final_norm(states)
        return states * self.config.width**-0.5 if self.config.scale_output else states

    def _encode(self, source: Tensor, present: Tensor) -> list[Attend]:
        """How each decoder layer attends to the source."""
        hidden = torch.where(present, 0.0, -math.inf)[:, None, None, :]
        states, bias = self._start(self.encoder, source)
        for layer in self.encoder_layers:
            states = layer.encode(states, partial(attend_self, self.config, bias=bias + hidden))
        memory = self.encoder.final_norm(states)
        attend = partial(_attend, self.config, bias=hidden)
        return [
            partial(attend, keys=layer.memory_keys(memory), values=layer.memory_values(memory))
            for layer in self.decoder_layers
        ]

    def _start(self, stack: Stack, tokens: Tensor) -> tuple[Tensor, Tensor]:
        positions = torch.arange(tokens.shape[1], device=tokens.device)
        bias = stack.position_bias(positions - positions[:, None])  # [query, key, head]
        return stack.embed(tokens, positions), bias.permute(2, 0, 1)


def attend_self(config: TransformerConfig, projected: Tensor, bias: Tensor) -> Tensor:
    queries, keys, values = projected.chunk(3, dim=-1)
    return _attend(config, queries, keys, values, bias)


def _attend(
    config: TransformerConfig, queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor
) -> Tensor:
    if queries.is_cpu and torch.is_autocast_enabled("cpu"):
        # The CPU's kernel for the gradient is six times slower in half precision.
        with torch.autocast("cpu", enabled=False):
            return _attend(config, queries.float(), keys.float(), values.float(), bias.float())
    queries, keys, values = (  # [sentence, head, position, head size]
        torch.unflatten(states, -1, (config.heads, -1)).transpose(1, 2)
        for states in (queries, keys, values)
    )
    mixed = functional.scaled_dot_product_attention(
        queries, keys, values, bias, scale=config.attention_scale
    )
    return mixed.transpose(1, 2).flatten(2)
