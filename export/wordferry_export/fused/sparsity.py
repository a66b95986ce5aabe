"""Finds the feed-forward layers whose ReLU lets few values through."""

from contextlib import ExitStack
from functools import partial

import torch
from torch import Tensor, nn

from wordferry_export.models.layers import Block
from wordferry_export.models.transformer import Transformer

_SPARSE = 0.2  # an active input costs four times what it costs in a dense product
_SENTENCES, _TOKENS = 4, 32


@torch.no_grad()
def sparse_blocks(model: Transformer) -> set[Block]:
    """Judged on random tokens. A wrong guess costs only speed."""
    config, found = model.config, set[Block]()
    if config.activation != "relu" or config.gated:
        return found

    def look(block: Block, _: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        if (inputs[0] > 0).float().mean() < _SPARSE:
            found.add(block)

    shape, generator = (_SENTENCES, min(_TOKENS, config.max_positions)), torch.Generator()
    source = torch.randint(config.source_vocabulary, shape, generator=generator)
    target = torch.randint(config.target_vocabulary, shape, generator=generator)
    with ExitStack() as hooks:
        for layer in (*model.encoder_layers, *model.decoder_layers):
            block = layer.feed_forward
            hooks.enter_context(block.output.register_forward_pre_hook(partial(look, block)))
        model.eval().features(source, torch.ones(shape, dtype=torch.bool), target)
    return found
