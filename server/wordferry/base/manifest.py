"""The versioned description of a bundle, for each family of models."""

from itertools import product
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

FORMAT_VERSION = 4  # each version only adds fields and families; docs/bundle-format.md lists them
USUAL_VERSION = 3  # written where nothing later is needed, so that earlier releases read it too
# The versions of the graphs' inputs and outputs; see docs/bundle-format.md.
PORTABLE_INTERFACE = 1  # only ONNX Runtime's own operators
GRAPH_INTERFACE = 2  # the highest: an int8 Transformer with our operators
MAX_DISTORTION = 60  # the phrase decoder keeps the words covered past a gap in one integer

Precision = Literal["int8", "fp32", "fp16"]
Positive = Annotated[int, Meta(gt=0)]
Tokens = tuple[Annotated[int, Meta(ge=0)], ...]


class SourceLanguage(Struct, frozen=True):
    """The tokens around a sentence in this language."""

    before: Tokens
    after: Tokens


class TargetLanguage(Struct, frozen=True):
    """How the model is told to write this language."""

    prompt: Tokens = ()  # starts the encoder's input: T5's task, Marian's >>xx<<
    forced: Tokens = ()  # starts the decoder's output: M2M-100's language token


class LanguageGroup(Struct, frozen=True):
    """The model translates each of these sources into each of these targets."""

    sources: Annotated[dict[str, SourceLanguage], Meta(min_length=1)]
    targets: Annotated[dict[str, TargetLanguage], Meta(min_length=1)]


class Limits(Struct, frozen=True):
    source_tokens: Positive
    target_tokens: Positive  # decoder positions, forced tokens included


class Decoding(Struct, frozen=True):
    """The checkpoint's own rules and defaults for generation."""

    start_token: int
    end_token: int
    beam_size: Positive = 4
    length_penalty: float = 1.0
    suppressed: tuple[Tokens, ...] = ()  # sequences that are never completed
    suppressed_first: Tokens = ()
    end_at_limit: bool = False  # the last allowed position holds the end token
    stop_early: bool = False  # as soon as a beam's worth of hypotheses has finished


class VocabularyFiles(Struct, frozen=True):
    sentencepiece: str
    pieces: str  # a JSON list by token id; null where a token stands for no text
    unknown_token: int
    tight_punctuation: bool = False  # decoding drops the space before . , ? and !


class CacheShape(Struct, frozen=True):
    layers: Positive
    heads: Positive
    head_size: Positive
    recurrent: bool = False  # the decoder keeps an SSRU's cell, and no keys and values of its own


class StateShape(Struct, frozen=True):
    """The widths of what an RNN keeps between steps."""

    hidden: Positive  # for each hypothesis
    context: Positive  # for each source token, or without attention for the whole source
    attention: Annotated[int, Meta(ge=0)]  # a source token's key; 0 without attention


class AlignmentHead(Struct, frozen=True):
    """A cross-attention head that looks at the source of a target token."""

    layer: Annotated[int, Meta(ge=0)]
    head: Annotated[int, Meta(ge=0)]
    step: Literal["input", "output"]  # the one at which the decoder reads the token, or writes it
    weight: Annotated[float, Meta(gt=0)]


class EncoderVariant(Struct, frozen=True):
    """An embedding model's graph."""

    device: Literal["cpu", "cuda"]  # what it is made for
    precision: Precision
    interface: int
    encoder: str


class Variant(EncoderVariant, frozen=True):
    """One set of a translation model's graphs."""

    step: str
    move: str = ""  # only a portable Transformer has one


class Origin(Struct, frozen=True):
    """Where the weights came from, so that any variant can be made again."""

    source: str
    revision: str = ""
    license: str = ""


class BaseManifest(Struct, frozen=True, kw_only=True):
    format_version: int = USUAL_VERSION
    name: str
    family: str
    origin: Origin
    files: dict[str, str]  # SHA-256 of every other file, by its path in the bundle

    def used_files(self) -> list[str]:
        """The files that the other fields name."""
        raise NotImplementedError


class TranslatingManifest(BaseManifest, frozen=True, kw_only=True):
    languages: Annotated[tuple[LanguageGroup, ...], Meta(min_length=1)]
    limits: Limits
    decoding: Decoding
    alignment_heads: tuple[AlignmentHead, ...] = ()  # without any, the server chooses them
    shortlist: str = ""  # the file of the likely target tokens for each source token

    @property
    def longest_target(self) -> int:
        """Tokens in a result, whichever language token comes before them."""
        forced = (len(t.forced) for group in self.languages for t in group.targets.values())
        return self.limits.target_tokens - max(forced)

    @property
    def heads(self) -> tuple[tuple[int, int], ...]:
        """Each (layer, head) that attends to the source."""
        return ()


class Manifest(TranslatingManifest, frozen=True, kw_only=True):
    """A neural model that translates."""

    family: str = "transformer"
    config: dict[str, Any]  # the PyTorch definition's; the server reads only its `width`
    source_vocabulary: VocabularyFiles
    target_vocabulary: VocabularyFiles
    cache: CacheShape | None = None  # a Transformer's
    state: StateShape | None = None  # an RNN's
    variants: tuple[Variant, ...]
    weights: str = ""  # a trained model's unquantised weights; the server does not read them

    def __post_init__(self) -> None:
        needed = "cache" if self.family == "transformer" else "state"
        if getattr(self, needed) is None or (self.cache and self.state):
            raise ValueError(f"a model of the family {self.family} has only a `{needed}`")
        for head in self.alignment_heads:
            if (head.layer, head.head) not in self.heads:
                raise ValueError(f"the model has no head {head.head} in layer {head.layer}")

    @property
    def width(self) -> int:
        """Of a Transformer's states."""
        return int(self.config["width"])

    @property
    def heads(self) -> tuple[tuple[int, int], ...]:
        if self.cache:
            return tuple(product(range(self.cache.layers), range(self.cache.heads)))
        return ((0, 0),) if self.state and self.state.attention else ()

    def used_files(self) -> list[str]:
        used = [name for v in self.variants for name in (v.encoder, v.step)]
        portable = [v for v in self.variants if v.interface == PORTABLE_INTERFACE]
        used += [variant.move for variant in portable if self.cache]
        for vocabulary in (self.source_vocabulary, self.target_vocabulary):
            used += [vocabulary.sentencepiece, vocabulary.pieces]
        return used + [self.shortlist] * bool(self.shortlist)


class EmbeddingManifest(BaseManifest, frozen=True, kw_only=True):
    """A multilingual encoder, cut after the layer that aligns best."""

    family: str = "embedding"
    config: dict[str, Any]
    tokenizer: str  # in the format of the `tokenizers` library
    unknown_token: int | None
    frame: SourceLanguage  # the tokens around every window
    window: Annotated[int, Meta(ge=8)]  # the most tokens that it reads at once, without the frame
    width: Positive  # of a token's vector
    variants: tuple[EncoderVariant, ...]

    def used_files(self) -> list[str]:
        return [self.tokenizer, *(variant.encoder for variant in self.variants)]


class StatisticalManifest(BaseManifest, frozen=True, kw_only=True):
    """A word aligner that EM trained."""

    family: str = "statistical"
    languages: tuple[str, str] | None  # source and target, if the trainer was told
    folded: bool  # whether case and the punctuation around a word are ignored
    training: dict[str, Any]  # the settings, for people; the server does not read them
    words: str
    parameters: str

    def used_files(self) -> list[str]:
        return [self.words, self.parameters]


class PhraseManifest(TranslatingManifest, frozen=True, kw_only=True):
    """A phrase-based model, with the word aligner that its phrases came from."""

    family: str = "phrase"
    weights: dict[str, float]  # of each feature
    distortion_limit: Annotated[int, Meta(ge=0, le=MAX_DISTORTION)]
    training: dict[str, Any]  # the settings, for people; the server does not read them
    words: str
    tables: str
    aligner_words: str
    aligner_parameters: str

    @property
    def aligner(self) -> StatisticalManifest:
        [source], [target] = self.languages[0].sources, self.languages[0].targets
        return StatisticalManifest(
            name=self.name,
            origin=self.origin,
            files=self.files,
            languages=(source, target),
            folded=True,
            training={},
            words=self.aligner_words,
            parameters=self.aligner_parameters,
        )

    def used_files(self) -> list[str]:
        return [self.words, self.tables, self.aligner_words, self.aligner_parameters]
