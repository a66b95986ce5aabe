"""For `wordferry evaluate`: quality against the share of sentences that got a second opinion."""

import argparse
import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from wordferry_client import ServerError, Translation

if TYPE_CHECKING:
    from sacrebleu.metrics.bleu import BLEU

    from wordferry.report.escalation import Point

logger = logging.getLogger(__name__)


def escalation_curve(
    results: Sequence[Translation | ServerError], references: Sequence[str], bleu: "BLEU"
) -> list["Point"]:
    """Empty if no sentence went on."""
    from wordferry.report.escalation import Opinion, curve

    done = [each if isinstance(each, Translation) else Translation() for each in results]
    opinions, problems = [], Counter[str]()
    for line, result in enumerate(done):
        for sentence in (each for each in result.sentences if each.HasField("second_opinion")):
            own, span = sentence.second_opinion, sentence.target_span
            place = line, (span.start, span.end)
            opinions.append(Opinion(own.sureness, *place, own.first_text, not own.problem))
            problems[own.problem] += 1
    if not opinions:
        return []
    if "" not in problems:
        logger.warning("No second opinion was taken. %s", problems.most_common(1)[0][0])
    count = sum(len(result.sentences) for result in done)
    return curve([result.text for result in done], references, opinions, count, bleu)


def curve_table(points: Sequence["Point"], args: argparse.Namespace) -> Iterator[str]:
    if points:
        yield f"  {'sent on':<18}{'replaced':>10}{'BLEU':>8}{'chrF':>8}{'--escalate-below':>19}"
    for point in points:
        sent = f"{point.share:.1%} ({point.sent:,})"
        below = f"{point.below:>19.2f}" if point.sent else ""
        yield f"  {sent:<18}{point.replaced:>10,}{point.bleu:>8.2f}{point.chrf:>8.2f}{below}"
    if args.escalate and not args.server and args.escalate_below < 1:
        what = "To see the curve further" if points else "No sentence went on. To see a curve"
        yield f"  {what}, pass --escalate-below 1 and a higher --escalate-share."
