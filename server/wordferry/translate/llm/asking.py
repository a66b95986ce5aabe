"""What all of a call's questions to a language model share."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import cached_property, partial
from typing import NamedTuple, TypeVar, cast

from wordferry.align.aligner import Plan
from wordferry.align.choice import Chosen
from wordferry.base.caller import current_caller
from wordferry.base.errors import DeadlineError, LlmUnavailableError, WordferryError
from wordferry.models.links.posteriors import Pair, Posteriors, mean
from wordferry.models.llm.backend import Done, Errand, LlmBackend
from wordferry.models.llm.messages import Question, Reply
from wordferry.models.llm.prompt import Brief
from wordferry.models.model import Model
from wordferry.translate.steps import Steps

_T = TypeVar("_T")


class Surroundings(NamedTuple):
    """What is known of a sentence besides its words."""

    before: str = ""
    key: str = ""
    comment: str = ""


class Asker:
    """Once the server has failed one of a call's questions, the others fail at once."""

    def __init__(self, model: Model, aligners: Callable[[], Plan | None]) -> None:
        assert model.prompt
        self.prompt, self.backend = model.prompt, cast(LlmBackend, model.backend)
        self.name, self._aligners = model.name, aligners
        self.samples: Sequence[tuple[str, str]] = ()
        self.until = math.inf  # when it gives up, if that is before the call's deadline
        self._failure: LlmUnavailableError | None = None

    @cached_property
    def aligners(self) -> Sequence[Chosen]:
        return plan.chosen if (plan := self._aligners()) else ()

    @property
    def window(self) -> int:
        """Sentences under way. A few keep the server busy, and more would delay other calls."""
        return 2 * self.backend.places

    @property
    def has_given_up(self) -> bool:
        return bool(self._failure) or time.monotonic() >= self.until

    def reply(self, brief: Brief) -> Steps[Reply]:
        return _awaited(partial(self._ask, self.prompt.question(brief)))

    def posteriors(self, pair: Pair) -> Steps[Posteriors | None]:
        """None if no aligner can do it."""
        return _awaited(partial(self._align, pair))

    async def _ask(self, question: Question) -> Reply:
        caller = current_caller()
        if self._failure:
            raise LlmUnavailableError(*self._failure.args)
        try:
            async with asyncio.timeout(min(self.until - time.monotonic(), 1e9)):
                reply = await self.backend.ask(question, min(caller.deadline, self.until))
        except TimeoutError:
            raise DeadlineError() from None
        except LlmUnavailableError as error:
            self._failure = LlmUnavailableError(*error.args)
            raise
        caller.source_tokens += reply.read
        caller.target_tokens += reply.written
        return reply

    async def _align(self, pair: Pair) -> Posteriors | None:
        found: list[Posteriors] = []
        for chosen in self.aligners:
            try:
                found += [
                    each for each in await chosen.align([pair]) if isinstance(each, Posteriors)
                ]
            except WordferryError:  # it is busy, and the tags get a warning
                continue
        return mean(found) if found else None


def _awaited(work: Callable[[], Awaitable[_T]]) -> Steps[_T]:
    [[done]] = yield [Errand(source=(), max_length=0, work=work)]
    return cast(_T, cast(Done, done).result)
