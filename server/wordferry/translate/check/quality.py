"""Scores a translation from 0 to 1, by what decoding has given for free."""

import math

from wordferry.engine.backend import Decoded
from wordferry.models.model import Model

_SPREAD = 1.5  # a power, which takes a model's doubtful sentences under one half
_WARNED = 0.4  # each warning adds this share to the doubt, as models differ in their usual doubt
_NO_PROBABILITIES = 0.25  # a phrase-based model's doubt, since its scores are of another kind


def quality(model: Model, decoded: Decoded, warnings: int) -> float:
    """By the mean of the tokens' probabilities, which a rare word sways less than their product."""
    doubt = _NO_PROBABILITIES
    if model.family.token_by_token and (scores := decoded.log_probabilities):
        doubt = max(1 - sum(map(math.exp, scores)) / len(scores), 0.0)
    return math.pow(max(1 - doubt * (1 + _WARNED * warnings), 0.0), _SPREAD)
