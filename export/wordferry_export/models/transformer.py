"""The encoder-decoder Transformer in PyTorch."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from wordferry_export.models.definition import TransformerConfig, decode, encode
from wordferry_export.models.layers import DecoderLayer, Layer, Stack, network_of
from wordferry_export.models.network import Network
from wordferry_export.models.padded import PaddedOps


class Transformer(nn.Module):
    family = "transformer"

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

    @classmethod
    def of(cls, network: Network) -> "Transformer":
        model = cls(network.config)
        model.load_state_dict({name: torch.tensor(a) for name, a in network.arrays.items()})
        return model.eval()

    def network(self) -> Network:
        return network_of(self, self.config)

    def forward(self, source: Tensor, source_present: Tensor, target: Tensor) -> Tensor:
        """Logits [sentence, position, token] for the token after each of `target`.

        All three are [sentence, position] and padded on the right.
        """
        return self.output(self.features(source, source_present, target))

    def features(self, source: Tensor, source_present: Tensor, target: Tensor) -> Tensor:
        """What the output layer reads."""
        encode(ops := PaddedOps(self, self.config, source, source_present))
        ops.feed(target)
        return decode(ops)

    def stepper(self, source: Tensor, source_present: Tensor) -> Callable[[Tensor], Tensor]:
        """A function from each sentence's next token to the logits of the one after."""
        encode(ops := PaddedOps(self, self.config, source, source_present))

        def step(tokens: Tensor) -> Tensor:
            ops.feed(tokens[:, None])
            return self.output(decode(ops)[:, 0])

        return step
