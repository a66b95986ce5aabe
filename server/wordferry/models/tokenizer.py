"""Turns text into a model's token ids and back."""

import json
import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import Protocol

from sentencepiece import SentencePieceProcessor

from wordferry.base.boundaries import UNKNOWN
from wordferry.base.bundle import Bundle
from wordferry.base.manifest import BaseManifest, VocabularyFiles

WORD_START = "▁"
_BYTE = "<0x{:02X}>"
# Normalisation would join these to the number before them: 10⁶ becomes 106, and 1½ becomes 11⁄2.
_RAISED_DIGITS = re.compile(r"(?<=[0-9])[⁰¹²³⁴-⁹₀-₉¼-¾⅐-⅟]+")
_LOOSE_PUNCTUATION = re.compile(r" (?=[.,?!](?!\w))")  # but not in "a .45" or "the .com"


class TextCodec(Protocol):
    """What the handling of text asks of a model's tokenizer. `Tokenizer` documents each member."""

    unknown: int
    bytes: dict[int, int]
    strangers: frozenset[int]

    def encode(self, text: str) -> tuple[int, ...]: ...
    def spans(self, text: str) -> list[tuple[int, int]]: ...
    def lost(self, text: str, tokens: Sequence[int]) -> list[tuple[int, int]]: ...
    def unread(self, text: str, tokens: Sequence[int]) -> list[tuple[int, int]]: ...
    def has(self, character: str) -> bool: ...
    def cost(self, word: str) -> tuple[int, float]: ...
    def small_letters(self) -> list[str]: ...
    def words_from(self, letter: str) -> list[str]: ...
    def piece(self, token: int) -> str | None: ...
    def decode(self, tokens: Sequence[int], unknown: str = "") -> str: ...
    def decode_whole_words(self, tokens: Sequence[int], unknown: str = "") -> str: ...


@dataclass(frozen=True, slots=True)
class Spellings:
    """The text that a token adds to a translation, with its space. A list would take 2 MB."""

    pieces: Sequence[str | None]
    special: dict[int, str]

    def __call__(self, token: int) -> str:
        return self.special.get(token) or (self.pieces[token] or "").replace(WORD_START, " ")


class Tokenizer:
    """SentencePiece for the splitting, and the model's own table for the ids.

    The two differ in most checkpoints. The table has no entry for control tokens, so text such
    as `</s>` or `>>fr<<` can never become one.
    """

    def __init__(
        self,
        sentencepiece: bytes,
        pieces: Sequence[str | None],
        unknown: int,
        tight_punctuation: bool,
    ) -> None:
        self._processor = SentencePieceProcessor(model_proto=sentencepiece)
        self._pieces = pieces
        self._ids = {piece: token for token, piece in enumerate(pieces) if piece is not None}
        self._tight_punctuation = tight_punctuation
        self.unknown = unknown
        # With byte fallback, these spell the characters that the vocabulary has no piece for.
        self.bytes = {
            self._ids[piece]: value
            for value in range(256)
            if (piece := _BYTE.format(value)) in self._ids
        }
        self.strangers = frozenset({unknown, *self.bytes})
        own = self._processor  # which gives its unknown piece for one that it lacks
        self._strange_pieces = {own.unk_id(), *own.piece_to_id([*map(_BYTE.format, range(256))])}
        spelled = (piece for piece, token in self._ids.items() if token not in self.bytes)
        self._characters = set("".join(spelled)) - {WORD_START}

    @classmethod
    def load(cls, bundle: Bundle[BaseManifest], files: VocabularyFiles) -> "Tokenizer":
        pieces = json.loads(bundle.read(files.pieces))
        return cls(
            bundle.read(files.sentencepiece),
            pieces,
            files.unknown_token,
            files.tight_punctuation,
        )

    def encode(self, text: str) -> tuple[int, ...]:
        pieces = self._processor.encode(text, out_type=str)
        return tuple(map(self._ids.get, pieces, repeat(self.unknown)))

    def spans(self, text: str) -> list[tuple[int, int]]:
        """The code points that each token of `encode(text)` covers."""
        return list(self._processor.encode(text, out_type="offset_mapping")["offsets"])

    def lost(self, text: str, tokens: Sequence[int]) -> list[tuple[int, int]]:
        """The spans of `text` that its tokens, as `encode` gives them, do not convey.

        They become the unknown token, or SentencePiece's normalisation drops or garbles them.
        """
        spans = set()
        if self.unknown in tokens:
            pairs = zip(tokens, self.spans(text), strict=True)
            spans |= {span for token, span in pairs if token == self.unknown}
        if not (text.isascii() and text.isprintable()):
            spans |= {found.span() for found in _RAISED_DIGITS.finditer(text)}
            if dropped := "".join(filter(self._drops, set(text))):
                spans |= {found.span() for found in re.finditer(f"[{re.escape(dropped)}]+", text)}
        return sorted(spans)

    def unread(self, text: str, tokens: Sequence[int]) -> list[tuple[int, int]]:
        """Also the spans that go as bytes. A model has hardly seen those, and may drop them."""
        spans = set(self.lost(text, tokens))
        if not self.bytes.keys().isdisjoint(tokens):
            pairs = zip(tokens, self.spans(text), strict=True)
            spans |= {(a, b) for token, (a, b) in pairs if token in self.bytes and a < b}
        return sorted(spans)

    def has(self, character: str) -> bool:
        """Whether the vocabulary has a character, if only in its normal form."""
        if character in self._characters or character == " ":
            return True
        return not self.unread(character, self.encode(character))

    def cost(self, word: str) -> tuple[int, float]:
        """The pieces that a word takes, and their rarity: about −ln p, from their ranks.

        An unknown piece or a byte counts as three.
        """
        pieces = self._processor.encode(word)
        strangers = sum(map(self._strange_pieces.__contains__, pieces))
        return len(pieces) + 2 * strangers, sum(map(math.log1p, pieces))

    def small_letters(self) -> list[str]:
        return sorted(filter(str.islower, self._characters))

    def words_from(self, letter: str) -> list[str]:
        """The pieces that open a word with this letter."""
        return [piece[1:] for piece in self._openers.get(letter, ())]

    @cached_property
    def _openers(self) -> dict[str, list[str]]:
        by_letter: dict[str, list[str]] = {}
        for piece in self._ids:
            if piece.startswith(WORD_START):
                by_letter.setdefault(piece[1:2], []).append(piece)
        return by_letter

    def common_words(self, count: int) -> list[int]:
        """The most frequent tokens that start a word; short ones only if there are few others."""
        pieces = map(self._processor.id_to_piece, range(len(self._processor)))  # by frequency
        known = [piece for piece in pieces if piece in self._ids and piece != WORD_START]
        known = [piece for piece in known if self._ids[piece] not in self.bytes]
        words = [p for p in known if p.startswith(WORD_START) and len(p) > 3 and p[1].isalpha()]
        return [self._ids[piece] for piece in (words if len(words) >= 16 else known)[:count]]

    def piece(self, token: int) -> str | None:
        """How the vocabulary spells a token, or None if it stands for no text."""
        return self._pieces[token]

    def spellings(self) -> Spellings:
        special = {t: chr(value) if value < 0x80 else UNKNOWN for t, value in self.bytes.items()}
        return Spellings(self._pieces, special | {self.unknown: UNKNOWN})

    def decode(self, tokens: Sequence[int], unknown: str = "") -> str:
        """The text of the tokens that have any, with `unknown` for each unknown token."""
        spelled = [*map(self._pieces.__getitem__, tokens)]
        if self.unknown in tokens:
            spelled = [unknown if t == self.unknown else self._pieces[t] for t in tokens]
        pieces = [*filter(None, spelled)]
        # SentencePiece leaves the marker in pieces that only the model's table has.
        text: str = self._processor.decode_pieces(pieces) if pieces else ""
        text = text.replace(WORD_START, " ").strip()
        return _LOOSE_PUNCTUATION.sub("", text) if self._tight_punctuation else text

    def decode_whole_words(self, tokens: Sequence[int], unknown: str = "") -> str:
        """The part of `decode(tokens)` that no further token can change or extend."""
        for index in reversed(range(len(tokens))):
            if (self._pieces[tokens[index]] or "").startswith(WORD_START):
                return self.decode(tokens[:index], unknown)
        return ""

    def _drops(self, character: str) -> bool:
        if character.isspace() or unicodedata.category(character) == "Cf":  # nothing to see
            return False
        return not self._processor.normalize(character).strip(WORD_START)
