"""Requests in, results out: routes a call, and runs its texts on the model's backend."""

from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from functools import partial
from typing import Protocol, TypeVar

from wordferry.backend import Decoded, Finished, Job
from wordferry.batch import check_batch, compute
from wordferry.errors import InputError, InvalidFieldError, WordferryError
from wordferry.model import Model
from wordferry.options import Options, Settings, resolve
from wordferry.results import PairScore, Translation
from wordferry.routing import Direction, Route, find_route
from wordferry.tasks import ScoringTask, TranslationTask

_Result = TypeVar("_Result", covariant=True)
_T = TypeVar("_T")


class _Task(Protocol[_Result]):
    job: Job | None

    def result(self, decoded: Sequence[Decoded]) -> _Result: ...


class Translator:
    def __init__(self, models: Sequence[Model]) -> None:
        self.models = tuple(models)

    async def translate(
        self, items: Sequence[tuple[str, str]], direction: Direction, options: Options
    ) -> list[Translation | WordferryError]:
        """Translates (text, target prefix) items. One that fails gets an error in its place."""
        route, settings = self._plan(direction, options)
        return await _run(route, items, partial(TranslationTask, route, settings=settings))

    async def score(
        self, pairs: Sequence[tuple[str, str]], direction: Direction
    ) -> list[PairScore | WordferryError]:
        route = find_route(self.models, direction)
        return await _run(route, pairs, partial(ScoringTask, route))

    async def stream(
        self, text: str, prefix: str, direction: Direction, options: Options
    ) -> AsyncGenerator[tuple[str, Translation | None], None]:
        """Yields pieces that join to the translation; the last comes with the whole result."""
        route, settings = self._plan(direction, options)
        if settings.n_best > 1:
            raise InvalidFieldError("options.n_best", "must be 1 in a stream; use Translate.")
        prepare = partial(TranslationTask, route, text, prefix, settings, stream=True)
        task = await compute(prepare, len(text) + len(prefix))
        if task.job is None:
            yield text, task.result(())
            return
        sent = 0
        async with aclosing(route.model.backend.decode([task.job])) as updates:
            async for update in updates:
                if not isinstance(update, Finished):
                    words = task.settled_text(update.tokens)
                    if len(words) > sent:
                        yield words[sent:], None
                        sent = len(words)
                elif isinstance(update.outcome, WordferryError):
                    raise update.outcome
                else:
                    result = task.result(update.outcome)
                    yield result.text[sent:], result

    async def warm_up(self) -> None:
        """Decodes with each model once, so that one which cannot run fails before any call."""
        for model in self.models:
            job = Job(source=(model.manifest.decoding.end_token,), max_length=2)
            async for update in model.backend.decode([job]):
                if isinstance(update, Finished) and isinstance(update.outcome, WordferryError):
                    raise WordferryError(f"{model.name} cannot run: {update.outcome}")

    def close(self) -> None:
        for model in self.models:
            model.backend.close()

    def _plan(self, direction: Direction, options: Options) -> tuple[Route, Settings]:
        route = find_route(self.models, direction)
        return route, resolve(options, route.model.manifest.decoding, route.model.longest_target)


async def _run(
    route: Route, items: Sequence[tuple[str, str]], make_task: Callable[[str, str], _Task[_T]]
) -> list[_T | WordferryError]:
    check_batch(len(items))
    results: dict[int, _T | WordferryError] = {}
    pending: list[tuple[int, _Task[_T]]] = []
    jobs: list[Job] = []

    def prepare() -> None:
        for index, item in enumerate(items):
            try:
                task = make_task(*item)
            except InputError as error:
                results[index] = error.with_traceback(None)  # its frames hold all the tokens
                continue
            if task.job is None:
                results[index] = task.result(())
            else:
                pending.append((index, task))
                jobs.append(task.job)

    await compute(prepare, sum(len(first) + len(second) + 1 for first, second in items))
    async with aclosing(route.model.backend.decode(jobs)) as updates:
        async for update in updates:
            if isinstance(update, Finished):
                index, task = pending[update.index]
                outcome = update.outcome
                results[index] = (
                    outcome if isinstance(outcome, WordferryError) else task.result(outcome)
                )
    return [results[index] for index in range(len(items))]
