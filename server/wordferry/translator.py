"""Requests in, results out: routes a call, and runs its sentences on the model's backend."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import replace
from functools import partial

from wordferry.align.heads import HeadFinder
from wordferry.backend import Finished, Job, Progress
from wordferry.batch import check_batch, compute
from wordferry.errors import InvalidFieldError, WordferryError
from wordferry.model import Model
from wordferry.options import Options, resolve
from wordferry.results import PairScore, Translation
from wordferry.routing import Direction, find_route
from wordferry.scoring import score_pair
from wordferry.steps import run_steps
from wordferry.text.document import Format
from wordferry.text.glossary import Glossary
from wordferry.translation.call import Call
from wordferry.translation.request import Request, TextOptions


class Translator:
    def __init__(self, models: Sequence[Model], heads: HeadFinder) -> None:
        self.models = tuple(models)
        self._heads = heads

    async def translate(
        self,
        items: Sequence[tuple[str, str]],
        direction: Direction,
        options: Options,
        reading: TextOptions,
    ) -> list[Translation | WordferryError]:
        """Translates (text, target prefix) items. One that fails gets an error in its place."""
        request = await self._request(direction, options, reading, stream=False)
        check_batch(len(items))
        call = await self._call(request, items)
        async with aclosing(call.run()) as pieces:
            async for _ in pieces:
                pass
        return await compute(call.results, call.characters)

    async def stream(
        self, text: str, prefix: str, direction: Direction, options: Options, reading: TextOptions
    ) -> AsyncGenerator[tuple[str, Translation | None], None]:
        """Yields pieces that join to the translation; the last comes with the whole result."""
        request = await self._request(direction, options, reading, stream=True)
        if request.settings.n_best > 1:
            raise InvalidFieldError("options.n_best", "must be 1 in a stream; use Translate.")
        call = await self._call(request, [(text, prefix)])
        sent = 0
        async with aclosing(call.run()) as pieces:
            async for piece in pieces:
                sent += len(piece)
                yield piece, None
        [result] = await compute(call.results, call.characters)
        if isinstance(result, WordferryError):
            raise result
        yield result.text[sent:], result

    async def score(
        self, pairs: Sequence[tuple[str, str]], direction: Direction
    ) -> list[PairScore | WordferryError]:
        route = find_route(self.models, direction)
        check_batch(len(pairs))
        works = enumerate(score_pair(route, *pair) for pair in pairs)
        run = run_steps(route.model.backend, works, len(pairs), _characters(pairs))
        async with aclosing(run) as updates:
            results = {i: result async for i, result in updates if not isinstance(result, Progress)}
        return [results[index] for index in range(len(pairs))]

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

    async def _request(
        self, direction: Direction, options: Options, reading: TextOptions, stream: bool
    ) -> Request:
        route = find_route(self.models, direction)
        settings = resolve(options, route.model.manifest.decoding, route.model.longest_target)
        if reading.raw and (reading.glossary or reading.format is not Format.TEXT):
            raise InvalidFieldError("raw", "cannot be combined with markup or a glossary.")
        glossary = await compute(partial(Glossary, reading.glossary), 40 * len(reading.glossary))
        return Request(route, settings, reading, glossary, stream)

    async def _call(self, request: Request, texts: Sequence[tuple[str, str]]) -> Call:
        call = await compute(partial(Call, request, texts), _characters(texts))
        if call.has_marks or request.glossary:
            call.request = replace(request, heads=await self._heads.heads_of(request.route.model))
        return call


def _characters(pairs: Sequence[tuple[str, str]]) -> int:
    return sum(len(first) + len(second) + 1 for first, second in pairs)
