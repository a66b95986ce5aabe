"""What the translator and the aligner return. The .proto files define each field."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from wordferry.base.errors import quoted

Span = tuple[int, int]  # half-open, in code points


class WarningCode(Enum):
    LENGTH_LIMIT = auto()
    UNKNOWN_INPUT = auto()
    UNKNOWN_OUTPUT = auto()
    WINDOWED = auto()
    SENTENCE_SPLIT = auto()
    REPETITION = auto()
    NUMBER_MISSING = auto()
    TOO_SHORT = auto()
    TOO_LONG = auto()
    UNTRANSLATED = auto()
    PLACEMENT_GUESSED = auto()
    ALIGNMENT_FAILED = auto()
    WORD_MISSING = auto()
    LANGUAGE_UNSURE = auto()
    STALE_TRANSLATION = auto()
    WITHHELD = auto()
    PUNCTUATION_CHANGED = auto()
    WORDS_ADDED = auto()
    NEGATION_UNSURE = auto()
    TERM_UNSURE = auto()
    PLACEHOLDER_BROKEN = auto()
    SOURCE_REPEATED = auto()
    MEANING_UNSURE = auto()


class FinishReason(Enum):
    COMPLETE = auto()
    LENGTH_LIMIT = auto()
    REPETITION = auto()


class Origin(Enum):
    MODEL = auto()
    ADAPTED = auto()
    MEMORY = auto()
    REPAIRED = auto()

    @property
    def is_recalled(self) -> bool:
        return self is Origin.MEMORY or self is Origin.REPAIRED


class MemoryUse(Enum):
    NONE = auto()
    EXACT_ONLY = auto()
    ADAPTED = auto()


class Formality(Enum):
    DEFAULT = auto()
    MORE = auto()
    LESS = auto()
    PREFER_MORE = auto()
    PREFER_LESS = auto()

    @property
    def is_required(self) -> bool:
        return self in (Formality.MORE, Formality.LESS)


class EntryState(Enum):
    KEPT = auto()
    ADDED = auto()
    REPLACED = auto()
    ACCEPTED = auto()


class ModelState(Enum):
    LOADED = auto()
    STORED = auto()
    REMOTE = auto()


class Method(Enum):
    ATTENTION = auto()
    EMBEDDING = auto()
    STATISTICAL = auto()
    COMBINED = auto()
    PHRASE = auto()


@dataclass(frozen=True, slots=True)
class ResultWarning:
    code: WarningCode
    message: str
    source_span: Span | None = None
    target_span: Span | None = None


def unread(text: str, span: Span) -> ResultWarning:
    message = f"The model cannot read {quoted(text[slice(*span)])}, so check the result there."
    return ResultWarning(WarningCode.UNKNOWN_INPUT, message, span)


@dataclass(frozen=True, slots=True)
class Provenance:
    model: str
    digest: str
    source_language: str
    target_language: str
    pivot: "Provenance | None" = None  # the first of two hops; `model` is then the second's
    confidence: float | None = None  # in the source language, if it was detected
    memory: MemoryUse = MemoryUse.NONE
    escalates: bool = False  # whether another model may have written some sentences


@dataclass(frozen=True, slots=True)
class Detection:
    language: str
    confidence: float


@dataclass(frozen=True, slots=True)
class PhrasePair:
    source: str
    target: str
    source_position: int
    score: float
    features: Mapping[str, float]
    # As the model spells them, with the links between them.
    source_words: tuple[str, ...]
    target_words: tuple[str, ...]
    links: tuple[tuple[int, int], ...]


@dataclass(frozen=True, slots=True)
class Hypothesis:
    text: str
    score: float
    log_probability: float
    token_count: int
    finish_reason: FinishReason
    phrases: tuple[PhrasePair, ...] = ()

    @classmethod
    def unchanged(cls, text: str) -> "Hypothesis":
        return cls(text, 0.0, 0.0, 0, FinishReason.COMPLETE)

    def joined(self, between: str, later: "Hypothesis") -> "Hypothesis":
        """Two parts of one sentence. Its score is their mean, by tokens."""
        tokens = self.token_count + later.token_count
        score = later.score + (self.score - later.score) * self.token_count / max(tokens, 1)
        reason = (
            later.finish_reason
            if self.finish_reason is FinishReason.COMPLETE
            else self.finish_reason
        )
        total = self.log_probability + later.log_probability
        return Hypothesis(
            self.text + between + later.text,
            score,
            total,
            tokens,
            reason,
            self.phrases + later.phrases,
        )


class Match(NamedTuple):
    """A sentence of a translation memory."""

    source: str
    target: str
    similarity: float
    memory: str
    context: str


class SecondOpinion(NamedTuple):
    model: str
    first_text: str
    sureness: float
    problem: str = ""  # why it was not taken


@dataclass(frozen=True, slots=True)
class Sentence:
    source_span: Span
    target_span: Span
    source_token_count: int
    hypotheses: tuple[Hypothesis, ...]  # best first
    pivot_text: str = ""
    quality: float = 0.0
    origin: Origin = Origin.MODEL
    match: Match | None = None
    model: str = ""  # that wrote it, unless a memory had it
    second_opinion: SecondOpinion | None = None


@dataclass(frozen=True, slots=True)
class Segment:
    """One side of a pair, and where its words are."""

    text: str
    spans: Sequence[Span]

    def words(self) -> list[str]:
        return [self.text[start:end] for start, end in self.spans]


@dataclass(frozen=True, slots=True)
class AlignerVersion:
    method: Method
    model: str
    digest: str


@dataclass(frozen=True, slots=True)
class Alignment:
    source: Segment
    target: Segment
    links: Sequence[tuple[int, int, float]]  # source word, target word, confidence
    soft_matrix: Sequence[float]
    warnings: tuple[ResultWarning, ...]
    aligners: tuple[AlignerVersion, ...]


@dataclass(frozen=True, slots=True)
class Translation:
    text: str
    sentences: tuple[Sentence, ...]
    warnings: tuple[ResultWarning, ...]
    provenance: Provenance
    alignment: Alignment | None = None


@dataclass(frozen=True, slots=True)
class FileWarning:
    code: WarningCode
    message: str
    line: int  # 0 if it has none
    key: str = ""

    @property
    def where(self) -> str:
        return place_in_file(self.line, self.key)


def place_in_file(line: int, key: str) -> str:
    return ", ".join([f"line {line:,}"] * bool(line) + [quoted(key, 100)] * bool(key))


@dataclass(frozen=True, slots=True)
class FileSentence:
    line: int
    key: str
    origin: Origin
    match: Match | None
    model: str


@dataclass(frozen=True, slots=True)
class FileEntry:
    line: int
    key: str
    source: str
    target: str
    state: EntryState
    ours: bool
    quality: float | None
    warnings: Sequence[FileWarning]


@dataclass(frozen=True, slots=True)
class FileText:
    """The .proto files define each field."""

    index: int
    line: int
    key: str
    source: str
    target: str
    quality: float | None
    warnings: Sequence[FileWarning]
    recalled: bool
    match: Match | None = None
    corrected: bool = False


@dataclass(frozen=True, slots=True)
class TranslatedFile:
    content: bytes
    record: str
    warnings: Sequence[FileWarning]
    format: str
    provenance: Provenance
    translated: int  # texts
    kept: int
    sentences: Sequence[FileSentence] = ()  # if it had a memory
    entries: Sequence[FileEntry] = ()  # if a review was asked for
    texts: Sequence[FileText] = ()  # if they were asked for


@dataclass(frozen=True, slots=True)
class TokenScore:
    token: str
    log_probability: float
    target_span: Span


@dataclass(frozen=True, slots=True)
class PairScore:
    tokens: tuple[TokenScore, ...]
    source_token_count: int
    warnings: tuple[ResultWarning, ...]
    provenance: Provenance
    quality: float | None = None


@dataclass(frozen=True, slots=True)
class TmInfo:
    name: str
    directions: Sequence[tuple[str, str, int]]  # two languages, and the number of their pairs
    created: float
    updated: float

    @property
    def count(self) -> int:
        return sum(count for _, _, count in self.directions)


Languages = Sequence[tuple[Sequence[str], Sequence[str]]]  # each source goes with each target


@dataclass(frozen=True, slots=True)
class ModelInfo:
    name: str
    digest: str
    family: str
    device: str
    precision: str
    checkpoint: str
    license: str
    alignment_method: Method | None
    alignment_languages: Languages
    languages: Languages = ()  # that it translates
    max_source_tokens: int = 0
    max_target_tokens: int = 0
    default_beam_size: int = 0
    shortlist: bool = False
    state: ModelState = ModelState.LOADED
    origin: str = ""
    formality: bool = False
