"""The Transformer's config and its only forward pass, for T5, Marian, BART and Vaswani et al.

The functions here say what is computed, and name the weights. An `Ops` holds those weights and says
how: in PyTorch, in NumPy, as fused ONNX or as portable ONNX. Nothing here needs PyTorch.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, Protocol, TypeVar

import numpy as np

from wordferry.engine.graph import Array

Activation = Literal["relu", "gelu", "gelu_tanh", "silu"]
States = TypeVar("States")
Chosen = TypeVar("Chosen", covariant=True)
_POOLED_LAYERS = 3  # of an aligner's encoder: the last few together align better than any one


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
    embedding_norm: bool = False  # one more comes before the first layer
    recurrent: bool = False  # the decoder has SSRUs (Kim et al., 2019) in place of self-attention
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

    @property
    def embedding_scale(self) -> float:
        return math.sqrt(self.width) if self.scale_embeddings else 1.0

    def sinusoids(self) -> Array:
        """[position, width], all sines and then all cosines."""
        half = self.width // 2
        exponents = np.arange(half) / (half - self.sinusoid_endpoint)
        angles = (np.arange(self.max_positions)[:, None] + self.position_offset) / 1e4**exponents
        return np.hstack([np.sin(angles), np.cos(angles)]).astype(np.float32)

    def buckets(self, offsets: Array, causal: bool) -> Array:
        """T5's, for key position − query position: exact for near keys, and then logarithmic."""
        count = self.relative_buckets if causal else self.relative_buckets // 2
        distance, exact = np.maximum(-offsets, 0) if causal else np.abs(offsets), count // 2
        growth = np.log(np.maximum(distance, 1) / exact) / np.log(
            self.relative_max_distance / exact
        )
        far = exact + (growth * (count - exact) + 1e-9).astype(np.int64)
        bucket = np.where(distance < exact, distance, np.minimum(far, count - 1))
        return bucket if causal else bucket + (offsets > 0) * count


class Ops(Protocol[States]):
    """Only the next operation reads a projection or a mix, so each backend has its own kind."""

    config: TransformerConfig

    def embed(self, stack: str) -> States: ...
    def norm(self, states: States, norm: str) -> States: ...
    def project(self, states: States, layer: str, norm: str | None) -> Any: ...
    def activate(self, projected: Any) -> Any: ...
    def attend_self(self, projected: Any, layer: int) -> Any: ...

    def add(self, states: States, mixed: Any, block: str) -> States:
        """Adds the block's output projection of `mixed`."""

    def remember(self, states: States, norm: str | None, layers: Sequence[Sequence[str]]) -> None:
        """Keeps each decoder layer's keys and values of the encoded source."""


class DecoderOps(Ops[States], Protocol[States, Chosen]):
    def attend_source(self, projected: Any, layer: int) -> Any: ...
    def choose(self, states: States, norm: str | None, scale: float) -> Chosen: ...

    def recur(self, states: States, projected: Any, layer: int) -> States:
        """Adds ReLU(c), where c = f·c + (1 − f)·x. The projection is x, and the logit of f."""


def encode(ops: Ops[States]) -> None:
    config = ops.config
    states = _encoder_states(ops, "encoder.layers", _embedded(ops, "encoder"))[-1]
    memories = [
        [f"decoder.layers.{index}.memory_{kind}" for kind in ("keys", "values")]
        for index in range(config.decoder_layers)
    ]
    ops.remember(states, "encoder.final_norm" if config.pre_norm else None, memories)


def decode(ops: DecoderOps[States, Chosen]) -> Chosen:
    config, states = ops.config, _embedded(ops, "decoder")
    for index in range(config.decoder_layers):
        layer = f"decoder.layers.{index}"
        if config.recurrent:
            states = _recurrence(ops, states, f"{layer}.recurrence", index)
        else:
            states = _block(
                ops, states, f"{layer}.attention", partial(ops.attend_self, layer=index)
            )
        look = partial(ops.attend_source, layer=index)
        states = _block(ops, states, f"{layer}.cross_attention", look)
        states = _block(ops, states, f"{layer}.feed_forward", ops.activate)
    scale = config.width**-0.5 if config.scale_output else 1
    return ops.choose(states, "decoder.final_norm" if config.pre_norm else None, scale)


def encode_for_alignment(ops: Ops[States]) -> list[States]:
    """A BERT-like encoder's states at the layers that are summed."""
    layers = _encoder_states(ops, "layers", ops.norm(ops.embed("stack"), "norm"))
    return layers[::-1][:_POOLED_LAYERS]


def _embedded(ops: Ops[States], stack: str) -> States:
    states = ops.embed(stack)
    return ops.norm(states, f"{stack}.embedding_norm") if ops.config.embedding_norm else states


def _encoder_states(ops: Ops[States], layers: str, states: States) -> list[States]:
    after = []
    for index in range(ops.config.encoder_layers):
        look = partial(ops.attend_self, layer=index)
        states = _block(ops, states, f"{layers}.{index}.attention", look)
        after.append(states := _block(ops, states, f"{layers}.{index}.feed_forward", ops.activate))
    return after


def _block(ops: Ops[States], states: States, block: str, mix: Callable[[Any], Any]) -> States:
    """Norm, project, mix, project back and add: the shape of attention and of feed-forward."""
    return _normed(ops, states, block, lambda projected: ops.add(states, mix(projected), block))


def _recurrence(ops: DecoderOps[States, Any], states: States, block: str, index: int) -> States:
    return _normed(ops, states, block, lambda projected: ops.recur(states, projected, index))


def _normed(ops: Ops[States], states: States, block: str, add: Callable[[Any], States]) -> States:
    if ops.config.pre_norm:
        return add(ops.project(states, f"{block}.input", f"{block}.norm"))
    return ops.norm(add(ops.project(states, f"{block}.input", None)), f"{block}.norm")
