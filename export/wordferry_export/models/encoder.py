"""A BERT-like encoder, cut after the layer that aligns best, with the Transformer's own layers."""

import torch
from torch import Tensor, nn

from wordferry_export.models.definition import TransformerConfig, encode_for_alignment
from wordferry_export.models.layers import Layer, Stack, array, network_of
from wordferry_export.models.network import Network
from wordferry_export.models.padded import PaddedOps


class TextEncoder(nn.Module):
    """Only the encoder's part of the config is used."""

    centre: Tensor

    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        self.config = config
        self.stack = Stack(config, nn.Embedding(config.source_vocabulary, config.width), False)
        self.norm = nn.LayerNorm(config.width, eps=config.norm_epsilon)
        self.layers = nn.ModuleList(
            Layer(config, config.encoder_feed_forward) for _ in range(config.encoder_layers)
        )
        # What all tokens' states share. Left in, it makes any two look alike, XLM-R's above all.
        self.register_buffer("centre", torch.zeros(config.width), persistent=False)

    def network(self) -> Network:
        return Network(
            self.config, {**network_of(self, self.config).arrays, "centre": array(self.centre)}
        )

    def vectors(self, states: Tensor) -> Tensor:
        centred = states - self.centre
        return centred / (centred * centred).sum(-1, keepdim=True).sqrt()

    def forward(self, tokens: Tensor, present: Tensor) -> Tensor:
        """[sentence, position], padded on the right -> the states before `vectors`."""
        last, *others = encode_for_alignment(PaddedOps(self, self.config, tokens, present))
        return sum(others, last)
