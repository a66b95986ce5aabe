"""A BERT-like encoder, cut after the layer that aligns best, with the Transformer's own layers."""

import torch
from torch import Tensor, nn

from wordferry_export.models.layers import Layer, Ops, Stack, States, TransformerConfig
from wordferry_export.models.padded import PaddedOps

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

    def encode(self, ops: Ops[States]) -> list[States]:
        """The states of the layers that are summed."""
        layers = [ops.norm(ops.embed(self.stack), self.norm)]
        for index, layer in enumerate(self.steps):
            layers.append(layer.encode(ops, layers[-1], index))
        return layers[:0:-1][:_POOLED_LAYERS]

    def vectors(self, states: Tensor) -> Tensor:
        centred = states - self.centre
        return centred / (centred * centred).sum(-1, keepdim=True).sqrt()

    def forward(self, tokens: Tensor, present: Tensor) -> Tensor:
        """[sentence, position], padded on the right -> the states before `vectors`."""
        last, *others = self.encode(PaddedOps(self.config, tokens, present))
        return sum(others, last)
