"""The second hop of a sentence that goes through another language.

What the first model wrote, with its stand-ins still in it, is translated as a plain sentence of
its own. So the second model gets its own care for the names that it cannot read.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from wordferry.base.results import Hypothesis, Span
from wordferry.text.flow import Flow, Kept, Kind, Unit
from wordferry.translate import standins
from wordferry.translate.assembly import Task
from wordferry.translate.passages import Passage, passages
from wordferry.translate.problems import Problem
from wordferry.translate.request import Request
from wordferry.translate.standins import Disguise, Slot
from wordferry.translate.steps import Steps

Places = Sequence[tuple[Span, Slot]]


@dataclass(frozen=True, slots=True)
class Relayed:
    hypotheses: Sequence[Hypothesis]  # best first; their texts are plain, with the stand-ins
    problems: Sequence[Problem]
    quality: float


class Relay:
    """`middle` is the first model's text, and `places` is where it has the stand-ins."""

    def __init__(self, request: Request, middle: str, places: Places) -> None:
        self._request = request
        self._first: Task | None = None
        self._kept: list[Kept] = []
        self._slots: dict[Slot, Slot] = {}  # by their twins, which say how this hop writes each
        self.text = self.plain = ""  # as the second model gets it, and with the caller's own words
        done = 0
        for (start, end), slot in places:
            term = slot.kept.kind is Kind.TERM
            word = slot.kept.reading if term else middle[start:end]
            self.text += middle[done:start]
            self.plain += middle[done:start] + (word if term else slot.written)
            span = len(self.text), len(self.text) + len(word)
            own = Kept(*span, Kind.TERM, word) if term else Kept(*span, ordered=slot.kept.ordered)
            if slot.kept.kind is Kind.NUMBER:
                own = Kept(*span, Kind.NUMBER, slot.kept.reading)
            elif (
                slot.kept.kind is Kind.WORD and not slot.level
            ):  # the first model read it as a word
                own = Kept(*span, Kind.WORD, word)
            self._kept.append(own)
            self._slots[replace(slot, disguises=[Disguise(word, word)], level=0)] = slot
            self.text, done = self.text + word, end
        self.text += middle[done:]
        self.plain += middle[done:]

    def settled(self, tokens: Sequence[int]) -> str:
        return self._first.settled(tokens) if self._first else ""

    def steps(
        self, make_task: Callable[[Request, Passage, str, bool], Task], prefix: str, whole: bool
    ) -> Steps[Relayed]:
        text, request = self.text, self._request
        unit = Unit(Flow.plain(text), 0, len(text), self._kept)
        parts = list(passages(unit, request, anchored=bool(prefix)))
        if len(parts) > 1:  # in clauses, each with only its best
            request = request.unstreamed()
        prefix = standins.disguised(prefix, [*self._slots]) if parts else ""
        written, done = [Hypothesis.unchanged("")], 0
        problems: list[Problem] = []
        least = 1.0
        for index, passage in enumerate(parts):
            task = make_task(request, passage, "" if index else prefix, whole and not index)
            self._first = task if task.span[0] == 0 else None
            translated = yield from task.steps
            problems += [(warning.code, warning.message) for warning in translated.warnings]
            if translated.hypotheses:
                least = min(least, translated.quality)
                between, rivals = text[done : task.span[0]], translated.hypotheses
                written = [
                    written[0].joined(between, h) for h in rivals[: 1 if parts[1:] else None]
                ]
                done = task.span[1]
        return Relayed([replace(h, text=h.text + text[done:]) for h in written], problems, least)

    def places(self, target: str) -> tuple[str, list[tuple[Span, Slot]]]:
        """Where the second model's text has the stand-ins, which its own sentence made sure of."""
        twins = [*self._slots]
        found = replace(standins.find_slots(twins, self.text, target), extra=[])
        offsets = [slot.kept.start for slot in twins] or [0]
        target, places = standins.repaired(target, found, twins, min(offsets), max(offsets) + 1)
        return target, [(span, self._slots[twin]) for span, twin in places]
