"""Smooths expected counts into translation probabilities for any two words, seen or not.

A word that was rarely seen leans on the words with its stem, and a stem that was rarely seen
leans on spelling: it probably translates to the same letters.
"""

import math
from collections.abc import Sequence

import numpy as np

from wordferry.engine.graph import Array
from wordferry.models.statistical import spelling
from wordferry.models.statistical.parameters import Counts, Vocabulary
from wordferry.models.statistical.table import Sentences, Words, build_table, look_up, probabilities

# In links: what a word's stem weighs beside the word's own counts. A corpus of n words has
# √n × _SMOOTHING_GROWTH if that is less, or a small one would learn nothing.
_SMOOTHING = 100.0
_SMOOTHING_GROWTH = 0.15
_STEM_SMOOTHING = 0.3  # of that: what spelling weighs beside a stem's own counts
_LIKENESS = 0.3  # the probability that an unseen stem translates to itself


class Stems:
    """Numbers the stems of two vocabularies."""

    def __init__(self, source: Vocabulary, target: Vocabulary) -> None:
        self.vocabularies = (source, target)
        self.ids: dict[str, int] = {}
        self.of_words = [
            np.array(
                [self.ids.setdefault(spelling.stem(w), len(self.ids)) for w in side.words], np.int32
            )
            for side in self.vocabularies
        ]


class Lexicon:
    def __init__(self, stems: Stems, counts: Counts) -> None:
        self._stems = stems
        size = len(stems.ids) + 1  # the last stands for every unseen stem
        source, target = (stems.of_words[side][counts.pairs[:, side]] for side in (0, 1))
        keys, rows = np.unique(source.astype(np.int64) * size + target, return_inverse=True)
        stem_pairs = np.stack(np.divmod(keys, size), axis=1).astype(np.int32)
        word_values, stem_values = [], []
        self._sides: list[_Side] = []
        for side, unlinked in enumerate((counts.source_unlinked, counts.target_unlinked)):
            vocabulary, linked = stems.vocabularies[side], counts.linked[:, side]
            growing = math.sqrt(vocabulary.frequencies.sum() + 1) * _SMOOTHING_GROWTH
            smoothing = min(_SMOOTHING, growing)
            ids, stem_ids = counts.pairs[:, side], stem_pairs[:, side]
            values, spare = _smooth(ids, linked, len(vocabulary.words) + 1, smoothing)
            word_values.append(values)
            by_stem = np.bincount(rows, linked, len(keys))
            values, stem_spare = _smooth(stem_ids, by_stem, size, smoothing * _STEM_SMOOTHING)
            stem_values.append(values)
            self._sides.append(_Side(vocabulary, stems.of_words[side], unlinked, spare, stem_spare))
        sources = len(stems.vocabularies[0].words) + 1
        self._words = build_table(counts.pairs, np.stack(word_values, axis=1), sources)
        self._stem_table = build_table(stem_pairs, np.stack(stem_values, axis=1), size)

    def known(self, side: int, words: Array) -> Words:
        """Describes words of a side's vocabulary, given by id."""
        return self._sides[side].describe(words, self._stems.of_words[side][words])

    def described(self, side: int, words: Sequence[int], stems: Sequence[int]) -> Words:
        """Describes words by id and stem, which may both be past the last."""
        return self._sides[side].describe(np.array(words, np.int32), np.array(stems, np.int32))

    def probabilities(
        self, source: Words, target: Words, source_starts: Array, target_starts: Array
    ) -> tuple[Array, Array]:
        """For the cells of each pair's [source word, target word] grid, laid end to end.

        Returns [direction, cell], and each cell's row in the counts: past the last if it has none.
        """
        cells = int(np.diff(source_starts) @ np.diff(target_starts))
        word_rows, stem_rows = (
            look_up(table, Sentences(a, source_starts), Sentences(b, target_starts), cells)
            for table, a, b in (
                (self._words, source.word, target.word),
                (self._stem_table, source.stem, target.stem),
            )
        )
        values = (self._words.values, word_rows, self._stem_table.values, stem_rows)
        starts = (source_starts, target_starts)
        return probabilities(*values, source, target, *starts, np.float32(_LIKENESS)), word_rows


def _smooth(given: Array, counts: Array, size: int, smoothing: float) -> tuple[Array, Array]:
    """Each count's part of its given word's probability, and the part that each word has spare."""
    totals = np.bincount(given, counts, size) + smoothing
    return counts / totals[given], smoothing / totals


class _Side:
    """One language's figures by word and by stem. The last of each is for the unseen."""

    def __init__(
        self, vocabulary: Vocabulary, stems: Array, unlinked: Array, spare: Array, stem_spare: Array
    ) -> None:
        frequencies = np.append(vocabulary.frequencies, 1)
        stem_frequencies = np.bincount(stems, vocabulary.frequencies, len(stem_spare)) + 1.0
        prior = frequencies / frequencies.sum()
        null = (np.append(unlinked, 0) + prior) / (unlinked.sum() + 1)
        stem_prior = (1 - _LIKENESS) * stem_frequencies / frequencies.sum()
        self._by_word = np.array([spare, frequencies, null], np.float32)
        self._by_stem = np.array([stem_spare, stem_frequencies, stem_prior], np.float32)

    def describe(self, words: Array, stems: Array) -> Words:
        spare, frequency, null = self._by_word.take(words, axis=1)
        stem_spare, stem_frequency, stem_prior = self._by_stem.take(stems, axis=1, mode="clip")
        return Words(words, stems, spare, stem_spare, stem_prior, frequency / stem_frequency, null)
