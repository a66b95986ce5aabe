"""Lays packed rows out on the grid of [sentence, query] that attention needs."""

from collections.abc import Sequence

import numpy as np

from wordferry.engine.graph import Array

# ONNX Runtime rounds attention differently when a whole batch has one query per sentence. With at
# least two, a sentence's arithmetic is the same whatever else is in the batch.
MIN_WIDTH = 2


def layout(places: Array, sentences: int, width: int) -> Array:
    """The row for each cell of the grid. Cells that have none repeat row 0 and are ignored."""
    rows = np.zeros(sentences * width, np.int64)
    rows[places] = np.arange(len(places))
    return rows.reshape(sentences, width)


def pack(sentences: Sequence[Sequence[int]]) -> tuple[dict[str, Array], Array]:
    """The inputs that every encoder graph has, and which cells of its grid hold a token."""
    lengths = np.array([len(sentence) for sentence in sentences], np.int32)
    width = max(MIN_WIDTH, int(lengths.max()))
    present = np.arange(width) < lengths[:, None]
    places = np.flatnonzero(present)
    inputs = {
        "tokens": np.array([token for sentence in sentences for token in sentence], np.int64),
        "positions": places % width,
        "layout": layout(places, len(sentences), width),
        "places": places,
        "last": lengths - 1,
        "total": np.array(width, np.int32),
    }
    return inputs, present
