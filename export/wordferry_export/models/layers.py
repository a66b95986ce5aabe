"""A Transformer's config and layers. The config covers T5, Marian, M2M-100 and Vaswani et al.

The layers hold the weights and say what is computed. An `Ops` says how: in PyTorch, as fused ONNX
or as portable ONNX.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, Protocol, TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from wordferry_export.models.dropout import Dropout

Activation = Literal["relu", "gelu", "gelu_tanh", "silu"]
States = TypeVar("States")
Chosen = TypeVar("Chosen", covariant=True)


class Ops(Protocol[States]):
    """Only the next operation reads a projection or a mix, so each backend has its own kind."""

    def embed(self, stack: "Stack") -> States: ...
    def norm(self, states: States, norm: nn.Module) -> States: ...
    def project(self, states: States, layer: nn.Linear, norm: nn.Module | None) -> Any: ...
    def activate(self, projected: Any) -> Any: ...
    def attend_self(self, projected: Any, layer: int) -> Any: ...

    def add(self, states: States, mixed: Any, block: "Block") -> States:
        """Adds the block's output projection of `mixed`."""

    def remember(self, states: States, norm: nn.Module, layers: Sequence["DecoderLayer"]) -> None:
        """Keeps each decoder layer's keys and values of the encoded source."""


class DecoderOps(Ops[States], Protocol[States, Chosen]):
    def attend_source(self, projected: Any, layer: int) -> Any: ...
    def choose(
        self, states: States, norm: nn.Module, scale: float, output: nn.Linear
    ) -> Chosen: ...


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

    def run(self, ops: Ops[States], states: States, mix: Callable[[Any], Any]) -> States:
        projected = ops.project(states, self.input, self.norm if self.pre_norm else None)
        states = ops.add(states, mix(projected), self)
        return states if self.pre_norm else ops.norm(states, self.norm)


class Layer(nn.Module):
    """An encoder layer. Its attention projects to queries, keys and values at once."""

    def __init__(self, config: TransformerConfig, hidden: int) -> None:
        super().__init__()
        self.attention = Block(config, 3 * config.attention_width, config.attention_width)
        self.feed_forward = Block(config, 2 * hidden if config.gated else hidden, hidden)

    def encode(self, ops: Ops[States], states: States, index: int) -> States:
        states = self.attention.run(ops, states, partial(ops.attend_self, layer=index))
        return self.feed_forward.run(ops, states, ops.activate)


class DecoderLayer(Layer):
    def __init__(self, config: TransformerConfig, hidden: int) -> None:
        super().__init__(config, hidden)
        self.cross_attention = Block(config, config.attention_width, config.attention_width)
        self.memory_keys = nn.Linear(config.width, config.attention_width, bias=config.bias)
        self.memory_values = nn.Linear(config.width, config.attention_width, bias=config.bias)

    def decode(self, ops: DecoderOps[States, Any], states: States, index: int) -> States:
        states = self.attention.run(ops, states, partial(ops.attend_self, layer=index))
        states = self.cross_attention.run(ops, states, partial(ops.attend_source, layer=index))
        return self.feed_forward.run(ops, states, ops.activate)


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

    def position_bias(self, offsets: Tensor) -> Tensor:
        """Key position minus query position, [...] -> [..., head or 1]."""
        if self.relative is None:
            return torch.zeros(*offsets.shape, 1, device=offsets.device)
        return self.relative(offsets)
