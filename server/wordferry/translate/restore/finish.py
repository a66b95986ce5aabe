"""Makes the final text of a plain translation."""

from collections.abc import Mapping

from wordferry.base.errors import quoted
from wordferry.base.results import WarningCode
from wordferry.text.flow import Role
from wordferry.translate.check.form import Side
from wordferry.translate.decode.search import Candidate
from wordferry.translate.links import word_pair
from wordferry.translate.prepare.placeholders import Placeholder
from wordferry.translate.prepare.source import ModelInput, PreparedSource
from wordferry.translate.request import Request
from wordferry.translate.restore import capitals, tags
from wordferry.translate.restore.empty_links import Words, filled
from wordferry.translate.restore.writing import Writer
from wordferry.translate.steps import Steps


def restored(
    request: Request,
    prepared: PreparedSource,
    shown: ModelInput,
    candidate: Candidate,
    messages: Mapping[Placeholder, str],
    words: Words,
) -> Steps[str]:
    """In the document's format, with its capitals and tags. Adds to the candidate's problems.

    `words` translates those of a link that has none left.
    """
    target = candidate.text
    if prepared.sentence.flow.text.startswith(("...", "…"), prepared.sentence.end):
        end = max((span[1] for span, _ in candidate.places), default=0)
        target = target[:end] + target[end:].rstrip(".…")  # the source's own dots follow
    casing, spans = prepared.casing, [span for span, _ in candidate.places]
    side = Side(request.last.route.target_tag, request.last.target_lexicon)
    if casing.titled:
        target = capitals.with_names(target, casing.titled, side)
    if casing.raised and not (spans and spans[0][0] == 0):
        target = capitals.lowered(target, shown.text, casing.raised, side)
    loud = capitals.shouted_words(target, casing.quiet) if casing.shouted else []
    marks, unplaced = candidate.marks or [], shown.marks
    if candidate.marks is not None:
        unplaced = [mark for mark in unplaced if mark.role is Role.GAP]
    if unplaced or shown.loud:
        pair = word_pair(shown.text, target, unplaced, spans)
        links = yield from candidate.links.words(pair)
        loud += capitals.linked_words(shown.loud, pair, links) if shown.loud else []
        placed = tags.place(unplaced, *pair, links, spans)
        marks = [*marks, *(yield from filled(words, prepared, shown, target, placed))]
        doubts = [f"The translation had no word left for {quoted(m.text)}." for m in placed.emptied]
        del doubts[1:]
        if (blind := candidate.links.guessing) and any(m.role is not Role.GAP for m in unplaced):
            doubts.append(f"{blind} has no attention, so tags keep their relative position.")
        candidate.problems.extend((WarningCode.PLACEMENT_GUESSED, doubt) for doubt in doubts)
    return Writer(prepared).write(target, candidate.places, marks, messages, loud)
