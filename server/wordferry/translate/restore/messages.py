"""Translates the branches of the ICU messages inside a sentence."""

from collections.abc import Callable, Iterable, Sequence

from wordferry.base.results import ResultWarning
from wordferry.text.flow import Flow, SourceSentence
from wordferry.translate.prepare.placeholders import Placeholder
from wordferry.translate.restore.assembly import Assembly, PendingSegment
from wordferry.translate.steps import Steps


def translated_messages(
    placeholders: Sequence[Placeholder],
    flow: Flow,
    translate: Callable[[SourceSentence], Iterable[PendingSegment]],
) -> Steps[tuple[dict[Placeholder, str], list[ResultWarning]]]:
    messages, warnings = {}, []
    for placeholder in (each for each in placeholders if each.kept.branches):
        kept = placeholder.kept
        assembly = Assembly(flow.document, *flow.span(kept.start, kept.end))
        for pending in (each for branch in kept.branches for each in translate(branch)):
            assembly.add(pending, (yield from pending.steps))
        messages[placeholder] = assembly.text()
        warnings += assembly.warnings
    return messages, warnings
