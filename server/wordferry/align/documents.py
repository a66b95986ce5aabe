"""Aligns a translation with its source a sentence at a time, and joins the links."""

from array import array
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from wordferry.align.aligner import MAX_SOFT_CELLS, Plan, Side
from wordferry.align.pivot import PivotAligner
from wordferry.base.errors import WordferryError
from wordferry.base.results import Alignment, ResultWarning, Segment, Span, Translation, WarningCode
from wordferry.base.threads import MAX_BATCH_ITEMS, checkpoint, compute
from wordferry.models.phrase.links import UsedPhrases
from wordferry.text.flow import Flow
from wordferry.text.units import Document

_Outcome = Translation | WordferryError
_Pair = tuple[Flow, Flow]  # a sentence and its translation


async def align_translations(
    plan: Plan, sources: Sequence[Document], outcomes: Sequence[_Outcome]
) -> list[_Outcome]:
    """A translation is never lost to its alignment: what cannot be aligned gets a warning.

    `sources` has a text for each outcome that is a translation.
    """
    size = sum(len(source.text) for source in sources)
    done = [outcome for outcome in outcomes if isinstance(outcome, Translation)]
    sentences = await compute(partial(_sentence_pairs, sources, done), size)
    pairs: list[tuple[Side, Side]] = [((a.text, ()), (b.text, ())) for a, b in sentences]
    if isinstance(used := plan.chosen[0].aligner, UsedPhrases):
        best = (sentence.hypotheses[0] for result in done for sentence in result.sentences)
        used.of = {(a.text, b.text): h.phrases for (a, b), h in zip(sentences, best, strict=True)}
    elif isinstance(used, PivotAligner):
        middles = (sentence.pivot_text for result in done for sentence in result.sentences)
        used.of = {(a.text, b.text): m for (a, b), m in zip(sentences, middles, strict=True)}
    found: list[Alignment | WordferryError] = []
    for start in range(0, len(pairs), MAX_BATCH_ITEMS):
        share = pairs[start : start + MAX_BATCH_ITEMS]
        try:
            found += await plan.align(share)
        except WordferryError as error:
            found += [error.with_traceback(None)] * len(share)

    def join() -> list[_Outcome]:
        answers, texts = zip(sentences, found, strict=True), iter(sources)
        return [
            _joined(plan, next(texts).text, outcome, [next(answers) for _ in outcome.sentences])
            if isinstance(outcome, Translation)
            else outcome
            for outcome in outcomes
        ]

    return await compute(join, size)


def _sentence_pairs(sources: Sequence[Document], results: Sequence[Translation]) -> list[_Pair]:
    pairs: list[_Pair] = []
    for source, result in zip(sources, results, strict=True):
        target = Document(result.text, source.format, source.tags)
        left = source.without_markup(sentence.source_span for sentence in result.sentences)
        right = target.without_markup(sentence.target_span for sentence in result.sentences)
        pairs += zip(left, right, strict=True)
    return pairs


def _joined(
    plan: Plan,
    text: str,
    translation: Translation,
    parts: Sequence[tuple[_Pair, Alignment | WordferryError]],
) -> Translation:
    failures: list[ResultWarning] = []
    sources: list[Span] = []
    targets: list[Span] = []
    links: list[tuple[int, int, float]] = []
    warnings: list[ResultWarning] = []
    blocks = []
    for sentence, ((left, right), part) in zip(translation.sentences, parts, strict=True):
        checkpoint()
        if isinstance(part, WordferryError):
            message = f"This sentence has no links. {part}"
            spans = sentence.source_span, sentence.target_span
            failures.append(ResultWarning(WarningCode.ALIGNMENT_FAILED, message, *spans))
            continue
        blocks.append((len(sources), len(targets), part))
        links += [(len(sources) + i, len(targets) + j, weight) for i, j, weight in part.links]
        sources += [left.span(*span) for span in part.source.spans]
        targets += [right.span(*span) for span in part.target.spans]
        warnings += [
            replace(
                w,
                source_span=w.source_span and left.span(*w.source_span),
                target_span=w.target_span and right.span(*w.target_span),
            )
            for w in part.warnings
        ]
    soft = array("f")
    cells = len(sources) * len(targets) if plan.options.soft_matrix else 0
    if cells > MAX_SOFT_CELLS:
        message = (
            f"The soft matrix is left out: it would have {cells:,} cells and the limit is "
            f"{MAX_SOFT_CELLS:,}. Send a shorter text."
        )
        failures.append(ResultWarning(WarningCode.ALIGNMENT_FAILED, message))
    elif cells:
        soft = array("f", bytes(4 * cells))
        for row, column, part in blocks:
            width = len(part.target.spans)
            for index in range(len(part.source.spans) if width else 0):
                start = (row + index) * len(targets) + column
                soft[start : start + width] = array(
                    "f", part.soft_matrix[index * width : (index + 1) * width]
                )
    sides = Segment(text, sources), Segment(translation.text, targets)
    aligners = tuple(chosen.version for chosen in plan.chosen)
    alignment = Alignment(*sides, links, soft, (*warnings, *failures), aligners)
    return replace(translation, alignment=alignment, warnings=(*translation.warnings, *failures))
