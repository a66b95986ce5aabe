"""The PyTorch modules that hold a Transformer's weights, under its definition's names."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from wordferry.engine.graph import Array
from wordferry_export.models.definition import TransformerConfig
from wordferry_export.models.dropout import Dropout
from wordferry_export.models.network import Affine, Network, Scaling


def array(tensor: Tensor) -> Array:
    return tensor.detach().float().numpy()


def affine(layer: nn.Linear) -> Affine:
    return Affine(*map(array, layer.parameters()))


def scaling(norm: nn.LayerNorm) -> Scaling:
    return Scaling(array(norm.weight), array(norm.bias), norm.eps)


def network_of(model: nn.Module, config: TransformerConfig) -> Network:
    once = {weight: array(weight) for weight in model.parameters()}
    return Network(config, {n: once[w] for n, w in model.named_parameters(remove_duplicate=False)})


def _norm(config: TransformerConfig) -> nn.Module:
    kind = nn.RMSNorm if config.norm == "rms" else nn.LayerNorm
    return kind(config.width, eps=config.norm_epsilon)


class RelativeBias(nn.Module):
    """T5's learned bias."""

    buckets: Tensor

    def __init__(self, config: TransformerConfig, causal: bool) -> None:
        super().__init__()
        self.table = nn.Embedding(config.relative_buckets, config.heads)
        self.reach = config.relative_max_distance
        buckets = config.buckets(np.arange(-self.reach, self.reach + 1), causal)
        self.register_buffer("buckets", torch.from_numpy(buckets), persistent=False)

    def forward(self, offsets: Tensor) -> Tensor:
        """Key position minus query position, [...] -> [..., head]."""
        buckets = self.buckets[offsets.clamp(-self.reach, self.reach) + self.reach]
        return functional.embedding(buckets, self.table.weight)


class Block(nn.Module):
    """A recurrence has nothing `mixed` to project back."""

    def __init__(self, config: TransformerConfig, projected: int, mixed: int = 0) -> None:
        super().__init__()
        self.norm = _norm(config)
        self.input = nn.Linear(config.width, projected, bias=config.bias)
        if mixed:
            self.output = nn.Linear(mixed, config.width, bias=config.bias)
        self.dropout = Dropout()


class Layer(nn.Module):
    """An encoder layer. Its attention projects to queries, keys and values at once."""

    def __init__(self, config: TransformerConfig, hidden: int, recurrent: bool = False) -> None:
        super().__init__()
        if recurrent:
            self.recurrence = Block(config, 2 * config.width)
        else:
            self.attention = Block(config, 3 * config.attention_width, config.attention_width)
        self.feed_forward = Block(config, 2 * hidden if config.gated else hidden, hidden)


class DecoderLayer(Layer):
    def __init__(self, config: TransformerConfig, hidden: int) -> None:
        super().__init__(config, hidden, config.recurrent)
        self.cross_attention = Block(config, config.attention_width, config.attention_width)
        self.memory_keys = nn.Linear(config.width, config.attention_width, bias=config.bias)
        self.memory_values = nn.Linear(config.width, config.attention_width, bias=config.bias)


class Stack(nn.Module):
    """What the encoder and the decoder have around their layers."""

    def __init__(self, config: TransformerConfig, embedding: nn.Embedding, causal: bool) -> None:
        super().__init__()
        self.embedding = embedding
        self.dropout = Dropout()
        if config.embedding_norm:
            self.embedding_norm = _norm(config)
        if config.pre_norm:
            self.final_norm = _norm(config)
        self.relative = RelativeBias(config, causal) if config.positions == "relative" else None
        self.positions: Tensor
        if config.positions == "learned":
            self.positions = nn.Parameter(0.02 * torch.randn(config.max_positions, config.width))
        elif config.positions == "sinusoidal":
            sinusoids = torch.from_numpy(config.sinusoids())
            self.register_buffer("positions", sinusoids, persistent=False)

    def position_bias(self, offsets: Tensor) -> Tensor:
        """Key position minus query position, [...] -> [..., head or 1]."""
        if self.relative is None:
            return torch.zeros(*offsets.shape, 1, device=offsets.device)
        return self.relative(offsets)
