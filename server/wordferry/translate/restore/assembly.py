"""Puts translated sentences back between the parts of a document that stay as they are."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from wordferry.base.results import (
    Hypothesis,
    Match,
    Origin,
    Provenance,
    ResultWarning,
    SecondOpinion,
    Sentence,
    Span,
    Translation,
    WarningCode,
)
from wordferry.translate.steps import Steps


@dataclass(frozen=True, slots=True)
class TranslatedSegment:
    """One sentence. Its warnings have no target span yet."""

    hypotheses: tuple[Hypothesis, ...]  # none if it comes back unchanged
    source_token_count: int
    warnings: tuple[ResultWarning, ...]
    pivot_text: str = ""
    quality: float = 0.0
    origin: Origin = Origin.MODEL
    match: Match | None = None
    model: str = ""  # if it is not the call's own
    second_opinion: SecondOpinion | None = None

    @classmethod
    def withheld(cls, source: str, span: Span, why: str, tokens: int = 0) -> "TranslatedSegment":
        warning = ResultWarning(WarningCode.WITHHELD, why, span)
        return cls((Hypothesis.unchanged(source),), tokens, (warning,))


@dataclass(frozen=True, slots=True)
class Seam:
    """A space to add or remove between two sentences."""

    span: Span  # in the document
    text: str


@dataclass(slots=True)
class PendingSegment:
    span: Span  # in the document
    steps: Steps[TranslatedSegment]
    # What the translation is sure to start with, if its tokens start with these.
    settled: Callable[[Sequence[int]], str] = lambda tokens: ""
    seam: Seam | None = None  # before it

    @property
    def size(self) -> int:
        return self.span[1] - self.span[0]


class Assembly:
    """Takes the sentences of a range of a document, in order."""

    def __init__(
        self, document: str, start: int = 0, end: int | None = None, model: str = ""
    ) -> None:
        self._model = model
        self.warnings: list[ResultWarning] = []
        self._document = document
        self._done, self._end = start, len(document) if end is None else end
        self._parts: list[str] = []
        self._length = 0
        self._sentences: list[Sentence] = []

    def before(self, pending: PendingSegment) -> str:
        """The text between the last sentence and this one."""
        text = self._document[self._done : pending.span[0]]
        if pending.seam is None:
            return text
        start, end = (max(offset - self._done, 0) for offset in pending.seam.span)
        return text[:start] + pending.seam.text + text[end:]

    def add(self, pending: PendingSegment, translated: TranslatedSegment) -> str:
        """Returns the text that it adds."""
        span, before = pending.span, self.before(pending)
        hypotheses = translated.hypotheses
        text = hypotheses[0].text if hypotheses else self._document[slice(*span)]
        start = self._length + len(before)
        self._parts += [before, text]
        self._done, self._length = span[1], start + len(text)
        place = (start, self._length)
        if hypotheses:
            tokens = translated.source_token_count
            rest = (translated.pivot_text, translated.quality, translated.origin, translated.match)
            model = "" if translated.origin.is_recalled else translated.model or self._model
            opinion = translated.second_opinion
            self._sentences.append(Sentence(span, place, tokens, hypotheses, *rest, model, opinion))
        for warning in translated.warnings:
            self.warnings.append(replace(warning, target_span=place))
        return before + text

    def text(self) -> str:
        return "".join([*self._parts, self._document[self._done : self._end]])

    def result(self, provenance: Provenance) -> Translation:
        return Translation(self.text(), tuple(self._sentences), tuple(self.warnings), provenance)
