"""Reads and writes language models in the ARPA format."""

import logging
import math
import re
from array import array
from collections.abc import Iterator

import numpy as np

from wordferry.base.errors import InputError, quoted
from wordferry.models.phrase.ngrams import END, NEVER, START, UNKNOWN, LanguageModel
from wordferry.models.phrase.trie import NONE, Trie
from wordferry.text.reading import describe, read_lines
from wordferry.text.tables.corpus import split_words

logger = logging.getLogger(__name__)

_LN_10 = math.log(10)
_NO_UNKNOWN = -100  # as KenLM has it
_COUNT, _SECTION = re.compile(r"ngram (\d+) ?= ?(\d+)"), re.compile(r"\\(\d+)-grams:")


def arpa_lines(model: LanguageModel) -> Iterator[str]:
    levels, texts = list(model.trie.levels()), model.trie.spelled(model.words)
    yield "\\data\\"
    yield from (f"ngram {n}={level.stop - level.start}" for n, level in enumerate(levels, 1))
    for n, level in enumerate(levels, 1):
        yield from ("", f"\\{n}-grams:")
        numbers = ((values[level] / _LN_10).tolist() for values in (model.scores, model.backoffs))
        for text, score, backoff in zip(texts[level], *numbers, strict=True):
            yield f"{score:.7g}\t{text}" + (f"\t{backoff:.7g}" if n < len(levels) else "")
    yield from ("", "\\end\\")


class _Reader:
    def __init__(self) -> None:
        self.declared: list[int] = []
        self.ids: dict[str, int] = {}
        self.sections: list[array[int]] = []  # the words of each order, n-gram after n-gram
        self.numbers = array("f")  # each one's score and back-off

    def add(self, fields: list[str]) -> None:
        """Raises ValueError with what is wrong."""
        line, order = " ".join(fields), len(self.sections)
        if not order and (count := _COUNT.fullmatch(line)):
            self.declared.append(int(count[2]))
        elif (section := _SECTION.fullmatch(line)) and int(section[1]) == order + 1:
            self.sections.append(array("i"))
        elif order and order < len(fields) <= order + 2:
            self._add_ngram(fields[1 : order + 1], fields[0], (*fields, "0")[order + 1])
        else:
            raise ValueError(f"is not a {order}-gram" if order else "is not an n-gram count")

    def _add_ngram(self, words: list[str], score: str, backoff: str) -> None:
        try:
            numbers = [max(float(number) * _LN_10, NEVER) for number in (score, backoff)]
        except ValueError:
            numbers = [math.nan] * 2
        if not (numbers[0] <= 0 and numbers[1] < -NEVER):
            raise ValueError("needs a log-probability of at most 0, and a finite back-off weight")
        if len(words) == 1:
            self.ids.setdefault(words[0], len(self.ids))
        if not all(word in self.ids for word in words):
            raise ValueError("has a word that is not among the 1-grams")
        self.sections[-1].extend(self.ids[word] for word in words)
        self.numbers.extend(numbers)

    def model(self) -> LanguageModel:
        counts = [len(words) // n for n, words in enumerate(self.sections, 1)]
        if counts != self.declared:
            raise ValueError(f"it declares {self.declared} n-grams and has {counts}")
        if missing := [word for word in (START, END) if word not in self.ids]:
            raise ValueError(f"it has no {missing[0]}")
        blocks = [np.array(words).reshape(-1, n) for n, words in enumerate(self.sections, 1)]
        if UNKNOWN not in self.ids:
            logger.warning(
                "The language model has no %s, so that gets 10^%d.", UNKNOWN, _NO_UNKNOWN
            )
            blocks.append(np.array([[self.ids.setdefault(UNKNOWN, len(self.ids))]]))
            self.numbers.extend([_NO_UNKNOWN * _LN_10, 0])
        trie, nodes = Trie.of(
            np.concatenate([b[:, d] if d < b.shape[1] else np.full(len(b), NONE) for b in blocks])
            for d in range(len(counts))
        )
        own = nodes.max(axis=0)
        if not len(np.unique(own)) == len(own) == len(trie) - 1:
            raise ValueError("an n-gram is repeated, or is there without its first n - 1 words")
        numbers = np.zeros((2, len(trie)), np.float32)
        numbers[:, own] = np.array(self.numbers).reshape(-1, 2).T
        numbers[1, nodes[-1][nodes[-1] != NONE]] = 0  # the longest are no context
        return LanguageModel([*self.ids], trie, *numbers)


def read_arpa(path: str, encoding: str | None) -> LanguageModel:
    reader, name = _Reader(), describe(path)
    lines = ((n, split_words(line)) for n, line in enumerate(read_lines(path, encoding), 1))
    if not any(fields == ["\\data\\"] for _, fields in lines):
        raise InputError(
            f"{name} is not an ARPA file: it has no \\data\\. For text, use --lm-text."
        )
    for number, fields in lines:
        if fields == ["\\end\\"]:
            break
        try:
            if fields:
                reader.add(fields)
        except ValueError as error:
            raise InputError(
                f"{name}, line {number:,}: {quoted(' '.join(fields))} {error}."
            ) from None
    try:
        return reader.model()
    except ValueError as error:
        raise InputError(f"{name} is not a whole ARPA model: {error}.") from None
