"""Scores a test set as it would be if fewer of its sentences had gone on for a second opinion."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF

_STEPS = 6


class Opinion(NamedTuple):
    """A sentence that went on."""

    sureness: float
    line: int
    span: tuple[int, int]  # in its line's translation
    first_text: str
    taken: bool


@dataclass(frozen=True, slots=True)
class Point:
    sent: int
    share: float  # of all sentences
    below: float  # the quality up to which one with no warning goes on
    replaced: int
    bleu: float
    chrf: float


def curve(
    translations: Sequence[str],
    references: Sequence[str],
    opinions: Sequence[Opinion],
    sentences: int,
    bleu: BLEU,
) -> list[Point]:
    """From none of the `opinions` to all, the least sure first. One point has just the warned."""
    ranked, chrf = sorted(opinions), CHRF(lowercase=bleu.lowercase)
    counts = {len(ranked) * step // _STEPS for step in range(_STEPS + 1)}
    points = []
    for count in sorted({*counts, sum(each.sureness < 0 for each in ranked)}):
        sent, texts = ranked[:count], [*translations]
        for each in sorted(ranked[count:], key=lambda each: each.span, reverse=True):
            text, (start, end) = texts[each.line], each.span
            texts[each.line] = text[:start] + each.first_text + text[end:]
        scores = (metric.corpus_score(texts, [references]).score for metric in (bleu, chrf))
        below, replaced = max([0.0, *(e.sureness for e in sent)]), sum(e.taken for e in sent)
        points.append(Point(count, count / sentences, below, replaced, *scores))
    return points
