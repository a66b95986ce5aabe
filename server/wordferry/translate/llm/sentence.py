"""Takes one sentence to a language model, and asks again more plainly if the reply is flawed."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial

from wordferry.base.errors import quoted, summarize
from wordferry.base.results import (
    FinishReason,
    Formality,
    Hypothesis,
    Origin,
    ResultWarning,
    WarningCode,
)
from wordferry.models.llm.prompt import Brief
from wordferry.text.flow import Kind, SourceSentence, extent
from wordferry.translate.check.form import Form, Side
from wordferry.translate.check.quantities import Quantities
from wordferry.translate.check.symptoms import Checker
from wordferry.translate.decode.problems import Problem, clause_problems
from wordferry.translate.decode.punctuation import ended_as_clause
from wordferry.translate.decode.search import Candidate
from wordferry.translate.llm import replies, round_trip
from wordferry.translate.llm.asking import Asker, Surroundings
from wordferry.translate.llm.links import Aligned
from wordferry.translate.llm.shown import Parsed, Shown
from wordferry.translate.prepare.segments import SourceSegment, segments
from wordferry.translate.prepare.source import ModelInput, PreparedSource
from wordferry.translate.request import Request
from wordferry.translate.restore.assembly import PendingSegment, TranslatedSegment
from wordferry.translate.restore.finish import restored
from wordferry.translate.restore.messages import translated_messages
from wordferry.translate.restore.recalled import recalled
from wordferry.translate.steps import Steps

_EXAMPLES, _LONGEST_EXAMPLE = 3, 600  # of a memory; the second in characters
_BACKGROUND = 2000  # characters, since it goes with every sentence
_TRIES = 3  # the last only for a placeholder or a term
_UNJUDGED, _WARNED = 0.65, 0.6  # a quality, and what each warning leaves of it
_LENGTHS = {WarningCode.TOO_SHORT, WarningCode.TOO_LONG}
_FORMALITIES = {
    **dict.fromkeys((Formality.MORE, Formality.PREFER_MORE), "formal"),
    **dict.fromkeys((Formality.LESS, Formality.PREFER_LESS), "informal"),
}
_UNREAD = (Kind.WORD, Kind.FOREIGN, Kind.SYMBOL)  # by another model


@dataclass(slots=True)
class _Answer:
    shown: ModelInput
    parsed: Parsed
    levels: list[int]  # of the placeholders
    fault: str  # for which it is no translation
    problems: list[Problem]
    quality: float = _UNJUDGED
    adapted: bool = False
    tokens: tuple[int, int] = (0, 0)

    @property
    def badness(self) -> tuple[bool, int]:
        return bool(self.fault), len(self.problems)


def prompted_segments(
    request: Request, asker: Asker, sentence: SourceSentence, around: Surroundings
) -> Iterable[tuple[SourceSegment, PendingSegment]]:
    for segment in segments(sentence, request):
        if (matches := segment.sentence.matches) and matches.recalled:
            steps = recalled(
                request, segment, matches, Aligned(asker), partial(_words, request, asker)
            )
            yield segment, PendingSegment(matches.recalled.span, steps)
        else:
            steps = ask_about(request, asker, segment, around)
            yield segment, PendingSegment(extent(segment.sentence), steps)


def ask_about(
    request: Request, asker: Asker, segment: SourceSegment, around: Surroundings, first: str = ""
) -> Steps[TranslatedSegment]:
    """`first` is another model's translation, if the segment was cut for that model."""
    kept = [span for span in segment.sentence.kept if span.kind not in _UNREAD]
    own = replace(segment, sentence=replace(segment.sentence, kept=kept))
    return (yield from _Conversation(request, asker, own, around, first).run())


def ask_raw(request: Request, asker: Asker, text: str) -> Steps[TranslatedSegment]:
    """Whatever the model replies, unless that is cut off or empty."""
    route, span = request.route, (0, len(text))
    reply = yield from asker.reply(asker.prompt.question(_brief(request, text)))
    if fault := replies.unfinished(reply, reply.text):
        return _withheld(route.model.name, fault, text, span)
    written = Hypothesis(reply.text.strip(), 0.0, 0.0, reply.written, FinishReason.COMPLETE)
    return TranslatedSegment((written,), reply.read, (), quality=_UNJUDGED)


class _Conversation:
    def __init__(
        self,
        request: Request,
        asker: Asker,
        segment: SourceSegment,
        around: Surroundings,
        first: str,
    ) -> None:
        self._request, self._asker, self._segment = request, asker, segment
        self._around, self._first = around, first
        self._languages = source, target = request.route.source_tag, request.route.target_tag
        self._prepared = PreparedSource(request, segment, anchored=True)  # it reads any case
        self._shown = Shown(self._prepared, target)
        self._checker, self._quantities = (
            Checker(source, target),
            Quantities(source, target, target),
        )

    def run(self) -> Steps[TranslatedSegment]:
        request, prepared, sentence = self._request, self._prepared, self._segment.sentence
        span, name = extent(sentence), request.route.model.name
        best = yield from self._best()
        if best.fault:
            return _withheld(name, best.fault, sentence.flow.document[slice(*span)], span)
        for placeholder, level in zip(prepared.placeholders, best.levels, strict=True):
            placeholder.level = level
        messages, warnings = yield from translated_messages(
            prepared.placeholders, sentence.flow, self._branch
        )
        problems = [*clause_problems(name, self._segment), *best.problems]
        parsed, links = best.parsed, Aligned(self._asker)
        candidate = Candidate(parsed.text, parsed.places, problems, links, parsed.marks)
        words = partial(_words, request, self._asker)
        text = yield from restored(request, prepared, best.shown, candidate, messages, words)
        warnings += [ResultWarning(*problem, span) for problem in candidate.problems]
        written = Hypothesis(text, 0.0, 0.0, best.tokens[1], FinishReason.COMPLETE)
        origin = Origin.ADAPTED if best.adapted else Origin.MODEL
        quality, match = best.quality * _WARNED ** len(warnings), self._segment.origin[1]
        return TranslatedSegment(
            (written,), best.tokens[0], (*warnings,), "", quality, origin, match
        )

    def _best(self) -> Steps[_Answer]:
        asked = self._asker.prompt.question(brief := self._brief())
        best = last = yield from self._answer(brief)
        for number in range(1, _TRIES):
            is_due = last.parsed.failed or (number == 1 and self._request.settings.verify)
            if not (any(best.badness) and is_due):
                break
            self._shown.make_surer(last.parsed.failed)
            # What else the model was shown may be what it has copied or translated.
            brief = replace(
                self._brief(), examples=(), samples=(), before="", background="", retry=True
            )
            if asked != (asked := self._asker.prompt.question(brief)):
                last = yield from self._answer(brief)
                best = min(best, last, key=lambda answer: answer.badness)
        return best

    def _brief(self) -> Brief:
        request, around, matches = self._request, self._around, self._segment.sentence.matches
        near = matches.near if matches and request.options.tm.leans else ()
        pairs = [(m.source, m.target) for m in near if len(m.source + m.target) <= _LONGEST_EXAMPLE]
        return replace(
            _brief(request, self._shown.text),
            terms=self._shown.terms,
            examples=pairs[:_EXAMPLES][::-1],
            samples=self._asker.samples,
            before=around.before,
            key=around.key,
            comment=around.comment,
        )

    def _answer(self, brief: Brief) -> Steps[_Answer]:
        shown, prompt = self._shown, self._asker.prompt
        reply = yield from self._asker.reply(prompt.question(brief))
        parsed = shown.parse(text := replies.cleaned(reply.text, shown.input.text))
        levels = [placeholder.level for placeholder in self._prepared.placeholders]
        answer = _Answer(
            shown.input, parsed, levels, replies.unfinished(reply, text), [*parsed.problems]
        )
        answer.adapted = bool(brief.examples) and prompt.shows_examples
        answer.tokens = reply.read, reply.written
        source, target = shown.blanked(shown.input.text), shown.blanked(parsed.text)
        in_message = self._segment.sentence.in_message
        answer.fault = answer.fault or replies.Screen(*self._languages).fault(
            source, target, in_message
        )
        if answer.fault:
            return answer
        answer.parsed = self._mended(parsed)
        answer.problems += self._problems(source, shown.blanked(answer.parsed.text))
        if self._request.settings.verify and not parsed.failed and source != target:
            yield from self._judge(answer, source, target)
        return answer

    def _mended(self, parsed: Parsed) -> Parsed:
        """With its source's closing sign and separators, where that moves no tag."""
        source, text, sentence = self._shown.input.text, parsed.text, self._segment.sentence
        spans = [span for span, _ in parsed.places]
        if self._segment.clause_of or sentence.in_message:
            text = ended_as_clause(source, text, self._languages)
        if self._request.settings.verify:
            lexicons = self._request.lexicon, self._request.target_lexicon
            form = Form(*map(Side, self._languages, lexicons))
            opening = self._shown.blanked(source).partition("X")[0] or source[:0]
            text = self._quantities.with_separators(source, text, spans)
            text = form.mended(source, text, spans, opening if spans else source)
        fixed = max([0, *(at for at, _ in parsed.marks or ()), *(end for _, end in spans)])
        is_shifted = len(text) < fixed or text[1:fixed].count(" ") != parsed.text[1:fixed].count(
            " "
        )
        return (
            parsed
            if is_shifted or (fixed and text[0] in "¿¡" and text[0] != parsed.text[0])
            else replace(parsed, text=text)
        )

    def _problems(self, source: str, target: str) -> list[Problem]:
        problems = dict(self._checker.problems(source, target))
        if changed := self._quantities.changed(source, target, []):
            names = summarize([quoted(source[slice(*quantity.span)]) for quantity in changed])
            problems.setdefault(WarningCode.NUMBER_MISSING, f"The translation changes {names}.")
        return [*problems.items()]

    def _judge(self, answer: _Answer, source: str, target: str) -> Steps[None]:
        is_odd = any(code in _LENGTHS for code, _ in answer.problems)
        agreement = round_trip.similarity(self._first, answer.parsed.text) if self._first else 0.0
        if agreement >= round_trip.AGREEING and not is_odd:
            answer.quality = agreement
        elif round_trip.is_worthwhile(source):
            brief = Brief(target, *self._languages[::-1])
            reply = yield from self._asker.reply(self._asker.prompt.question(brief))
            back = replies.cleaned(reply.text, target)
            answer.quality = round_trip.similarity(source, back)
            doubtful = round_trip.is_doubtful(source, back)
            if round_trip.is_unrelated(source, target, back) or (doubtful and is_odd):
                answer.fault = "wrote something else than a translation"
            elif doubtful:
                message = f"Translated back, this reads {quoted(back, 200)}."
                answer.problems.append((WarningCode.MEANING_UNSURE, message))

    def _branch(self, branch: SourceSentence) -> Iterable[PendingSegment]:
        own = prompted_segments(self._request, self._asker, branch, self._around)
        return (pending for _, pending in own)


def _words(request: Request, asker: Asker, source: str) -> Steps[str]:
    """For a link that has lost its words. They stay as they are if the reply is no good."""
    languages = request.route.source_tag, request.route.target_tag
    reply = yield from asker.reply(asker.prompt.question(Brief(source, *languages)))
    text = replies.cleaned(reply.text, source).removesuffix(".")
    fault = replies.unfinished(reply, text) or replies.Screen(*languages).fault(source, text, True)
    return source if fault else text


def _brief(request: Request, text: str) -> Brief:
    route, options = request.route, request.options
    told = Brief(
        text, route.source_tag, route.target_tag, background=options.background[:_BACKGROUND]
    )
    return replace(told, formality=_FORMALITIES.get(options.formality, ""))


def _withheld(model: str, fault: str, source: str, span: tuple[int, int]) -> TranslatedSegment:
    message = f"{model} {fault}, so the sentence comes back untranslated."
    warning = ResultWarning(WarningCode.WITHHELD, message, span)
    return TranslatedSegment((Hypothesis.unchanged(source),), 0, (warning,))
