"""All that a bundle is made from, whichever kind of checkpoint it came out of."""

from dataclasses import dataclass

from wordferry.base.manifest import Decoding, LanguageGroup, SourceLanguage
from wordferry.models.tokenizer import Tokenizer
from wordferry_export.models.encoder import TextEncoder
from wordferry_export.models.rnn import Rnn
from wordferry_export.models.transformer import Transformer


@dataclass(frozen=True, slots=True)
class Vocabulary:
    sentencepiece: bytes
    pieces: tuple[str | None, ...]  # by token id; None where a token stands for no text
    unknown_token: int
    tight_punctuation: bool = False

    def tokenizer(self) -> Tokenizer:
        return Tokenizer(
            self.sentencepiece, self.pieces, self.unknown_token, self.tight_punctuation
        )


@dataclass(frozen=True, slots=True)
class Checkpoint:
    model: Transformer | Rnn
    source_vocabulary: Vocabulary
    target_vocabulary: Vocabulary
    languages: tuple[LanguageGroup, ...]
    decoding: Decoding

    @property
    def family(self) -> str:
        if isinstance(self.model, Transformer):
            return "transformer"
        return "attention-rnn" if self.model.attention else "rnn"


@dataclass(frozen=True, slots=True)
class EncoderCheckpoint:
    model: TextEncoder
    tokenizer: str  # the JSON of the `tokenizers` library
    unknown_token: int | None
    frame: SourceLanguage
