"""Asks a language model for one translation, mends its form, and lists what is wrong with it."""

from dataclasses import dataclass, replace
from functools import partial

from wordferry.base.errors import quoted
from wordferry.base.results import WarningCode
from wordferry.models.llm.messages import Reply
from wordferry.models.llm.prompt import Brief
from wordferry.translate.check.inspection import Inspector, opening, quantity_problem
from wordferry.translate.decode.problems import Problem
from wordferry.translate.decode.punctuation import ended_as_clause
from wordferry.translate.llm import replies, round_trip
from wordferry.translate.llm.asking import Asker
from wordferry.translate.llm.shown import Parsed, Shown
from wordferry.translate.prepare.segments import SourceSegment
from wordferry.translate.request import Request
from wordferry.translate.steps import Steps

UNJUDGED = 0.65  # the quality of a translation that nothing has vouched for
_MOST_LINES = 8
_LENGTHS = {WarningCode.TOO_SHORT, WarningCode.TOO_LONG}


@dataclass(slots=True)
class Answer:
    brief: Brief
    reply: Reply
    parsed: Parsed
    fault: str  # for which it is no translation
    problems: list[Problem]
    quality: float = UNJUDGED

    @property
    def badness(self) -> tuple[bool, int]:
        return bool(self.fault), len(self.problems)


class Examiner:
    """`first` is another model's translation of the segment, if there is one."""

    def __init__(self, request: Request, asker: Asker, segment: SourceSegment, first: str) -> None:
        self._asker, self._segment, self._first = asker, segment, first
        self._languages = source, target = request.route.source_tag, request.route.target_tag
        self._verifies = request.settings.verify
        self._screen = replies.Screen(source, target)
        self._inspector = Inspector(request, self._verifies)

    def answer(self, shown: Shown, brief: Brief) -> Steps[Answer]:
        reply = yield from self._asker.reply(brief)
        text = replies.cleaned(reply.text, shown.input.text)
        fault = replies.unfinished(reply, text) or replies.endless(shown.text, text)
        parsed, source = shown.parse("" if fault else text), shown.blanked(shown.input.text)
        fault = fault or self._screen.fault(
            source, shown.blanked(parsed.text), self._segment.sentence.in_message
        )
        if fault:
            return Answer(brief, reply, parsed, fault, [])
        parsed = self._mended(parsed)
        target = shown.blanked(parsed.text)
        answer = Answer(brief, reply, parsed, "", parsed.problems + self._problems(source, target))
        if self._verifies and source != target:
            yield from self._judge(answer, source, target)
        return answer

    def _mended(self, parsed: Parsed) -> Parsed:
        """With its source's first capital, closing sign and separators, unless that moves a tag."""
        source, text, spans = parsed.source.text, parsed.text, [span for span, _ in parsed.places]
        if self._segment.clause_of or self._segment.sentence.in_message:
            text = ended_as_clause(source, text, self._languages)
        if self._verifies:
            text = self._inspector.mended(source, text, spans, opening(self._segment.sentence))
        fixed = max([0, *(at for at, _ in parsed.marks or ()), *(end for _, end in spans)])
        letters = [[*map(str.isalnum, own[:fixed])] for own in (text, parsed.text)]
        return replace(parsed, text=text) if letters[0] == letters[1] else parsed

    def _problems(self, source: str, target: str) -> list[Problem]:
        problems = dict(self._inspector.checker.problems(source, target))
        if changed := self._inspector.quantities.changed(source, target, []):
            problems.setdefault(*quantity_problem(source, changed))
        return [*problems.items()]

    def _judge(self, answer: Answer, source: str, target: str) -> Steps[None]:
        """By the other model's translation if the two are alike, or else by translating it back."""
        is_odd = any(code in _LENGTHS for code, _ in answer.problems)
        agreement = round_trip.similarity(self._first, answer.parsed.text)
        counts = [*map(len, map(replies.sentences, (source, target), self._languages))]
        has_more = counts[1] > counts[0]
        if agreement >= round_trip.AGREEING and not (is_odd or has_more):
            answer.quality = agreement
        elif round_trip.is_worthwhile(source):
            reply = yield from self._asker.reply(Brief(target, *self._languages[::-1]))
            lines = replies.cleaned(reply.text, target).split("\n")  # it may come with remarks
            back = max(lines[:_MOST_LINES], key=partial(round_trip.similarity, source))
            answer.quality = round_trip.similarity(source, back)
            doubtful = round_trip.is_doubtful(source, back)
            if round_trip.is_unrelated(source, target, back) or (doubtful and is_odd):
                answer.fault = "wrote something other than a translation"
            elif has_more and round_trip.has_stray(
                source, replies.sentences(back, self._languages[0])
            ):
                answer.fault = "added remarks of its own"
            elif doubtful:
                message = f"Translated back, this reads {quoted(back, 200)}."
                answer.problems.append((WarningCode.MEANING_UNSURE, message))
