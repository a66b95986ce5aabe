"""Lays packed rows out on the grid of [sentence, query] that attention needs."""

from collections.abc import Sequence

import numpy as np

from wordferry.engine.graph import Array

# ONNX Runtime rounds attention differently when a whole batch has one query per sentence. With at
# least two, a sentence's arithmetic is the same whatever else is in the batch.
MIN_WIDTH = 2


def pack(sentences: Sequence[Sequence[int]]) -> tuple[dict[str, Array], Array]:
    """The inputs that every encoder graph has, and which cells of its grid hold a token."""
    lengths = np.array([len(sentence) for sentence in sentences], np.int32)
    width = max(MIN_WIDTH, int(lengths.max()))
    present = np.arange(width) < lengths[:, None]
    places, layout = np.flatnonzero(present), np.zeros(present.shape, np.int64)
    layout[present] = np.arange(len(places))  # cells that have no row repeat row 0
    inputs: dict[str, Array] = {
        "tokens": np.array([token for sentence in sentences for token in sentence], np.int64),
        "positions": places % width,
        "layout": layout,
        "places": places,
        "last": lengths - 1,
    }
    return inputs, present
