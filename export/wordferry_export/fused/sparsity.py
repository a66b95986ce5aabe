"""Finds the feed-forward layers whose ReLU lets few values through."""

from contextlib import ExitStack
from functools import partial

import torch
from torch import Tensor, nn

from wordferry_export.models.transformer import Layer, Transformer

_SPARSE = 0.2  # an active input costs four times what it costs in a dense product
_SENTENCES, _TOKENS = 4, 32


@torch.no_grad()
def sparse_layers(model: Transformer) -> set[Layer]:
    """Judged on random tokens. A wrong guess costs only speed."""
    config, found = model.config, set[Layer]()
    if config.activation != "relu" or config.gated:
        return found

    def look(layer: Layer, _: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        if (inputs[0] > 0).float().mean() < _SPARSE:
            found.add(layer)

    shape, generator = (_SENTENCES, min(_TOKENS, config.max_positions)), torch.Generator()
    source = torch.randint(config.source_vocabulary, shape, generator=generator)
    target = torch.randint(config.target_vocabulary, shape, generator=generator)
    with ExitStack() as hooks:
        for layer in (*model.encoder_layers, *model.decoder_layers):
            output = layer.feed_forward.output
            hooks.enter_context(output.register_forward_pre_hook(partial(look, layer)))
        model.eval().features(source, torch.ones(shape, dtype=torch.bool), target)
    return found
