"""Finds the words that a translation's phrases leave out.

A wrong link in training gives pairs such as "red hat → Hut". The table itself shows them: "red"
has a usual translation, which is nowhere, and "hat" alone accounts for "Hut". It does not account
for a compound or an idiom, so "cotton candy → Zuckerwatte" is no omission.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from wordferry.models.phrase import words as spelling
from wordferry.models.phrase.decoder import Derivation
from wordferry.models.phrase.table import SCORES, PhraseTable
from wordferry.models.phrase.trie import NONE

_STEM = 3  # letters that the forms of a word share, inside a compound too
_SHORT = 2  # letters of a word such as "a" or "of", which a translation may well do without
_USUAL, _COMMON, _POSSIBLE = 0.5, 0.1, 0.01  # shares of a word's translations
_FORWARD = SCORES.index("forward")


@dataclass(frozen=True, slots=True)
class _WordFacts:
    """What the table says of a word by itself."""

    stems: set[str]  # of all its translations; none unless one stem is the usual one
    common: set[str]  # whole translations


class Omissions:
    def __init__(self, table: PhraseTable, source_id: Callable[[str], int]) -> None:
        self._table, self._source_id = table, source_id
        self._entry = lru_cache(maxsize=1 << 16)(self._read_entry)

    def find(self, source: Sequence[str], derivation: Derivation) -> Iterator[tuple[int, str]]:
        """Each word that is left out, after the pair that does it."""
        written = " ".join(derivation.words).lower()
        ids = [*map(self._source_id, source)]
        for (start, end), target, pair in zip(
            derivation.spans, derivation.targets, derivation.pairs, strict=True
        ):
            if pair == NONE:
                continue
            links = [(start + i, j) for i, j in self._table.links_of(pair) if _is_word(target[j])]
            for at in range(start, end):
                word = spelling.bare(source[at])
                if not _is_word(word) or (
                    len(word) <= _SHORT and word.isascii() and word.isalpha()
                ):
                    continue
                others = [ids[i] for i in range(start, end) if i != at]
                linked = [spelling.bare(target[j]) for i, j in links if i == at]
                common = {each for other in others for each in self._entry(other).common}
                # An abbreviation such as USA stands for several words.
                if all(own.lower() in common and not own.isupper() for own in linked):
                    stems = self._entry(ids[at]).stems
                    if stems and sum(map(written.count, stems)) < ids.count(ids[at]):
                        yield pair, word

    def _read_entry(self, word: int) -> _WordFacts:
        table = self._table
        shares: defaultdict[str, float] = defaultdict(float)
        for pair in table.matches(np.array([word]))[0].tolist():
            target = (table.target_words[i] for i in table.targets[pair] if i != NONE)
            main = spelling.bare(max(filter(_is_word, target), key=len, default="")).lower()
            shares[main] += float(np.exp(table.scores[pair, _FORWARD]))
        by_stem: defaultdict[str, float] = defaultdict(float)
        for main, share in shares.items():
            by_stem[main[:_STEM]] += share if main else 0.0
        usual = max(by_stem.values(), default=0.0) >= _USUAL
        stems = {stem for stem, share in by_stem.items() if share >= _POSSIBLE and usual}
        return _WordFacts(stems, {main for main, share in shares.items() if share >= _COMMON})


def _is_word(word: str) -> bool:
    return spelling.bare(word)[:1].isalnum()
