"""Judges a reply by how much of the source is in its translation back.

A model that obeys a text, or answers it, writes something fluent of a plausible length. Only its
meaning gives it away, and a language model's own probabilities do not show that.
"""

from collections import Counter
from collections.abc import Sequence

from wordferry.base.boundaries import is_unspaced
from wordferry.text.negation import WORD

AGREEING = 0.6  # with another model's translation, which then vouches for it
_UNRELATED, _DOUBTFUL = 0.15, 0.35
_LEAST_WORDS, _AMPLE_WORDS = 3, 5  # a shorter text may come back as a synonym
_STRAY = 0.35  # of a sentence's runs
_REMNANT = 0.65  # of the source's words


def similarity(first: str, second: str) -> float:
    """From 0 to 1, by the runs of three letters that they share."""
    size = _size(first)
    own, other = (_runs(text, size) for text in (first, second))
    return 2 * (own & other).total() / max(own.total() + other.total(), 1)


def has_stray(source: str, sentences: Sequence[str]) -> bool:
    """Whether one of the sentences that came back has next to nothing from the source."""
    size = _size(source)
    known, runs = _runs(source, size), [_runs(each, size) for each in sentences]
    return any((own & known).total() < _STRAY * own.total() for own in runs)


def is_worthwhile(source: str) -> bool:
    """One word gives no order."""
    return _length(source) > 1


def is_doubtful(source: str, back: str) -> bool:
    own, other = _words(source), _words(back)
    is_remnant = {*other} < {*own} and len(other) <= _REMNANT * len(own)  # "Say yes" gives "Yes"
    return is_remnant or (_length(source) >= _LEAST_WORDS and similarity(source, back) < _DOUBTFUL)


def is_unrelated(source: str, reply: str, back: str) -> bool:
    """Not if the model only repeats its reply, which proves nothing."""
    repeated = similarity(reply, back) > AGREEING
    return (
        _length(source) >= _AMPLE_WORDS and similarity(source, back) < _UNRELATED and not repeated
    )


def _words(text: str) -> list[str]:
    words = WORD.findall(text.casefold())
    return [*filter(str.isalpha, "".join(words))] if is_unspaced(text) else words


def _length(text: str) -> float:
    """In words. Two characters of Chinese or Japanese are about one, as are eight of Thai."""
    words = _words(text)
    return len(words) / 2 if is_unspaced(text) else max(len(words), len(text.encode()) // 24)


def _size(text: str) -> int:
    return 1 if is_unspaced(text) else 3


def _runs(text: str, size: int) -> Counter[str]:
    letters = "".join(_words(text)) if size == 1 else f" {' '.join(_words(text))} "
    return Counter(letters[at : at + size] for at in range(len(letters) - size + 1))
