"""Requests in, results out, as plain dataclasses. Every front calls this, and nothing below it."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing
from functools import partial

from wordferry.align.aligner import AlignOptions, Side
from wordferry.align.documents import align_translations
from wordferry.base.errors import InvalidFieldError, WordferryError
from wordferry.base.results import Alignment, ModelInfo, PairScore, Translation
from wordferry.base.threads import compute
from wordferry.engine.backend import Progress
from wordferry.engine.intake import try_out
from wordferry.models.routing import Direction
from wordferry.service.calls import Calls, Recorder
from wordferry.service.catalog import Catalog, LiveCatalog
from wordferry.service.plan import (
    Pairs,
    TranslateRequest,
    plan_scoring,
    plan_translation,
    sentences,
)
from wordferry.text.glossary import Glossary
from wordferry.translate.call import Call, characters
from wordferry.translate.options import Options
from wordferry.translate.request import Request
from wordferry.translate.scoring import score_pair
from wordferry.translate.steps import run_steps

Write = Callable[[str], Awaitable[None]]


class Service:
    """A front does each call inside `calls.open`, for its deadline, its record and the drain.

    In a batch, an item that fails gets an error in its place. All methods run on one event loop.
    """

    def __init__(self, catalog: Catalog, recorders: Sequence[Recorder] = ()) -> None:
        self.catalog = LiveCatalog(catalog)
        self.calls = Calls(self.catalog, recorders)

    async def translate(self, request: TranslateRequest) -> list[Translation | WordferryError]:
        return await self._translate(request, None)

    async def stream(self, request: TranslateRequest, write: Write) -> Translation | WordferryError:
        """Writes the start of one text's translation piece by piece, and returns the whole."""
        [result] = await self._translate(request, write)
        return result

    async def score(self, pairs: Pairs, direction: Direction) -> list[PairScore | WordferryError]:
        route = plan_scoring(self.calls.catalog, pairs, direction)
        works = enumerate(score_pair(route, *pair) for pair in pairs)
        sizes = [characters([pair]) for pair in pairs]
        run = run_steps(route.model.backend, works, len(pairs), sum(sizes), sizes.__getitem__)
        with self.calls.admitting(route.model.name, {route.model.gate: sentences(pairs)}):
            async with aclosing(run) as updates:
                results = {i: got async for i, got in updates if not isinstance(got, Progress)}
        return [results[index] for index in range(len(pairs))]

    async def align(
        self, pairs: Sequence[tuple[Side, Side]], direction: Direction, options: AlignOptions
    ) -> list[Alignment | WordferryError]:
        plan = self.calls.catalog.aligner.plan(direction, options)
        names = ",".join(chosen.version.model for chosen in plan.chosen)
        with self.calls.admitting(names, {chosen.gate: len(pairs) for chosen in plan.chosen}):
            return await plan.align(pairs)

    def models(self) -> list[ModelInfo]:
        return [model.info() for model in self.calls.catalog.models]

    async def warm_up(self) -> None:
        """Runs each model, and then the handling of text, whose tables load on first use."""
        for model in self.catalog.current.translating:
            await try_out(model.backend, model.name, model.manifest.decoding.end_token)
            group = model.manifest.languages[0]
            direction = Direction(next(iter(group.sources)), next(iter(group.targets)), model.name)
            longest = min(4, model.longest_target) if model.family.token_by_token else None
            brief = Options(beam_size=1, max_length=longest)
            await self.translate(
                TranslateRequest([("It is 5 o'clock. Good.", "")], direction, brief)
            )
        await self.catalog.current.aligner.warm_up()

    async def _translate(
        self, request: TranslateRequest, write: Write | None
    ) -> list[Translation | WordferryError]:
        plan, reading = plan_translation(self.calls.catalog, request), request.reading
        if write and plan.settings.n_best > 1:
            raise InvalidFieldError("options.n_best", "must be 1 in a stream; use Translate.")
        with self.calls.admitting(plan.route.model.name, plan.demands):
            terms = await compute(partial(Glossary, reading.glossary), 40 * len(reading.glossary))
            shared = Request(plan.route, plan.settings, reading, terms, stream=bool(write))
            call = await compute(partial(Call, shared, request.items), characters(request.items))
            async with aclosing(call.run()) as pieces:
                async for piece in pieces:
                    if write:
                        await write(piece)
            results = await compute(call.results, call.characters)
            if plan.alignment is None:
                return results
            return await align_translations(plan.alignment, call.sources, results)
