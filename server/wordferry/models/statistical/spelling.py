"""Decides which spellings count as one word, and which words as relatives."""

import regex

from wordferry.base.unicode import normalized

_STEM_LENGTH = 4
_CORE = regex.compile(r"\P{P}(?:.*\P{P})?", regex.DOTALL)
_ACCENTS = dict.fromkeys(range(0x300, 0x370))


def bare(word: str) -> str:
    """The word without the punctuation at its ends, unless it is all punctuation."""
    core = None if word.isalnum() else _CORE.search(word)
    return normalized("NFC", core[0] if core else word)


def key(word: str) -> str:
    """What "House", "house." and "house" have in common."""
    return bare(word).casefold()


def stem(word: str) -> str:
    """What "président" and "presidents" have in common, or "1,500" and "१५००"."""
    if not word.isalpha() and (digits := [str(int(c)) for c in word if c.isdecimal()]):
        return "".join(digits)
    return normalized("NFKD", word.casefold()).translate(_ACCENTS)[:_STEM_LENGTH]
