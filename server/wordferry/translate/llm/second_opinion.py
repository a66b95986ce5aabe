"""Sends the sentences that a small model got wrong, or is unsure of, on to a language model."""

import math
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from wordferry.base.caller import current_caller
from wordferry.base.errors import DeadlineError, WordferryError
from wordferry.base.results import SecondOpinion, WarningCode
from wordferry.engine.backend import Progress
from wordferry.text.flow import OBJECT, extent
from wordferry.translate.llm.asking import Asker, Surroundings
from wordferry.translate.llm.sentence import ask_about
from wordferry.translate.prepare.segments import SourceSegment
from wordferry.translate.request import Request
from wordferry.translate.restore.assembly import TranslatedSegment
from wordferry.translate.steps import Steps, run_steps

WINDOW = 1000  # sentences that are ranked together, and that a key's share is of
_PATIENCE = 0.8  # of a call's time, after which the rest is left to the first model
_REST_SECONDS = 30.0  # after the server has hung
_SAMPLES, _SURE, _LONGEST_SAMPLE = 16, 0.85, 32  # the second is a quality, the last in characters
_WITHHELD, _WARNED = -3.0, -2.0

_Key = TypeVar("_Key")
Choose = Callable[[Sequence[float]], Awaitable[Sequence[int]]]  # by sureness, within the share


@dataclass(frozen=True, slots=True)
class First(Generic[_Key]):
    """A sentence as the first model has translated it."""

    key: _Key
    segment: SourceSegment
    result: TranslatedSegment
    surroundings: Callable[[], Surroundings]

    @property
    def source(self) -> str:
        sentence = self.segment.sentence
        return sentence.flow.document[slice(*extent(sentence))]

    @property
    def text(self) -> str:
        return self.result.hypotheses[0].text if self.result.hypotheses else self.source

    @property
    def sureness(self) -> float:
        """Below 0 with a warning. What a person has translated never goes on."""
        result = self.result
        if result.origin.is_recalled:
            return math.inf
        if not result.hypotheses or WarningCode.WITHHELD in {w.code for w in result.warnings}:
            return _WITHHELD
        return result.quality + _WARNED * bool(result.warnings)


class Escalation:
    """For one call."""

    def __init__(self, request: Request, asker: Asker, choose: Choose) -> None:
        self._request, self._asker, self._choose = request, asker, choose

    async def review(
        self, firsts: Sequence[First[_Key]]
    ) -> AsyncGenerator[list[tuple[_Key, TranslatedSegment]], None]:
        """Yields each of at most a window's sentences once, those that do not go on first."""
        asker, caller = self._asker, current_caller()
        began = min(caller.queued, time.monotonic())
        asker.until = min(asker.until, began + _PATIENCE * (caller.deadline - began))
        is_away = asker.has_given_up or time.monotonic() < asker.backend.hung_at + _REST_SECONDS
        chosen = await self._choose([math.inf if is_away else each.sureness for each in firsts])
        staying = [firsts[at] for at in sorted({*range(len(firsts))} - {*chosen})]
        yield [(each.key, each.result) for each in staying]
        if not chosen:
            return
        asker.samples = asker.samples or _samples(staying)
        works = ((firsts[at], self._steps(firsts[at])) for at in chosen)
        size = sum(len(firsts[at].source) for at in chosen)
        run = run_steps([asker.backend], works, asker.window, size, lambda f: len(f.source), True)
        async with aclosing(run):
            async for news in run:
                yield [
                    (f.key, self._settled(f, got))
                    for f, got in news
                    if not isinstance(got, Progress)
                ]

    def _steps(self, first: First[_Key]) -> Steps[TranslatedSegment]:
        """A first translation that has a warning vouches for nothing."""
        text = "" if first.result.warnings else first.text
        return ask_about(self._request, self._asker, first.segment, first.surroundings(), text)

    def _settled(
        self, first: First[_Key], second: TranslatedSegment | WordferryError
    ) -> TranslatedSegment:
        """A second opinion counts only if it has no warning."""
        name = self._asker.name
        if isinstance(second, DeadlineError):
            problem = "The call's deadline left no time for it."
        elif isinstance(second, WordferryError):
            problem = str(second)
        else:
            flaws = (w for w in second.warnings if w.code is not WarningCode.SENTENCE_SPLIT)
            problem = " ".join(warning.message for warning in flaws)
        opinion = SecondOpinion(name, first.text, first.sureness, problem)
        if problem or isinstance(second, WordferryError):
            return replace(first.result, second_opinion=opinion)
        rivals = () if first.result.warnings else first.result.hypotheses
        others = [each for each in rivals if each.text != second.hypotheses[0].text]
        return replace(
            second,
            hypotheses=(*second.hypotheses, *others)[: self._request.settings.n_best],
            pivot_text=first.result.pivot_text,
            model=name,
            second_opinion=opinion,
        )


def _samples(firsts: Sequence[First[_Key]]) -> list[tuple[str, str]]:
    """Short sentences of the call that the first model is sure of. They show its kind of text."""
    sure = {
        each.source: each.text
        for each in sorted(firsts, key=lambda first: first.source)
        if each.sureness > _SURE and len(each.source) < _LONGEST_SAMPLE and _is_words(each)
    }
    return [*sure.items()][:: max(len(sure) // _SAMPLES, 1)][:_SAMPLES]


def _is_words(first: First[_Key]) -> bool:
    """With no placeholder or tag, which the model might copy."""
    sentence = first.segment.sentence
    own = sentence.flow.text[sentence.start : sentence.end]
    return own == first.source != first.text and OBJECT not in own and not sentence.kept
