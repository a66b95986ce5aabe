"""Keeps the links of a long pair near the path that its confident links trace.

In a paragraph, a common word has many likely partners, and only one is in the right sentence.
"""

import numpy as np

from wordferry.engine.graph import Array

_SHORT = 64  # tokens; a pair this short is left alone
_RADIUS = 8  # tokens
_ROUNDS = 2
_OFF_PATH = 0.01
# In nats, for a link at each of the places around another.
_NEIGHBOURS = np.pad([[0.5, 2, 1.2], [2, 0, 2], [1.2, 2, 0.5]], 1, constant_values=1.2)


def mutual(weights: Array, null: float) -> Array:
    """The product of a link's two probabilities."""
    product: Array = weights / (weights.sum(axis=0) + np.float32(null))
    product *= weights
    product /= weights.sum(axis=1, keepdims=True) + np.float32(null)
    return product


def favour_phrases(weights: Array, null: float) -> Array:
    """Of words. A link is likelier beside another, as the words of one phrase stay together."""
    favoured = weights
    for _ in range(_ROUNDS if weights.size else 0):
        linked = np.pad(mutual(favoured, null), 2)
        linked[1, 1] = linked[-2, -2] = 1  # the sentences start and end together
        favoured = np.zeros_like(weights)
        for (row, column), bonus in np.ndenumerate(_NEIGHBOURS):
            favoured += float(bonus) * linked[row:, column:][: len(weights), : weights.shape[1]]
        np.exp(favoured, out=favoured)
        favoured *= weights
    return favoured


def near_path(weights: Array, null: float) -> Array:
    focused = weights
    for _ in range(_ROUNDS if weights.size and max(weights.shape) > _SHORT else 0):
        density = mutual(focused, null)
        for _ in range(4):  # twice along each axis
            density = _blur(density).T
        np.maximum(density, 1e-6, out=density)
        by_row, by_column = density.max(axis=1, keepdims=True), density.max(axis=0)
        density /= np.sqrt(by_row)
        density /= np.sqrt(by_column)
        density += _OFF_PATH
        focused = np.square(density, out=density)
        focused *= weights
    return focused


def _blur(matrix: Array) -> Array:
    """Sums each row's cells within the radius."""
    sums = np.pad(matrix, [(0, 0), (_RADIUS + 1, _RADIUS)])
    np.cumsum(sums, axis=1, out=sums)
    blurred: Array = sums[:, 2 * _RADIUS + 1 :] - sums[:, : -2 * _RADIUS - 1]
    return blurred
