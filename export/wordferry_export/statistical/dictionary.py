"""Lists the translations that an aligner has learned."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from wordferry.models.statistical.parameters import FORWARD, REVERSE, Parameters


def entries(
    parameters: Parameters, direction: Literal["forward", "reverse", "average"], least: float
) -> Iterator[tuple[str, str, float]]:
    """(given word, translation, probability), common words and likely translations first.

    These are EM's own estimates, without the smoothing that alignment adds. Only "reverse" has
    target words as the given ones.
    """
    pairs, linked = parameters.counts.pairs, parameters.counts.linked.astype(np.float64)
    forward, reverse = (
        linked[:, side]
        / np.maximum(np.bincount(pairs[:, side], linked[:, side]), 1e-30)[pairs[:, side]]
        for side in (FORWARD, REVERSE)
    )
    values = {"forward": forward, "reverse": reverse, "average": (forward + reverse) / 2}[direction]
    sides = [(parameters.source.words, pairs[:, 0]), (parameters.target.words, pairs[:, 1])]
    (given, given_ids), (other, other_ids) = sides[::-1] if direction == "reverse" else sides
    order = np.lexsort((-values, given_ids))
    for row in order[(values[order] >= least) & (values[order] > 0)].tolist():
        yield given[given_ids[row]], other[other_ids[row]], float(values[row])
