"""Tunes the feature weights for BLEU on development text.

Each round decodes n-best lists, adds them to the earlier ones, and climbs the BLEU that is expected
if a translation is drawn from them by its score (Smith and Eisner's minimum risk).
"""

import logging
import time
from collections.abc import Sequence

import numpy as np
from sacrebleu.metrics.bleu import BLEU
from tqdm import tqdm

from wordferry.engine.graph import Array
from wordferry.models.phrase import words as spelling
from wordferry.models.phrase.decoder import FEATURES, Decoder, Pruning, cased
from wordferry.text.tables.corpus import TextPair
from wordferry_export.statistical.threads import in_order

logger = logging.getLogger(__name__)

UNTUNED = dict(zip(FEATURES, (0.2, 0.2, 0.2, 0.2, 0.7, 0.0, -5.0, 0.5, -0.3), strict=True))

_N_BEST, _CHUNK = 40, 20
_STEPS, _RATE, _SHARPNESS = 200, 0.02, 3.0
_PULL = 0.02  # towards the round's first weights, since the lists say little about distant ones
_ORDERS = 4


class _Lists:
    """One sentence's translations so far."""

    def __init__(self, pair: TextPair, bleu: BLEU) -> None:
        self.source, self._reference, self._bleu = spelling.split(pair.source), pair.target, bleu
        self.rows: dict[tuple[str, bytes], Array] = {}  # its features, then BLEU's statistics
        self._statistics: dict[str, list[int]] = {}

    def add(self, words: list[str], features: Array) -> Array:
        text = spelling.join(cased(words, self.source))
        if text not in self._statistics:
            found = self._bleu.corpus_score([text], [[self._reference]])
            self._statistics[text] = [*found.counts, *found.totals, found.ref_len]
        row = self.rows[text, features.tobytes()] = np.append(features, self._statistics[text])
        return row


def tune(
    decoder: Decoder,
    dev: Sequence[TextPair],
    bleu: BLEU,
    rounds: int,
    threads: int | None,
    deadline: float,
) -> tuple[dict[str, float], float]:
    """The weights that decoded best, and their BLEU. No round starts after `deadline`."""
    lists, weights = [_Lists(pair, bleu) for pair in dev], UNTUNED
    chunks = [(start, start + _CHUNK) for start in range(0, len(dev), _CHUNK)]

    def decode(start: int, end: int) -> Array:
        total = np.zeros(2 * _ORDERS + 1)
        for each in lists[start:end]:
            found = decoder.translate(each.source, weights, Pruning(), 1 if last else _N_BEST)
            rows = [each.add(one.words, one.features.sum(axis=0)) for one in found]
            total += rows[0][len(FEATURES) :]
        return total

    best = (weights, -1.0)
    for number in range(rounds + 1):
        last = number == rounds or time.monotonic() > deadline
        totals = tqdm(
            in_order(decode, chunks, threads), total=len(chunks), disable=None, leave=False
        )
        score = _bleu(np.sum(list(totals), axis=0).astype(int).tolist())
        logger.info("After %d round(s) of tuning, development BLEU is %.1f.", number, score)
        best = max(best, (weights, score), key=lambda found: found[1])
        if last:
            break
        weights = dict(
            zip(FEATURES, _climb(lists, np.array([*weights.values()])).tolist(), strict=True)
        )
    if number < rounds:
        logger.warning("Time ran out after %d of %d rounds.", number, rounds)
    return best


def _bleu(totals: list[int]) -> float:
    matches, ngrams, reference = totals[:_ORDERS], totals[_ORDERS:-1], totals[-1]
    return BLEU.compute_bleu(matches, ngrams, ngrams[0], reference, "exp").score


def _log_bleu(totals: Array) -> tuple[float, Array]:
    """From the summed matches, n-grams and reference length; and its gradient."""
    totals = np.maximum(totals, 0.1)
    matches, ngrams, reference = totals[:_ORDERS], totals[_ORDERS:-1], totals[-1]
    value = np.log(matches / ngrams).mean()
    gradient = np.concatenate([1 / matches, -1 / ngrams, [0]]) / _ORDERS
    if ngrams[0] < reference:
        value += 1 - reference / ngrams[0]
        gradient[_ORDERS] += reference / ngrams[0] ** 2
    return value, gradient


def _climb(lists: Sequence[_Lists], first: Array) -> Array:
    """Adam, on the logarithm of the expected BLEU."""
    sizes = np.array([len(each.rows) for each in lists])
    starts = sizes.cumsum() - sizes
    rows = np.array([row for each in lists for row in each.rows.values()])
    features, statistics = rows[:, : len(FEATURES)].copy(), rows[:, len(FEATURES) :].copy()
    weights, mean, square = first.copy(), np.zeros_like(first), np.zeros_like(first)
    for step in range(1, _STEPS + 1):
        scores = _SHARPNESS * features @ weights
        shares = np.exp(scores - np.maximum.reduceat(scores, starts).repeat(sizes))
        shares /= np.add.reduceat(shares, starts).repeat(sizes)
        gains = statistics @ _log_bleu(shares @ statistics)[1]
        gains -= np.add.reduceat(shares * gains, starts).repeat(sizes)
        gradient = _SHARPNESS * (shares * gains) @ features - _PULL * (weights - first)
        mean += 0.1 * (gradient - mean)
        square += 0.01 * (gradient**2 - square)
        direction = mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.99**step)) + 1e-9)
        weights += _RATE * (1 - step / _STEPS) * direction
    return weights.round(5)
