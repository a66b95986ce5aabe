"""A side as a neural model reads it, and the way from its tokens back to the caller's words."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from wordferry.base.errors import InputTooLongError, quoted
from wordferry.base.results import ResultWarning, Segment, Span, WarningCode
from wordferry.engine.graph import Array
from wordferry.models.links.posteriors import Posteriors

MAX_TOKENS = 8192


@dataclass(frozen=True, slots=True)
class Tokens:
    segment: Segment
    ids: Sequence[int]
    spans: Sequence[Span]
    unreadable: Sequence[Span]

    def __post_init__(self) -> None:
        if len(self.ids) > MAX_TOKENS:
            raise InputTooLongError(
                f"A side has {len(self.ids):,} tokens and the limit is {MAX_TOKENS:,}. Align it in "
                "sentences or paragraphs."
            )


def to_words(
    weights: Array,
    null: float,
    source: Tokens,
    target: Tokens,
    model: str,
    windowed: bool,
    refine: Callable[[Array, float], Array] = lambda weights, null: weights,
) -> Posteriors:
    """Makes distributions of the weights [source token, target token], with `null` for no word.

    A pair of words has the sum of its tokens' weights, which `refine` may then change.
    """
    pooled = np.zeros((len(source.segment.spans), len(target.segment.spans)), np.float32)
    source_words, rows, row_starts = _overlaps(source)
    target_words, columns, column_starts = _overlaps(target)
    if len(rows) and len(columns):
        by_source = np.add.reduceat(weights[rows], row_starts, axis=0)
        cells = source_words[:, None], target_words
        pooled[cells] = np.add.reduceat(by_source[:, columns], column_starts, axis=1)
    pooled = refine(pooled, null)
    forward = pooled / (pooled.sum(axis=0) + np.float32(null))
    reverse = pooled / (pooled.sum(axis=1, keepdims=True) + np.float32(null))
    warnings = [
        ResultWarning(
            WarningCode.UNKNOWN_INPUT,
            f"{model} cannot read {quoted(side.segment.text[slice(*span)])}, so check the links "
            "there.",
            *((span, None) if side is source else (None, span)),
        )
        for side in (source, target)
        for span in side.unreadable
    ]
    if windowed:
        message = f"The pair is too long for {model} to align at once, so it went in parts."
        warnings.append(ResultWarning(WarningCode.WINDOWED, message))
    return Posteriors(forward, reverse, tuple(warnings))


def _overlaps(side: Tokens) -> tuple[Array, Array, Array]:
    """The words that have tokens, all their tokens word by word, and where each word's start.

    A token can be part of several words, as `."` is. One that is only a space is in none.
    """
    spans = (chain.from_iterable(each) for each in (side.segment.spans, side.spans))
    words, tokens = (np.fromiter(each, np.int64).reshape(-1, 2) for each in spans)
    firsts = np.maximum.accumulate(tokens[:, 1]).searchsorted(words[:, 0], "right")
    counts = tokens[:, 0].searchsorted(words[:, 1]) - firsts
    covered = (counts > 0).nonzero()[0]
    firsts, counts = firsts[covered], counts[covered]
    starts = counts.cumsum() - counts
    return covered, np.arange(counts.sum()) + (firsts - starts).repeat(counts), starts
