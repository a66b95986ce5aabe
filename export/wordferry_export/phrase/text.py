"""A corpus as the phrase-based model spells it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from wordferry.base.errors import InputError
from wordferry.base.unicode import normalized
from wordferry.models.phrase import words as spelling
from wordferry.models.statistical.table import Sentences
from wordferry.text.tables.corpus import TextPair
from wordferry_export.statistical.corpus import Side


@dataclass(frozen=True, slots=True)
class Text:
    """The target has a sentence for each of the source's, and then the extra text."""

    source_words: list[str]
    target_words: list[str]
    source: Sentences
    target: Sentences
    too_long: int  # pairs that were left out

    @property
    def parallel_target(self) -> Sentences:
        starts = self.target.starts[: len(self.source.starts)]
        return Sentences(self.target.tokens[: starts[-1]], starts)

    def bare_pairs(self) -> Iterator[tuple[list[str], list[str]]]:
        """For the word aligner, which also reads text that has no joiners."""
        source = _bare_sentences(self.source, self.source_words)
        return zip(source, _bare_sentences(self.parallel_target, self.target_words), strict=True)


def read_text(pairs: Iterable[TextPair], extra: Iterable[str], longest: int) -> Text:
    source, target, too_long = Side(), Side(), 0
    for pair in pairs:
        left, right = _split(pair.source), _split(pair.target)
        if max(len(left), len(right)) > longest:
            too_long += 1
        else:
            source.add([*map(spelling.key, left)])
            target.add(right)
    for words in filter(None, map(_split, extra)):
        target.add(words)
    (sources, left_side), (targets, right_side) = source.finish(False), target.finish(False)
    if not len(left_side.tokens):
        raise InputError(
            f"Every training pair has more than {longest:,} tokens on a side. Put one sentence on "
            "each line, or raise --max-length."
        )
    target_words, right_side = _truecased(targets.words, right_side)
    return Text(sources.words, target_words, left_side, right_side, too_long)


def _split(text: str) -> list[str]:
    return spelling.split(normalized("NFC", text))


def _truecased(words: list[str], text: Sentences) -> tuple[list[str], Sentences]:
    """Gives each sentence's first word the case that it mostly has elsewhere."""
    is_word = np.array([spelling.first_word([word]) is not None for word in words])
    places = np.flatnonzero(is_word[text.tokens])
    firsts = places[np.unique(text.starts.searchsorted(places, "right"), return_index=True)[1]]
    inside = np.bincount(np.delete(text.tokens, firsts), minlength=len(words))
    usual = {words[i].lower(): i for i in inside.argsort(kind="stable").tolist() if inside[i]}
    tokens = text.tokens.copy()
    tokens[firsts] = np.array([usual.get(w.lower(), i) for i, w in enumerate(words)])[
        tokens[firsts]
    ]
    used, tokens = np.unique(tokens, return_inverse=True)
    return [words[i] for i in used], Sentences(tokens.astype(np.int32), text.starts)


def _bare_sentences(text: Sentences, words: list[str]) -> Iterator[list[str]]:
    bare = [*map(spelling.bare, words)]
    for start, end in pairwise(text.starts.tolist()):
        yield [bare[token] for token in text.tokens[start:end].tolist()]
