"""All that a bundle is made from, whichever kind of checkpoint it came out of."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic

from typing_extensions import TypeVar

from wordferry.base.manifest import AlignmentHead, Decoding, LanguageGroup, SourceLanguage
from wordferry.engine.shortlist import Shortlist
from wordferry.models.tokenizer import Tokenizer
from wordferry_export.models.network import Network

if TYPE_CHECKING:  # a Network is exported without PyTorch
    from wordferry_export.models.encoder import TextEncoder
    from wordferry_export.models.rnn import Rnn
    from wordferry_export.models.transformer import Transformer

_Model = TypeVar(
    "_Model", bound="Transformer | Rnn | Network", default="Transformer | Rnn", covariant=True
)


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
class Checkpoint(Generic[_Model]):
    model: _Model
    source_vocabulary: Vocabulary
    target_vocabulary: Vocabulary
    languages: tuple[LanguageGroup, ...]
    decoding: Decoding
    alignment_heads: tuple[AlignmentHead, ...] = ()  # if it was trained to align with them
    shortlist: Shortlist | None = None

    @property
    def family(self) -> str:
        return self.model.family


AnyCheckpoint = Checkpoint["Transformer | Rnn | Network"]


@dataclass(frozen=True, slots=True)
class EncoderCheckpoint:
    model: "TextEncoder"
    tokenizer: str  # the JSON of the `tokenizers` library
    unknown_token: int | None
    frame: SourceLanguage
