"""The second hop of a sentence that goes through another language.

What the first model wrote, with its stand-ins still in it, is translated as a plain sentence of
its own. So the second model gets its own care for the names that it cannot read.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from wordferry.base.results import FinishReason, Hypothesis
from wordferry.text.flow import Flow, Kept, Kind, SourceSentence
from wordferry.translate.decode.placeholders import Places, find_placeholders, repaired
from wordferry.translate.decode.problems import Problem
from wordferry.translate.decode.search import Candidate
from wordferry.translate.links import ThroughPivot, link_source, word_pair
from wordferry.translate.prepare.placeholders import Placeholder, StandIn, with_stand_ins
from wordferry.translate.prepare.segments import SourceSegment, segments
from wordferry.translate.request import Request
from wordferry.translate.restore.assembly import PendingSegment
from wordferry.translate.steps import Steps

Translate = Callable[[Request, SourceSegment, str, bool], PendingSegment]


class SecondHop:
    def __init__(self, request: Request, first: Candidate, scored: Hypothesis) -> None:
        middle, places = first.text, first.places
        self._candidate, self._finish = first, scored.finish_reason
        self.quality = 1.0
        self._request = request
        self._first: PendingSegment | None = None
        self._kept: list[Kept] = []
        self._placeholders: dict[
            Placeholder, Placeholder
        ] = {}  # by their twins, which say how this hop writes each
        self.text = self.plain = ""  # as the second model gets it, and with the caller's own words
        done = 0
        for (start, end), placeholder in places:
            term = placeholder.kept.kind is Kind.TERM
            word = placeholder.kept.reading if term else middle[start:end]
            self.text += middle[done:start]
            self.plain += middle[done:start] + (word if term else placeholder.written)
            span = len(self.text), len(self.text) + len(word)
            own = (
                Kept(*span, Kind.TERM, word)
                if term
                else Kept(*span, ordered=placeholder.kept.ordered)
            )
            if placeholder.kept.kind is Kind.NUMBER:
                own = Kept(*span, Kind.NUMBER, placeholder.kept.reading)
            elif (
                placeholder.kept.kind is Kind.WORD and not placeholder.level
            ):  # the first model read it as a word
                own = Kept(*span, Kind.WORD, word)
            self._kept.append(own)
            self._placeholders[replace(placeholder, stand_ins=[StandIn(word, word)], level=0)] = (
                placeholder
            )
            self.text, done = self.text + word, end
        self.text += middle[done:]
        self.plain += middle[done:]

    def settled(self, tokens: Sequence[int]) -> str:
        return self._first.settled(tokens) if self._first else ""

    def steps(
        self, translate: Translate, prefix: str, whole: bool
    ) -> Steps[list[tuple[Candidate, Hypothesis]]]:
        """The final hypotheses, best first, with the first hop's stand-ins."""
        text, request = self.text, self._request
        sentence = SourceSentence(Flow.plain(text), 0, len(text), self._kept)
        parts = list(segments(sentence, request, anchored=bool(prefix)))
        if len(parts) > 1:  # in clauses, each with only its best
            request = request.unstreamed()
        prefix = with_stand_ins(prefix, [*self._placeholders]) if parts else ""
        written, done = [Hypothesis.unchanged("")], 0
        problems = [*self._candidate.problems]
        for index, segment in enumerate(parts):
            pending = translate(request, segment, "" if index else prefix, whole and not index)
            self._first = pending if pending.span[0] == 0 else None
            translated = yield from pending.steps
            problems += [(warning.code, warning.message) for warning in translated.warnings]
            if translated.hypotheses:
                self.quality = min(self.quality, translated.quality)
                between, rivals = text[done : pending.span[0]], translated.hypotheses
                written = [
                    written[0].joined(between, h) for h in rivals[: 1 if parts[1:] else None]
                ]
                done = pending.span[1]
        ended = (replace(h, text=h.text + text[done:]) for h in written)
        return [self._joined(second, [*dict.fromkeys(problems)]) for second in ended]

    def _joined(self, second: Hypothesis, problems: list[Problem]) -> tuple[Candidate, Hypothesis]:
        first = self._candidate
        middle = word_pair("", first.text, [], [span for span, _ in first.places])[1]
        links = ThroughPivot(first.links, middle, link_source(self._request.route, second.phrases))
        if self._finish is not FinishReason.COMPLETE:
            second = replace(second, finish_reason=self._finish)
        return Candidate(*self._places(second.text), problems, links), second

    def _places(self, target: str) -> tuple[str, Places]:
        """Where the second model's text has the stand-ins, which its own sentence made sure of."""
        twins = [*self._placeholders]
        found = replace(find_placeholders(twins, self.text, target), extra=[])
        offsets = [placeholder.kept.start for placeholder in twins] or [0]
        target, places = repaired(target, found, twins, min(offsets), max(offsets) + 1)
        return target, [(span, self._placeholders[twin]) for span, twin in places]
