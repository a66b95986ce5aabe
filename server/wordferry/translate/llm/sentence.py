"""Takes one sentence to a language model, and asks again more plainly if the reply is flawed."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from wordferry.base.results import (
    FinishReason,
    Formality,
    Hypothesis,
    Origin,
    ResultWarning,
    Span,
)
from wordferry.models.llm.prompt import Brief
from wordferry.text.flow import Kind, SourceSentence, extent
from wordferry.translate.decode.problems import clause_problems
from wordferry.translate.decode.search import Candidate
from wordferry.translate.llm import replies
from wordferry.translate.llm.asking import Asker, Surroundings
from wordferry.translate.llm.inspection import UNJUDGED, Answer, Examiner
from wordferry.translate.llm.links import Aligned
from wordferry.translate.llm.shown import Shown
from wordferry.translate.prepare.segments import SourceSegment, segments
from wordferry.translate.prepare.source import PreparedSource
from wordferry.translate.request import Request
from wordferry.translate.restore.assembly import PendingSegment, TranslatedSegment
from wordferry.translate.restore.finish import restored
from wordferry.translate.restore.messages import translated_messages
from wordferry.translate.restore.recalled import recalled
from wordferry.translate.steps import Steps

_EXAMPLES, _LONGEST_EXAMPLE = 3, 1000  # of a memory; the second in characters
_BACKGROUND = 2000  # characters, since it goes with every sentence
_RETRIES = 2  # the second only for a placeholder or a term
_WARNED = 0.6  # what each warning leaves of the quality
_FORMALITIES = {
    **dict.fromkeys((Formality.MORE, Formality.PREFER_MORE), "formal"),
    **dict.fromkeys((Formality.LESS, Formality.PREFER_LESS), "informal"),
}
_UNREAD = (Kind.WORD, Kind.FOREIGN, Kind.SYMBOL)  # by a model with a small vocabulary


def prompted_segments(
    request: Request, asker: Asker, sentence: SourceSentence, around: Surroundings
) -> Iterator[tuple[SourceSegment, PendingSegment]]:
    for segment in segments(sentence, request):
        if (matches := segment.sentence.matches) and matches.recalled:
            words = partial(_words, request, asker)
            steps = recalled(request, segment, matches, Aligned(asker), words)
            yield segment, PendingSegment(matches.recalled.span, steps)
        else:
            steps = ask_about(request, asker, segment, around)
            yield segment, PendingSegment(extent(segment.sentence), steps)


def ask_about(
    request: Request, asker: Asker, segment: SourceSegment, around: Surroundings, first: str = ""
) -> Steps[TranslatedSegment]:
    """The segment may have been cut for another model, whose translation is the `first`."""
    sentence, span = segment.sentence, extent(segment.sentence)
    kept = [each for each in sentence.kept if each.kind not in _UNREAD]
    segment = replace(segment, sentence=replace(sentence, kept=kept))
    prepared = PreparedSource(request, segment, anchored=True)  # so it keeps its capitals
    # Tags make a model copy the words in them, so it sees them only if nothing else can place them.
    shown = Shown(prepared, request.route.target_tag, lambda: not asker.aligners)
    examiner, brief = Examiner(request, asker, segment, first), _brief(request, sentence, around)
    best = yield from _best(examiner, asker, shown, brief, request.settings.verify)
    if best.fault:
        return _withheld(asker.name, best.fault, sentence.flow.document[slice(*span)], span)

    def branch(own: SourceSentence) -> Iterator[PendingSegment]:
        return (pending for _, pending in prompted_segments(request, asker, own, around))

    parsed, problems = best.parsed, [*clause_problems(asker.name, segment), *best.problems]
    prepared.set_levels(parsed.levels)
    messages, warnings = yield from translated_messages(
        prepared.placeholders, sentence.flow, branch
    )
    candidate = Candidate(parsed.text, parsed.places, problems, Aligned(asker), parsed.marks)
    words = partial(_words, request, asker)
    text = yield from restored(request, prepared, parsed.source, candidate, messages, words)
    warnings += [ResultWarning(*problem, span) for problem in candidate.problems]
    written = Hypothesis(text, 0.0, 0.0, best.reply.written, FinishReason.COMPLETE)
    adapted = best.brief.examples and asker.prompt.shows_examples
    origin = Origin.ADAPTED if adapted else Origin.MODEL, segment.origin[1]
    quality = best.quality * _WARNED ** len(warnings)
    return TranslatedSegment((written,), best.reply.read, (*warnings,), "", quality, *origin)


def ask_raw(request: Request, asker: Asker, text: str) -> Steps[TranslatedSegment]:
    """Whatever the model replies, unless that is cut off or empty."""
    reply = yield from asker.reply(replace(_of_call(request), text=text))
    if fault := replies.unfinished(reply, reply.text):
        return _withheld(asker.name, fault, text, (0, len(text)))
    written = Hypothesis(reply.text.strip(), 0.0, 0.0, reply.written, FinishReason.COMPLETE)
    return TranslatedSegment((written,), reply.read, (), quality=UNJUDGED)


def _best(
    examiner: Examiner, asker: Asker, shown: Shown, brief: Brief, verifies: bool
) -> Steps[Answer]:
    asked = replace(brief, text=shown.text, terms=shown.terms, samples=asker.samples)
    best = last = yield from examiner.answer(shown, asked)
    # What else the model was shown may be what it has copied or translated.
    plain = replace(brief, examples=(), before="", background="", retry=True)
    for retry in range(_RETRIES):
        if not (last.parsed.failed or (any(last.badness) and verifies and not retry)):
            break
        shown.make_surer(last.parsed.failed, tagged=not last.fault)
        asked = replace(plain, text=shown.text, terms=shown.terms)
        if asker.prompt.question(asked) != asker.prompt.question(last.brief):
            last = yield from examiner.answer(shown, asked)
            best = min(best, last, key=lambda answer: answer.badness)
    return best


def _of_call(request: Request) -> Brief:
    route, options = request.route, request.options
    told = Brief(
        "", route.source_tag, route.target_tag, background=options.background[:_BACKGROUND]
    )
    return replace(told, formality=_FORMALITIES.get(options.formality, ""))


def _brief(request: Request, sentence: SourceSentence, around: Surroundings) -> Brief:
    near = sentence.matches.near if sentence.matches and request.options.tm.leans else ()
    pairs = [(m.source, m.target) for m in near if len(m.source + m.target) <= _LONGEST_EXAMPLE]
    return replace(_of_call(request), examples=pairs[:_EXAMPLES][::-1], **around._asdict())


def _words(request: Request, asker: Asker, source: str) -> Steps[str]:
    """For a link that has lost its words. They stay as they are if the reply is no good."""
    languages = request.route.source_tag, request.route.target_tag
    reply = yield from asker.reply(Brief(source, *languages))
    text = replies.cleaned(reply.text, source).removesuffix(".")
    fault = replies.unfinished(reply, text) or replies.Screen(*languages).fault(source, text, True)
    return source if fault else text


def _withheld(model: str, fault: str, source: str, span: Span) -> TranslatedSegment:
    message = f"{model} {fault}, so the sentence comes back untranslated."
    return TranslatedSegment.withheld(source, span, message)
