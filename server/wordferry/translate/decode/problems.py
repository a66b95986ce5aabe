"""Words the warnings about a sentence's stand-ins, letters and search."""

from collections.abc import Sequence

from wordferry.base.boundaries import UNKNOWN
from wordferry.base.errors import quoted, summarize
from wordferry.base.results import Span, WarningCode, unread
from wordferry.engine.backend import Decoded
from wordferry.models.model import Model
from wordferry.text.flow import Kind
from wordferry.translate.decode.jobs import cut_short
from wordferry.translate.decode.placeholders import Found
from wordferry.translate.prepare.placeholders import Placeholder
from wordferry.translate.prepare.segments import SourceSegment

Problem = tuple[WarningCode, str]


def search_problems(
    model: Model, segment: SourceSegment, source: str, tokens: Sequence[int], decoded: Decoded
) -> list[Problem]:
    problems = cut_short(decoded) + clause_problems(model.name, segment)
    if decoded.omitted:
        words = summarize([quoted(word) for word in decoded.omitted])
        problems.append((WarningCode.WORD_MISSING, f"The translation has nothing for {words}."))
    tokenizer = model.source_tokenizer
    if not tokenizer.strangers.isdisjoint(tokens):
        problems += [
            (WarningCode.UNKNOWN_INPUT, unread(source, span).message)
            for span in tokenizer.unread(source, tokenizer.encode(source))[:1]
        ]
    return problems


def clause_problems(model: str, segment: SourceSegment) -> list[Problem]:
    if not (segment.clause_of and segment.clause_of.start == segment.sentence.start):
        return []
    message = f"This sentence is too long for {model}, so it went in clauses."
    return [(WarningCode.SENTENCE_SPLIT, message)]


def placeholder_problems(
    placeholders: Sequence[Placeholder], found: Found, places: Sequence[tuple[Span, Placeholder]]
) -> list[Problem]:
    placed = {placeholder for _, placeholder in places}
    problems = [
        (
            WarningCode.UNKNOWN_INPUT,
            f"The model read {quoted(s.written)} as {quoted(s.kept.reading)}, and translated that.",
        )
        for s in placeholders
        if s not in placed
    ]
    if found.failed:
        names = [
            quoted(s.kept.reading if s.kept.kind is Kind.TERM else s.written) for s in found.failed
        ]
        problems.append(
            (WarningCode.PLACEMENT_GUESSED, f"The model gave no sure place for {summarize(names)}.")
        )
    return problems


def letter_problems(target: str, guesses: Sequence[str], settled: Sequence[Span]) -> list[Problem]:
    problems = [
        (WarningCode.UNKNOWN_OUTPUT, f"The model cannot spell {quoted(word)}, so that is a guess.")
        for word in guesses
    ]
    if lost := target.count(UNKNOWN) - sum(target.count(UNKNOWN, *span) for span in settled):
        message = f"The model wrote {lost} character(s) that it cannot spell; {UNKNOWN} marks each."
        problems.append((WarningCode.UNKNOWN_OUTPUT, message))
    return problems
