"""Rounds weights to int8, for both kinds of graph.

A few of a layer's inputs are far larger than the rest and have small weights, and they would set
the scale of every row. So each column's size moves from the weights to the inputs. In the output
layer, that cuts the KL divergence from fp32 about tenfold, on t5-small and flan-t5-small.
"""

import numpy as np

from wordferry.engine.graph import Array

TINY = np.float32(1e-30)


def column_sizes(weight: Array) -> Array:
    sizes: Array = np.maximum(np.sqrt(np.square(weight).mean(axis=0)), TINY)
    return sizes


def quantize_weight(weight: Array) -> tuple[Array, Array]:
    """[output, input] -> its int8 values and each output's scale.

    Without VNNI, x86 multiplies uint8 by int8 two neighbours at a time and clips their sum to 16
    bits. 255 × 128 fits, so the scale keeps the sum of each such pair of weights within ±128.
    That costs about half a bit, where 7-bit weights cost a whole one.
    """
    even = weight.shape[1] // 2 * 2
    pairs = weight[:, 0:even:2] + weight[:, 1:even:2]
    largest = np.maximum(np.abs(weight).max(axis=1), np.abs(pairs).max(axis=1, initial=0))
    return round_rows(weight, largest)  # rounding adds at most 1 to a pair's 127


def round_rows(rows: Array, largest: Array) -> tuple[Array, Array]:
    scales = np.maximum(largest / np.float32(127), TINY)
    return np.rint(rows / scales[:, None]).astype(np.int8), scales
