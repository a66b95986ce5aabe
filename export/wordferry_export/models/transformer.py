"""The encoder-decoder Transformer. `encode` and `decode` are its only forward pass."""

from collections.abc import Callable

from torch import Tensor, nn

from wordferry_export.models.layers import (
    Chosen,
    DecoderLayer,
    DecoderOps,
    Layer,
    Ops,
    Stack,
    States,
    TransformerConfig,
)
from wordferry_export.models.padded import PaddedOps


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

    def encode(self, ops: Ops[States]) -> None:
        states = ops.embed(self.encoder)
        for index, layer in enumerate(self.encoder_layers):
            states = layer.encode(ops, states, index)
        ops.remember(states, self.encoder.final_norm, self.decoder_layers)

    def decode(self, ops: DecoderOps[States, Chosen]) -> Chosen:
        states = ops.embed(self.decoder)
        for index, layer in enumerate(self.decoder_layers):
            states = layer.decode(ops, states, index)
        scale = self.config.width**-0.5 if self.config.scale_output else 1
        return ops.choose(states, self.decoder.final_norm, scale, self.output)

    def forward(self, source: Tensor, source_present: Tensor, target: Tensor) -> Tensor:
        """Logits [sentence, position, token] for the token after each of `target`.

        All three are [sentence, position] and padded on the right.
        """
        return self.output(self.features(source, source_present, target))

    def features(self, source: Tensor, source_present: Tensor, target: Tensor) -> Tensor:
        """What the output layer reads."""
        self.encode(ops := PaddedOps(self.config, source, source_present))
        ops.feed(target)
        return self.decode(ops)

    def stepper(self, source: Tensor, source_present: Tensor) -> Callable[[Tensor], Tensor]:
        """A function from each sentence's next token to the logits of the one after."""
        self.encode(ops := PaddedOps(self.config, source, source_present))

        def step(tokens: Tensor) -> Tensor:
            ops.feed(tokens[:, None])
            return self.output(self.decode(ops)[:, 0])

        return step
