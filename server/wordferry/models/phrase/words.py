"""Splits text into words and marks, in a way that joins again. It is part of the bundle format.

A mark that touches its neighbour says so with a joiner: „Hallo“ is `„￭`, `Hallo` and `￭“`. So a
model learns how each language spaces its punctuation.
"""

import unicodedata
from collections.abc import Iterable, Sequence

import regex

from wordferry.base.boundaries import UNKNOWN, WORD_CHARACTER
from wordferry.base.results import Span
from wordferry.base.unicode import normalized

JOINER = "￭"
END = 0  # the token of the empty spelling

_TOKEN = regex.compile(
    rf"(?P<word>(?:{WORD_CHARACTER}|(?<=\d)[.,:](?=\d))++)|\S[\p{{M}}\u200c\u200d]*+", regex.V1
)
_RESERVED = regex.compile(rf"[{JOINER}|\[\]\p{{Cc}}]")  # in our spelling, in Moses's or in ARPA
_ESCAPED = regex.compile(r"&#(\d+);")
_PLAIN = str.maketrans("‘’‚“”„«»", "'''" + '"' * 5)


def spans(text: str) -> list[Span]:
    return [token.span() for token in _TOKEN.finditer(text)]


def split(text: str) -> list[str]:
    words: list[str] = []
    end = -1
    for token in _TOKEN.finditer(text):
        touches, end = token.start() == end, token.end()
        if token["word"]:
            if touches:
                words[-1] += JOINER
            words.append(token[0])
        else:
            words.append(JOINER * touches + _RESERVED.sub(lambda c: f"&#{ord(c[0])};", token[0]))
    return words


def bare(word: str) -> str:
    """As the text had it."""
    word = word.strip(JOINER)
    return _ESCAPED.sub(lambda found: chr(int(found[1])), word) if "&#" in word else word


def join(words: Iterable[str]) -> str:
    parts, joined = [], True
    for word in words:
        parts.append(bare(word) if joined or word.startswith(JOINER) else " " + bare(word))
        joined = word.endswith(JOINER)
    return "".join(parts)


def key(word: str) -> str:
    """What a source word is looked up by. Capitals tell WHO from who, but not The from the."""
    folded = word if len(bare(word)) > 1 and word.isupper() else word.lower()
    return normalized("NFC", folded).translate(_PLAIN)


def first_word(words: Sequence[str]) -> int | None:
    """The one that a sentence's capital belongs to."""
    return next((i for i, word in enumerate(words) if bare(word)[:1].isalnum()), None)


def to_token(word: str) -> int:
    """A token is its own spelling as a number, so a word that no table has can be copied."""
    return int.from_bytes(word.encode())


def to_word(token: int) -> str:
    return token.to_bytes((token.bit_length() + 7) // 8).decode()


class WordTokenizer:
    """A TextCodec with no vocabulary: it reads and writes any text."""

    unknown = -1
    strangers: frozenset[int] = frozenset()

    def __init__(self) -> None:
        self.bytes: dict[int, int] = {}

    def encode(self, text: str) -> tuple[int, ...]:
        return tuple(map(to_token, split(text)))

    def spans(self, text: str) -> list[Span]:
        return spans(text)

    def lost(self, text: str, tokens: Sequence[int]) -> list[Span]:
        return []

    def unread(self, text: str, tokens: Sequence[int]) -> list[Span]:
        return []

    def has(self, character: str) -> bool:
        return character != UNKNOWN and unicodedata.category(character) not in ("Cc", "Cf")

    def cost(self, word: str) -> tuple[int, float]:
        return 0, 0.0

    def words_from(self, letter: str) -> list[str]:
        return []

    def small_letters(self) -> list[str]:
        return []

    def piece(self, token: int) -> str | None:
        return to_word(token) or None

    def decode(self, tokens: Sequence[int], unknown: str = "") -> str:
        return join(to_word(token) for token in tokens if token != END)

    def decode_whole_words(self, tokens: Sequence[int], unknown: str = "") -> str:
        return self.decode(tokens)
