"""Translates a sentence's words: collects its options, searches, and says what each phrase cost."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from wordferry.base.results import Span
from wordferry.engine.graph import Array
from wordferry.models.phrase import words as spelling
from wordferry.models.phrase.lattice import best_paths
from wordferry.models.phrase.ngrams import UNKNOWN, LanguageModel
from wordferry.models.phrase.search import Options, Search, language_scores, search
from wordferry.models.phrase.table import SCORES, PhraseTable
from wordferry.models.phrase.trie import NONE

FEATURES = (*SCORES, "words", "phrases", "copied", "language_model", "distortion")
WORDS, PHRASES, COPIED, LANGUAGE_MODEL, DISTORTION = range(len(SCORES), len(FEATURES))
_LONGEST_ABBREVIATION = 3


@dataclass(frozen=True, slots=True)
class Pruning:
    stack_size: int = 100
    options: int = 20  # for each span
    margin: float = 2.0  # in nats of the language model; see Search


@dataclass(frozen=True, slots=True)
class Derivation:
    """A translation, phrase by phrase in its own order."""

    spans: list[Span]  # in source words
    targets: list[list[str]]
    pairs: list[int]  # in the table; NONE for a copy
    features: Array  # [phrase, FEATURES]

    @property
    def words(self) -> list[str]:
        return [word for target in self.targets for word in target]


@dataclass(frozen=True, slots=True)
class _Candidates:
    pairs: Array
    starts: Array
    ends: Array
    words: Array  # a copied word that no table has is numbered on from the table's
    features: Array


class Decoder:
    """Threads may share one."""

    def __init__(self, table: PhraseTable, model: LanguageModel, distortion_limit: int) -> None:
        self.table = table
        self.distortion_limit = distortion_limit
        self._automaton = model.automaton()
        self._sources = {word: index for index, word in enumerate(table.source_words)}
        self._targets = {word: index for index, word in enumerate(table.target_words)}
        self._known = {word: index for index, word in enumerate(model.words)}
        self._language_ids = np.array([*map(self._language_id, table.target_words)], np.int32)

    def translate(
        self,
        source: Sequence[str],
        weights: Mapping[str, float],
        pruning: Pruning,
        n_best: int = 1,
        kept: Sequence[Span] = (),
        in_order: bool = False,
        banned: Collection[int] = (),
    ) -> list[Derivation]:
        """The best distinct translations. Each `kept` span is copied whole.

        The table's `banned` pairs are not used.
        """
        vector = np.array([weights[name] for name in FEATURES])
        strangers = [*dict.fromkeys(word for word in source if word not in self._targets)]
        found = self._candidates(source, strangers, kept, banned)
        others = np.array([*map(self._language_id, strangers), NONE], np.int32)
        ids, known = found.words, len(self._language_ids)
        new = (ids >= known) | (ids == NONE)
        language = self._language_ids[np.where(new, 0, ids)]
        language[new] = others[np.maximum(ids[new] - known, NONE)]
        scores = (found.features * vector).sum(axis=1)
        alone = language_scores(self._automaton, 0, language).sum(axis=1)
        estimates = scores + vector[LANGUAGE_MODEL] * alone
        order = np.lexsort((-estimates, found.ends, found.starts))
        ranges = _ranges(found.starts[order], found.ends[order], pruning.options)
        how = Search(
            vector[LANGUAGE_MODEL],
            vector[DISTORTION],
            0 if in_order else self.distortion_limit,
            pruning.stack_size,
            pruning.margin * abs(vector[LANGUAGE_MODEL]),
        )
        options = Options(ranges, language[order], scores[order], estimates[order])
        paths = best_paths(*search(options, self._automaton, how), ids[order])
        return [
            self._derivation(found, order[path], language, source) for path in islice(paths, n_best)
        ]

    def source_id(self, word: str) -> int:
        """A new word in capitals is a known one stressed, unless it may be an abbreviation."""
        key = spelling.key(word)
        stressed = key not in self._sources and len(key) > _LONGEST_ABBREVIATION
        return self._sources.get(key.lower() if stressed else key, NONE)

    def _language_id(self, word: str) -> int:
        """A language model that was made elsewhere has no joiners."""
        known = self._known
        return known[word] if word in known else known.get(spelling.bare(word), known[UNKNOWN])

    def _candidates(
        self,
        source: Sequence[str],
        strangers: list[str],
        kept: Sequence[Span],
        banned: Collection[int],
    ) -> _Candidates:
        table = self.table
        looked_up = np.array([*map(self.source_id, source)])
        free = np.ones(len(source), bool)
        for start, end in kept:
            looked_up[start:end], free[start:end] = NONE, False
        pairs, starts, ends = table.matches(looked_up)
        if banned:
            allowed = ~np.isin(pairs, list(banned))
            pairs, starts, ends = pairs[allowed], starts[allowed], ends[allowed]
        free[starts[ends - starts == 1]] = False
        copies = np.array([*kept, *((i, i + 1) for i in np.flatnonzero(free))], int).reshape(-1, 2)
        width = np.diff(copies).max(initial=table.targets.shape[1])
        words = np.full((len(pairs) + len(copies), width), NONE, np.int32)
        words[: len(pairs), : table.targets.shape[1]] = table.targets[pairs]
        numbers = {word: index for index, word in enumerate(strangers, len(self._targets))}
        for row, (start, end) in enumerate(copies.tolist(), len(pairs)):
            words[row, : end - start] = [
                numbers[word] if word in numbers else self._targets[word]
                for word in source[start:end]
            ]
        features = np.zeros((len(words), len(FEATURES)))
        features[: len(pairs), : len(SCORES)] = table.scores[pairs]
        features[:, WORDS], features[:, PHRASES] = (words != NONE).sum(axis=1), 1
        features[len(pairs) :, COPIED] = 1
        return _Candidates(
            np.concatenate([pairs, np.full(len(copies), NONE)]),
            np.concatenate([starts, copies[:, 0]]),
            np.concatenate([ends, copies[:, 1]]),
            words,
            features,
        )

    def _derivation(
        self, found: _Candidates, path: Array, language: Array, source: Sequence[str]
    ) -> Derivation:
        starts, ends, features = found.starts[path], found.ends[path], found.features[path]
        automaton, width = self._automaton, language.shape[1]
        row = np.append(language[path], np.int32(automaton.end))
        scores = language_scores(automaton, automaton.start, row[None])[0]
        features[:, LANGUAGE_MODEL] = np.add.reduceat(scores, np.arange(len(path)) * width)
        features[:, DISTORTION] = abs(starts - np.append(0, ends[:-1]))
        spans = list(zip(starts.tolist(), ends.tolist(), strict=True))
        pairs, names = found.pairs[path].tolist(), self.table.target_words
        targets = [
            [*source[slice(*span)]] if pair == NONE else [names[i] for i in ids if i != NONE]
            for span, pair, ids in zip(spans, pairs, found.words[path].tolist(), strict=True)
        ]
        return Derivation(spans, targets, pairs, features)


def _ranges(starts: Array, ends: Array, most: int) -> Array:
    """Options.ranges, for options in the order of their spans."""
    count, longest = ends.max(), (ends - starts).max()
    spans = starts * longest + ends - starts - 1
    firsts = spans.searchsorted(np.arange(count * longest + 1))
    stops = np.minimum(firsts[1:], firsts[:-1] + most)
    return np.stack([firsts[:-1], stops], axis=1).reshape(count, longest, 2)


def cased(words: list[str], source: Sequence[str]) -> list[str]:
    """A translation opens with a capital, unless its source opens with a small letter."""
    first, given = spelling.first_word(words), spelling.first_word(source)
    if first is None or given is None or source[given][0].islower() or not words[first].islower():
        return words
    return [*words[:first], words[first][0].title() + words[first][1:], *words[first + 1 :]]
