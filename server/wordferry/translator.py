"""Requests in, results out: routes a call, and runs its sentences on the model's backend."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import AbstractContextManager, aclosing
from dataclasses import replace
from functools import lru_cache, partial

from wordferry.align.heads import HeadFinder
from wordferry.backend import Progress, try_out
from wordferry.batch import check_batch, compute
from wordferry.caller import current_caller
from wordferry.errors import InvalidFieldError, WordferryError
from wordferry.model import Model
from wordferry.options import Options, resolve
from wordferry.phrase.model import PhraseModel
from wordferry.phrase.refusals import check_scoring, check_translation
from wordferry.results import PairScore, Translation
from wordferry.routing import Direction, Route, find_route
from wordferry.scoring import score_pair
from wordferry.steps import run_steps
from wordferry.text.document import Format
from wordferry.text.glossary import Glossary
from wordferry.translation.call import Call
from wordferry.translation.request import Request, TextOptions

_SENTENCE_CHARACTERS = 200  # to guess a call's size before it is read


class Translator:
    def __init__(self, models: Sequence[Model], heads: HeadFinder) -> None:
        self.models = tuple(models)
        self._heads = heads
        self._route = lru_cache(maxsize=1024)(partial(find_route, self.models))

    async def translate(
        self,
        items: Sequence[tuple[str, str]],
        direction: Direction,
        options: Options,
        reading: TextOptions,
    ) -> list[Translation | WordferryError]:
        """Translates (text, target prefix) items. One that fails gets an error in its place."""
        route = self._route(direction)
        check_batch(len(items))
        check_translation(route.model, options, (prefix for _, prefix in items))
        with _admitting(route, items):
            request = await _request(route, options, reading, stream=False)
            call = await self._call(request, items)
            async with aclosing(call.run()) as pieces:
                async for _ in pieces:
                    pass
        return await compute(call.results, call.characters)

    async def stream(
        self, text: str, prefix: str, direction: Direction, options: Options, reading: TextOptions
    ) -> AsyncGenerator[tuple[str, Translation | None], None]:
        """Yields pieces that join to the translation; the last comes with the whole result."""
        route, sent = self._route(direction), 0
        check_translation(route.model, options, [prefix])
        with _admitting(route, [(text, prefix)]):
            request = await _request(route, options, reading, stream=True)
            if request.settings.n_best > 1:
                raise InvalidFieldError("options.n_best", "must be 1 in a stream; use Translate.")
            call = await self._call(request, [(text, prefix)])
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
        route = self._route(direction)
        check_batch(len(pairs))
        check_scoring(route.model)
        works = enumerate(score_pair(route, *pair) for pair in pairs)
        sizes = [len(source) + len(target) + 1 for source, target in pairs]
        run = run_steps(route.model.backend, works, len(pairs), sum(sizes), sizes.__getitem__)
        with _admitting(route, pairs):
            async with aclosing(run) as updates:
                results = {i: got async for i, got in updates if not isinstance(got, Progress)}
        return [results[index] for index in range(len(pairs))]

    async def warm_up(self) -> None:
        """Runs each model, and then the handling of text, whose tables load on first use."""
        for model in self.models:
            await try_out(model.backend, model.name, model.manifest.decoding.end_token)
            group = model.manifest.languages[0]
            direction = Direction(next(iter(group.sources)), next(iter(group.targets)), model.name)
            longest = None if isinstance(model, PhraseModel) else min(4, model.longest_target)
            brief = Options(beam_size=1, max_length=longest)
            await self.translate([("It is 5 o'clock. Good.", "")], direction, brief, TextOptions())

    async def _call(self, request: Request, texts: Sequence[tuple[str, str]]) -> Call:
        call = await compute(partial(Call, request, texts), _characters(texts))
        if call.needs_links or request.glossary:
            call.request = replace(request, heads=await self._heads.heads_of(request.route.model))
        return call


async def _request(route: Route, options: Options, reading: TextOptions, stream: bool) -> Request:
    settings = resolve(options, route.model.manifest.decoding, route.model.longest_target)
    if reading.raw and (reading.glossary or reading.format is not Format.TEXT):
        raise InvalidFieldError("raw", "cannot be combined with markup or a glossary.")
    glossary = await compute(partial(Glossary, reading.glossary), 40 * len(reading.glossary))
    return Request(route, settings, reading, glossary, stream)


def _admitting(route: Route, texts: Sequence[tuple[str, str]]) -> AbstractContextManager[None]:
    current_caller().model = route.model.name
    return route.model.gate.admitting(max(len(texts), _characters(texts) // _SENTENCE_CHARACTERS))


def _characters(pairs: Sequence[tuple[str, str]]) -> int:
    return sum(len(first) + len(second) + 1 for first, second in pairs)
