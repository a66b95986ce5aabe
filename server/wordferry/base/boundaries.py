"""Finds given phrases in a text, as whole words."""

from collections.abc import Iterable, Iterator

import regex

UNKNOWN = "\ufffd"  # how the unknown token is spelled

# These scripts put no space around a word, or join particles to it.
_UNSPACED = "".join(
    rf"\p{{scx={script}}}"
    for script in ("Han", "Hira", "Kana", "Hang", "Thai", "Laoo", "Khmr", "Mymr")
)
WORD_CHARACTER = rf"[[\w{UNKNOWN}]--[{_UNSPACED}]]"

_HAN_OR_KANA = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]")
_INSIDE_WORD = regex.compile(
    rf"(?<={WORD_CHARACTER})(?:{WORD_CHARACTER}|(?<=\d)[.,]\d)|(?<=\d[.,])\d", regex.V1
)


def is_unspaced(text: str) -> bool:
    """Whether it is Chinese or Japanese, which have no space between words."""
    return " " not in text and bool(_HAN_OR_KANA.search(text))


def is_boundary(text: str, offset: int) -> bool:
    """Whether a cut here leaves every word and number whole."""
    return not _INSIDE_WORD.match(text, offset)


def occurrences(text: str, phrase: str) -> Iterator[int]:
    start = text.find(phrase)
    while start >= 0:
        whole = is_boundary(text, start) and is_boundary(text, start + len(phrase))
        if whole:
            yield start
        start = text.find(phrase, start + (len(phrase) if whole else 1))


def find_phrases(text: str, phrases: Iterable[str]) -> list[tuple[int, str]]:
    """(offset, phrase), in the text's order. Of two that overlap, the longer counts."""
    found = []
    taken = bytearray(len(text))
    for phrase in sorted(phrases, key=len, reverse=True):
        for start in occurrences(text, phrase):
            if taken.find(1, start, start + len(phrase)) < 0:
                taken[start : start + len(phrase)] = b"\1" * len(phrase)
                found.append((start, phrase))
    return sorted(found)
