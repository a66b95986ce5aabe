"""A BERT-like encoder, cut after the layer that aligns best, with the Transformer's own layers."""

import math
from functools import partial

import torch
from torch import Tensor, nn

from wordferry_export.models.transformer import Attend, Layer, Stack, TransformerConfig, attend_self

_POOLED_LAYERS = 3  # the last few together align better than any one


class TextEncoder(nn.Module):
    """Only the encoder's part of the config is used."""

    centre: Tensor

    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        self.config = config
        self.stack = Stack(config, nn.Embedding(config.source_vocabulary, config.width), False)
        self.norm = nn.LayerNorm(config.width, eps=config.norm_epsilon)
        self.steps = [
            Layer(config, config.encoder_feed_forward) for _ in range(config.encoder_layers)
        ]
        self.layers = nn.ModuleList(self.steps)
        # What all tokens' states share. Left in, it makes any two look alike, XLM-R's above all.
        self.register_buffer("centre", torch.zeros(config.width), persistent=False)

    def states(self, tokens: Tensor, positions: Tensor, attend: Attend) -> Tensor:
        layers = [self.norm(self.stack.embed(tokens, positions))]
        for layer in self.steps:
            layers.append(layer.encode(layers[-1], attend))
        last, *others = layers[:0:-1][:_POOLED_LAYERS]
        return sum(others, last)

    def vectors(self, states: Tensor) -> Tensor:
        centred = states - self.centre
        return centred / (centred * centred).sum(-1, keepdim=True).sqrt()

    def forward(self, tokens: Tensor, present: Tensor) -> Tensor:
        """[sentence, position], padded on the right -> the states before `vectors`."""
        hidden = torch.where(present, 0.0, -math.inf)[:, None, None, :]
        attend = partial(attend_self, self.config, bias=hidden)
        return self.states(tokens, torch.arange(tokens.shape[1]), attend)
