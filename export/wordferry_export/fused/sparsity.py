"""Finds the feed-forward layers whose ReLU lets few values through."""

import numpy as np

from wordferry_export.models.network import Network
from wordferry_export.models.plain import PlainOps

_SPARSE = 0.27  # an active input costs three to four times what it costs in a dense product
_TOKENS = 64


def sparse_blocks(network: Network) -> set[str]:
    """Judged on random tokens. A wrong guess costs only speed."""
    config = network.config
    if config.activation != "relu" or config.gated:
        return set()
    generator, length = np.random.default_rng(0), min(_TOKENS, config.max_positions)
    sizes = (config.source_vocabulary, config.target_vocabulary)
    (ops := PlainOps(network)).logits(
        *(generator.integers(size, size=length).tolist() for size in sizes)
    )
    return {
        block
        for block, share in ops.active.items()
        if block.endswith("feed_forward") and share < _SPARSE
    }
