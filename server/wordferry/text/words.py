"""Finds the words of a text."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, islice, pairwise

import regex
from icu4py.breakers import WordBreaker

from wordferry.base.errors import InputTooLongError, InvalidFieldError, quoted
from wordferry.base.results import Segment, Span
from wordferry.text.tables.corpus import MAX_WORDS

MAX_CHARACTERS = 1 << 16

# From one of Unicode's default word boundaries (UAX #29) to the next.
_WORD = regex.compile(r"[^\s\u200b\ufeff].*?(?:\b|(?=\s)|\Z)", regex.WORD | regex.DOTALL)
_UNSPACED = regex.compile(
    r"(?:(?=\p{L})[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]\p{M}*)+"
)


def segment(side: str, text: str, words: Sequence[str] = ()) -> Segment:
    """Splits the text, or finds the caller's own words in it. `side` names it in errors."""
    gap = 0 if text else 1  # a word may itself be a space
    text = text or " ".join(words)
    _check_length(side, len(text), MAX_CHARACTERS, "characters")
    _check_length(side, len(words), MAX_WORDS, "words")
    spans = _locate(side, text, words, gap) if words else word_spans(text)
    _check_length(side, len(spans), MAX_WORDS, "words")
    return Segment(text, spans)


def word_spans(text: str) -> list[Span]:
    """Stops once there are too many; a run of flag emoji takes quadratic time."""
    return list(islice(_words(text), MAX_WORDS + 1))


def _words(text: str) -> Iterator[Span]:
    """ICU's dictionaries tell the words of the scripts that have no spaces."""
    done = 0
    for run in _UNSPACED.finditer(text):
        yield from (word.span() for word in _WORD.finditer(text, done, run.start()))
        yield from pairwise(accumulate(map(len, WordBreaker(run[0], "und")), initial=run.start()))
        done = run.end()
    yield from (word.span() for word in _WORD.finditer(text, done))


def _locate(side: str, text: str, words: Sequence[str], gap: int) -> list[Span]:
    spans, end = [], 0
    for index, word in enumerate(words):
        if not word:
            raise InvalidFieldError(f"{side}.words[{index}]", "is empty.")
        if (start := text.find(word, end)) < 0:
            raise InvalidFieldError(
                f"{side}.words[{index}]",
                f"is {quoted(word)}, which the text does not have after offset {end}. Leave the "
                "text empty if the words were changed.",
            )
        spans.append((start, start + len(word)))
        end = start + len(word) + gap
    return spans


def _check_length(side: str, length: int, limit: int, unit: str) -> None:
    if length > limit:
        raise InputTooLongError(
            f"The {side} has more than {limit:,} {unit}. Align it in sentences or paragraphs."
        )
