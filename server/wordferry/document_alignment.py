"""Aligns a translation with its source a sentence at a time, and joins the links."""

from array import array
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from wordferry.aligner import MAX_SOFT_CELLS, Plan, Side
from wordferry.batch import MAX_BATCH_ITEMS, compute
from wordferry.errors import BatchTooLargeError, WordferryError
from wordferry.results import Alignment, ResultWarning, Segment, Span, Translation
from wordferry.text.document import Format, without_markup

_Outcome = Translation | WordferryError


async def align_translations(
    plan: Plan, texts: Sequence[str], outcomes: Sequence[_Outcome], text_format: Format
) -> list[_Outcome]:
    """An item whose alignment fails gets that error in its place."""
    size = sum(map(len, texts))
    pairs = await compute(partial(_sentence_pairs, texts, outcomes, text_format), size)
    found: list[Alignment | WordferryError] = []
    for start in range(0, len(pairs), MAX_BATCH_ITEMS):
        found += await plan.align(pairs[start : start + MAX_BATCH_ITEMS])

    def join() -> list[_Outcome]:
        answers = iter(found)
        return [
            _joined(plan, text, outcome, [next(answers) for _ in outcome.sentences])
            if isinstance(outcome, Translation)
            else outcome
            for text, outcome in zip(texts, outcomes, strict=True)
        ]

    return await compute(join, size)


def _sentence_pairs(
    texts: Sequence[str], outcomes: Sequence[_Outcome], text_format: Format
) -> list[tuple[Side, Side]]:
    pairs: list[tuple[Side, Side]] = []
    for text, outcome in zip(texts, outcomes, strict=True):
        if isinstance(outcome, Translation):
            source, target = (without_markup(side, text_format) for side in (text, outcome.text))
            pairs += [
                ((source[slice(*s.source_span)], ()), (target[slice(*s.target_span)], ()))
                for s in outcome.sentences
            ]
    return pairs


def _joined(
    plan: Plan, text: str, translation: Translation, parts: Sequence[Alignment | WordferryError]
) -> _Outcome:
    sources: list[Span] = []
    targets: list[Span] = []
    links: list[tuple[int, int, float]] = []
    warnings: list[ResultWarning] = []
    blocks = []
    for sentence, part in zip(translation.sentences, parts, strict=True):
        if isinstance(part, WordferryError):
            return part
        left, right = sentence.source_span[0], sentence.target_span[0]
        blocks.append((len(sources), len(targets), part))
        links += [(len(sources) + i, len(targets) + j, weight) for i, j, weight in part.links]
        sources += [_moved(span, left) for span in part.source.spans]
        targets += [_moved(span, right) for span in part.target.spans]
        warnings += [
            replace(
                w,
                source_span=w.source_span and _moved(w.source_span, left),
                target_span=w.target_span and _moved(w.target_span, right),
            )
            for w in part.warnings
        ]
    soft = array("f")
    if plan.options.soft_matrix:
        if (cells := len(sources) * len(targets)) > MAX_SOFT_CELLS:
            return BatchTooLargeError(
                f"The soft matrix would have {cells:,} cells and the limit is {MAX_SOFT_CELLS:,}. "
                "Send a shorter text."
            )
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
    return replace(translation, alignment=Alignment(*sides, links, soft, tuple(warnings), aligners))


def _moved(span: Span, offset: int) -> Span:
    return span[0] + offset, span[1] + offset
