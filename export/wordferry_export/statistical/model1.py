"""Exact EM for IBM Model 1 in one direction, over every pair of words that meet in a sentence.

The model ignores word order, so an iteration goes word by word instead of sentence by sentence:
it spreads one word's row of the table out in a dense array, and visits that word's sentences.
Nothing is hashed, and no two threads write to the same row.
"""

import math
from itertools import pairwise

import numpy as np

from wordferry.engine.graph import Array
from wordferry.models.statistical.compiled import compiled
from wordferry.models.statistical.table import Sentences
from wordferry_export.statistical.threads import in_order

_TASKS = 64


class Model1:
    """Learns P(generated word | given word). NULL is the given word after the last.

    In EM, each generated word spreads one count over the given words of its sentence. With
    `given_spreads`, each given word spreads one over the generated words instead.
    """

    def __init__(
        self,
        given: Sentences,
        generated: Sentences,
        null: bool,
        given_spreads: bool,
        threads: int | None,
    ) -> None:
        if null:
            given = _with_word(given, int(given.tokens.max()) + 1)
        rows, self._columns = (given, generated) if given_spreads else (generated, given)
        self._given_spreads = given_spreads
        self._threads = threads
        self._occurrences = _invert(rows, int(rows.tokens.max()) + 1)
        self._width = int(self._columns.tokens.max()) + 1
        self._start = 1 / (int(generated.tokens.max()) + 1)
        self._totals: Array | None = None  # of each given word's counts
        bounds = self._occurrences.starts
        cuts = np.searchsorted(bounds, np.linspace(0, bounds[-1], _TASKS + 1))
        self._ranges = list(pairwise(np.unique(cuts).tolist()))

        def meet(first: int, end: int) -> Sentences:
            return _meet(self._occurrences, self._columns, first, end, self._width)

        # For each range of rows: the columns of each row, and their counts.
        firsts = [first for first, _ in self._ranges]
        self._met = dict(zip(firsts, in_order(meet, self._ranges, threads), strict=True))
        self._counts = {k: np.ones(len(met.tokens), np.float32) for k, met in self._met.items()}

    def iterate(self) -> float:
        """Returns the log-likelihood for each spreading word, as it was before this iteration."""
        scales = [np.ones(len(self._occurrences.starts) - 1), np.ones(self._width)]
        scales[not self._given_spreads] *= self._start if self._totals is None else 1 / self._totals

        def expect(first: int, end: int) -> tuple[float, Array]:
            table = (self._met[first], self._counts[first], first)
            return _expect(self._occurrences, self._columns, *table, scales[0], scales[1])

        likelihood, totals = 0.0, np.zeros(self._width)
        for part, counts in in_order(expect, self._ranges, self._threads):
            likelihood += part
            totals += counts
        self._totals = np.diff(self._occurrences.starts) if self._given_spreads else totals
        return likelihood / len(self._occurrences.tokens)

    def counts(self, least: float) -> tuple[Array, Array, Array]:
        """Given words, generated words and counts, where a count is `least` of either word's."""
        row_totals = np.diff(self._occurrences.starts)
        column_totals = np.zeros(self._width)
        for first, met in self._met.items():
            column_totals += np.bincount(met.tokens, self._counts[first], self._width)
        parts = []
        for first, met in self._met.items():
            counts, sizes = self._counts[first], np.diff(met.starts)
            rows = np.repeat(np.arange(first, first + len(sizes), dtype=np.int32), sizes)
            kept = counts >= least * np.minimum(row_totals[rows], column_totals[met.tokens])
            parts.append((rows[kept], met.tokens[kept], counts[kept]))
        rows, columns, counts = map(np.concatenate, zip(*parts, strict=True))
        return (rows, columns, counts) if self._given_spreads else (columns, rows, counts)


def _with_word(sentences: Sentences, word: int) -> Sentences:
    """Adds a word to each sentence that has any."""
    filled = np.diff(sentences.starts) > 0
    tokens = np.insert(sentences.tokens, sentences.starts[1:][filled], word)
    return Sentences(tokens, sentences.starts + np.concatenate([[0], np.cumsum(filled)]))


def _invert(sentences: Sentences, words: int) -> Sentences:
    """For each word, the sentence of each of its occurrences."""
    starts = np.concatenate([[0], np.cumsum(np.bincount(sentences.tokens, minlength=words))])
    found = np.empty(len(sentences.tokens), np.int32)
    _distribute(sentences, starts.copy(), found)
    return Sentences(found, starts)


@compiled
def _distribute(sentences: Sentences, ends: Array, found: Array) -> None:
    for sentence in range(len(sentences.starts) - 1):
        for word in sentences.tokens[sentences.starts[sentence] : sentences.starts[sentence + 1]]:
            found[ends[word]] = sentence
            ends[word] += 1


@compiled
def _meet(
    occurrences: Sentences, columns: Sentences, first: int, end: int, width: int
) -> Sentences:
    """For each row in a range, the columns that share a sentence with it."""
    last_row = np.zeros(width, np.int64)
    starts = np.zeros(end - first + 1, np.int64)
    met = np.empty(0, np.int32)
    for filling in range(2):  # count them first
        size = 0
        last_row[:] = -1
        for row in range(first, end):
            for sentence in occurrences.tokens[
                occurrences.starts[row] : occurrences.starts[row + 1]
            ]:
                for token in range(columns.starts[sentence], columns.starts[sentence + 1]):
                    column = columns.tokens[token]
                    if last_row[column] != row:
                        last_row[column] = row
                        if filling:
                            met[size] = column
                        size += 1
            starts[row - first + 1] = size
        if not filling:
            met = np.empty(size, np.int32)
    return Sentences(met, starts)


@compiled
def _expect(
    occurrences: Sentences,
    columns: Sentences,
    met: Sentences,
    counts: Array,
    first: int,
    row_scales: Array,
    column_scales: Array,
) -> tuple[float, Array]:
    """Replaces the counts of some rows. Returns their log-likelihood and each column's total."""
    width = len(column_scales)
    probabilities, weights, totals = np.empty(width), np.zeros(width), np.zeros(width)
    tokens, likelihood = columns.tokens, 0.0
    for row in range(first, first + len(met.starts) - 1):
        entries = range(met.starts[row - first], met.starts[row - first + 1])
        for entry in entries:
            column = met.tokens[entry]
            probabilities[column] = counts[entry] * row_scales[row] * column_scales[column]
        for sentence in occurrences.tokens[occurrences.starts[row] : occurrences.starts[row + 1]]:
            start, end = (
                np.uint64(columns.starts[sentence]),
                np.uint64(columns.starts[sentence + 1]),
            )
            total = 0.0
            for token in range(start, end):
                total += probabilities[np.uint32(tokens[token])]
            likelihood += math.log(total / (end - start))
            weight = 1 / total
            for token in range(start, end):
                weights[np.uint32(tokens[token])] += weight
        for entry in entries:
            column = met.tokens[entry]
            counts[entry] = max(probabilities[column] * weights[column], 1e-30)
            totals[column] += counts[entry]
            weights[column] = 0
    return likelihood, totals
