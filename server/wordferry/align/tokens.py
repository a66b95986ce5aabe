"""A side as a neural model reads it, and the way from its tokens back to the caller's words."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wordferry.align.posteriors import Posteriors
from wordferry.engine.graph import Array
from wordferry.errors import InputTooLongError, quoted
from wordferry.results import ResultWarning, Segment, Span, WarningCode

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

    def _overlaps(self) -> tuple[Array, Array, Array]:
        """The words that have tokens, all their tokens word by word, and how many each has.

        A token can be part of several words, as `."` is. One that is only a space is in none.
        """
        words, tokens = np.array(self.segment.spans), np.array(self.spans).reshape(-1, 2)
        firsts = np.searchsorted(np.maximum.accumulate(tokens[:, 1]), words[:, 0], side="right")
        counts = np.searchsorted(tokens[:, 0], words[:, 1]) - firsts
        covered = np.flatnonzero(counts > 0)
        firsts, counts = firsts[covered], counts[covered]
        listed = np.arange(counts.sum()) + np.repeat(firsts - (counts.cumsum() - counts), counts)
        return covered, listed, counts


def to_words(
    weights: Array, null: float, source: Tokens, target: Tokens, model: str, windowed: bool
) -> Posteriors:
    """Makes distributions of the weights [source token, target token], with `null` for no word.

    A word's distribution is the mean of its tokens', and its probability is the sum of theirs.
    """
    forward = np.zeros((len(source.segment.spans), len(target.segment.spans)), np.float32)
    reverse = forward.copy()
    source_words, rows, source_counts = source._overlaps()
    target_words, columns, target_counts = target._overlaps()
    if len(rows) and len(columns):
        for into, axis, counts in (
            (forward, 0, target_counts),
            (reverse, 1, source_counts[:, None]),
        ):
            shares = weights / (weights.sum(axis=axis, keepdims=True) + np.float32(null))
            shares = np.add.reduceat(shares[rows], source_counts.cumsum() - source_counts, axis=0)
            shares = np.add.reduceat(shares[:, columns], target_counts.cumsum() - target_counts, 1)
            into[np.ix_(source_words, target_words)] = np.minimum(shares / counts, 1)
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
        message = f"The pair is longer than {model} reads at once, so it was aligned in parts."
        warnings.append(ResultWarning(WarningCode.WINDOWED, message))
    return Posteriors(forward, reverse, tuple(warnings))
