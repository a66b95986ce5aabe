"""Requests in, results out, as plain dataclasses. Every front calls this, and nothing below it."""

from collections.abc import Awaitable, Callable, Container, Sequence
from contextlib import aclosing, suppress
from dataclasses import replace
from functools import partial
from typing import TypeVar, cast

from wordferry.align.aligner import AlignOptions, Side
from wordferry.align.documents import align_translations
from wordferry.base.caller import current_caller
from wordferry.base.errors import (
    InputError,
    InvalidFieldError,
    LlmUnavailableError,
    MemoryTooSmallError,
    ModelUnavailableError,
    UnknownLanguagePairError,
    WordferryError,
)
from wordferry.base.languages import normalize
from wordferry.base.results import (
    Alignment,
    Detection,
    FileWarning,
    Method,
    ModelInfo,
    PairScore,
    Provenance,
    TranslatedFile,
    Translation,
)
from wordferry.base.sources import is_llm
from wordferry.base.threads import check_batch, checkpoint, compute
from wordferry.engine.backend import Progress
from wordferry.engine.intake import try_out
from wordferry.models.routing import AUTO, Direction, Hop
from wordferry.service import plan, prompting
from wordferry.service.calls import Calls, Recorder
from wordferry.service.catalog import Catalog, LiveCatalog
from wordferry.service.config import Config
from wordferry.service.file_queue import FileQueue
from wordferry.service.files import FileProgress, Job, Tell, reading_cost
from wordferry.service.model_cache import NoRoomError
from wordferry.service.paragraphs import rejoined
from wordferry.service.plan import FileRequest, Pairs, Sorting, TranslateRequest
from wordferry.service.spreading import LEAST_SENTENCES, Portion, Spreader, Translated
from wordferry.service.stores import Stores, Wording
from wordferry.text.detection import detect
from wordferry.text.glossary import Glossary
from wordferry.text.markup.registry import Format
from wordferry.text.units import Document
from wordferry.translate.batch import DocumentBatch, characters
from wordferry.translate.check.judging import checked
from wordferry.translate.detected import as_detected, doubts, unchanged
from wordferry.translate.options import Options
from wordferry.translate.request import Memories, Request, make_request
from wordferry.translate.scoring import score_pair
from wordferry.translate.steps import run_steps

Write = Callable[[str], Awaitable[None]]
_T = TypeVar("_T")
_DETECTION_CHARACTERS = 400  # detecting a short text takes as long as reading so many


class Service:
    """A front does each call inside `calls.open`, for its deadline, its record and the drain.

    In a batch, an item that fails gets an error in its place. All methods run on one event loop.
    """

    def __init__(
        self,
        catalog: Catalog,
        recorders: Sequence[Recorder] = (),
        stores: Stores | None = None,
    ) -> None:
        self.stores = stores or Stores(Config())
        self.catalog = LiveCatalog(catalog)
        self.calls = Calls(self.catalog, recorders)
        self._files = FileQueue()

    async def translate(self, request: TranslateRequest) -> list[Translation | WordferryError]:
        return await self._translate(request, None)

    async def stream(self, request: TranslateRequest, write: Write) -> Translation | WordferryError:
        """Writes the start of one text's translation piece by piece, and returns the whole."""
        if (request.options.n_best or 1) > 1:
            problem = f"is {request.options.n_best}; it must be 1 in a stream. Use Translate."
            raise InvalidFieldError("options.n_best", problem)
        [result] = await self._translate(request, write)
        return result

    async def translate_file(
        self, request: FileRequest, tell: Tell | None = None
    ) -> TranslatedFile:
        """The whole file is in one language, which it may state itself."""
        shared = TranslateRequest((), request.direction, request.options, request.reading)
        plan.check(shared)
        plan.check_options(request.options)
        named = "" if request.direction.is_open else normalize(request.direction.source)
        source = replace(request.source, language=named or "")
        async with self._files.reading(source, request.direction.target_tag) as job:
            return await self._translate_job(job, shared, tell)

    async def _translate_job(
        self, job: Job, shared: TranslateRequest, tell: Tell | None
    ) -> TranslatedFile:
        reading, catalog = shared.reading, self.calls.catalog
        direction = plan.direction_for(catalog, shared.direction, reading.formality)
        shared = replace(shared, direction=direction)
        hops, found = await self._file_hops(job, direction)
        terms = await compute(partial(Glossary, reading.glossary), 40 * len(reading.glossary))
        provenance = Provenance("", "", direction.target_tag, direction.target_tag)
        wording = Wording(terms)
        if hops:
            wording = await self.stores.wording(terms, reading, hops, direction, bool(found))
            wording = await wording.with_catalogue(job)
            if catalog.second or is_llm(hops[0].model):
                await compute(job.give_context, job.characters)
            provenance = Provenance("", "", hops[0].source, hops[-1].target)
            job.file.translated_from = hops[0].source
        if job.file.source.texts:
            await compute(job.take_given, job.characters)
        progress = FileProgress(tell, job.characters) if tell else None
        for batch in job.batches(current_caller().helpers) if hops else ():
            items = [(texts[0].document, "") for texts in batch]
            size = sum(len(document.text) for document, _ in items)
            within = progress.batch(size) if progress else None
            results = await self._run(shared, hops, items, wording, None, within)
            await compute(partial(job.take, batch, results), characters(_texts(items)))
            provenance = next(
                (r.provenance for r in results if isinstance(r, Translation)), provenance
            )
        content, record, warnings = await compute(job.write, reading_cost(job.file.source))
        if found:
            provenance = replace(provenance, confidence=found.confidence)
            warnings[:0] = [FileWarning(*problem, 0) for problem in doubts(found, provenance)]
        sentences = sorted(job.sentences, key=lambda sentence: sentence.line)
        entries = await compute(partial(job.entries, warnings), job.characters)
        texts = await compute(
            lambda: [*job.texts()], job.file.characters * job.file.source.list_texts
        )
        counts = job.translated, len(job.file.recalled), sentences, entries, texts
        return TranslatedFile(content, record, warnings, job.format, provenance, *counts)

    async def translate_portion(self, portion: Portion) -> Translated:
        """For a worker that has spread its call's sentences."""
        with suppress(NoRoomError):
            async with self.calls.catalog.holding(portion.hops, portion.cost, False) as routes:
                with self.calls.admitting("", {route.model.gate: 0 for route in routes}):
                    adapter = self.stores.adapter(routes, portion.reading.tm)
                    return await portion.translate(routes, Memories((), 0.0, adapter))
        return None

    async def drain(self, seconds: float) -> None:
        await self.calls.drain(seconds)

    async def score(self, pairs: Pairs, direction: Direction) -> list[PairScore | WordferryError]:
        documents = [Document(source, Format.TEXT) for source, _ in pairs]
        sorting = await self._sort(direction, documents, pivot=False)

        async def score(
            hops: Sequence[Hop], indices: list[int]
        ) -> list[PairScore | WordferryError]:
            if not hops:
                problem = f"is blank or in {direction.target_tag} already, so nothing can score it."
                return [InvalidFieldError("source", problem)] * len(indices)
            return await self._score(hops, [pairs[index] for index in indices])

        return await _by_group(sorting, score)

    async def judge(self, pairs: Pairs, name: str) -> list[PairScore | WordferryError]:
        from wordferry.align.judging import find_judge, judge  # which loads `tokenizers`

        model = find_judge(self.calls.catalog.aligner.models, name)
        with self.calls.admitting(model.name, {model.gate: len(pairs)}):
            scores = await judge(model, pairs)

        def check(
            score: PairScore | WordferryError, pair: tuple[str, str]
        ) -> PairScore | WordferryError:
            checkpoint()
            return checked(score, *pair) if isinstance(score, PairScore) else score

        size = characters(pairs) + _DETECTION_CHARACTERS * len(pairs)
        return await compute(lambda: [*map(check, scores, pairs)], size)

    async def align(
        self, pairs: Sequence[tuple[Side, Side]], direction: Direction, options: AlignOptions
    ) -> list[Alignment | WordferryError]:
        catalog = self.calls.catalog
        hops: Sequence[Hop] = ()
        texts = [text or " ".join(words) for (text, words), _ in pairs]
        if direction.target and options.method in (Method.ATTENTION, Method.COMBINED):
            direction, hops = await self._attending(direction, " ".join(texts), options.models)
        elif direction.detects:
            direction = replace(direction, source="")
        async with catalog.holding(hops, sum(map(len, texts))) as routes:
            chosen = catalog.aligner_with(routes).plan(direction, options)
            names = ",".join(each.version.model for each in chosen.chosen)
            with self.calls.admitting(names, {each.gate: len(pairs) for each in chosen.chosen}):
                return await chosen.align(pairs)

    async def detect(
        self, texts: Sequence[str], kind: Format = Format.TEXT
    ) -> list[list[Detection] | WordferryError]:
        """Each text's likeliest languages, best first. One with no words has none."""
        check_batch(len(texts))
        weights = dict.fromkeys(self.calls.catalog.router.languages, 1.0)

        def one(text: str) -> list[Detection] | WordferryError:
            checkpoint()
            try:
                return detect(Document(text, kind).flows, weights, by_script=True)
            except InputError as error:
                return error.with_traceback(None)

        size = sum(len(text) + _DETECTION_CHARACTERS for text in texts)
        return await compute(lambda: [*map(one, texts)], size)

    def models(self) -> list[ModelInfo]:
        return [entry.info() for entry in self.calls.catalog.entries]

    async def warm_up(self) -> None:
        """Runs each model, and then the handling of text, whose tables load on first use."""
        for model in (each for each in self.catalog.current.translating if not each.prompt):
            await try_out(model.backend, model.name, model.manifest.decoding.end_token)
            group = model.manifest.languages[0]
            direction = Direction(next(iter(group.sources)), next(iter(group.targets)), model.name)
            longest = min(4, model.longest_target) if model.family.token_by_token else None
            brief = Options(beam_size=1, max_length=longest)
            await self.translate(
                TranslateRequest([("It is 5 o'clock. Good.", "")], direction, brief)
            )
        await self.catalog.current.aligner.warm_up()

    async def _sort(
        self,
        direction: Direction,
        documents: Sequence[Document],
        pivot: bool,
        kin: bool = False,
        divisible: Container[int] = (),
    ) -> Sorting:
        check_batch(len(documents))
        catalog = self.calls.catalog
        detects = catalog.router.sources(direction, pivot) is not None
        size = sum(len(d.text) + _DETECTION_CHARACTERS for d in documents) if detects else 0
        return await compute(
            partial(plan.sort_items, catalog, direction, documents, pivot, kin, divisible), size
        )

    async def _file_hops(
        self, job: Job, direction: Direction
    ) -> tuple[Sequence[Hop], Detection | None]:
        """A page's `lang` is often left from a template, so only a catalogue's own word counts."""
        catalog = self.calls.catalog
        if job.stated and catalog.router.sources(direction, True) is not None:
            direction = replace(direction, source=job.stated)
        sorting = await compute(
            lambda: plan.sort_items(catalog, direction, [job.sample()]), job.characters
        )
        for error in sorting.failed.values():
            raise error
        return next(iter(sorting.groups)), sorting.detected.get(0)

    async def _attending(
        self, direction: Direction, text: str, names: Sequence[str]
    ) -> tuple[Direction, Sequence[Hop]]:
        """The direction with its source, and a model on demand that translates it either way."""
        router, source, target = self.calls.catalog.router, direction.source, direction.target
        with suppress(UnknownLanguagePairError):
            if router.sources(direction, False) is not None:
                found = await self._sort(direction, [Document(text, Format.TEXT)], False)
                source = found.detected[0].language if found.detected else ""
        direction = Direction("" if source.lower() == AUTO else source, target)
        for name in names or [""]:
            for way in [(direction.source, target), (target, direction.source)][
                : 1 + bool(direction.source)
            ]:
                with suppress(InputError):
                    return direction, router.hops(Direction(*way, name), False)
        return direction, ()

    async def _score(self, hops: Sequence[Hop], pairs: Pairs) -> list[PairScore | WordferryError]:
        sizes = [characters([pair]) for pair in pairs]
        async with self.calls.catalog.holding(hops, sum(sizes)) as [route]:
            plan.check_scoring(route)
            works, model = enumerate(score_pair(route, *pair) for pair in pairs), route.model
            run = run_steps([model.backend], works, len(pairs), sum(sizes), sizes.__getitem__)
            with self.calls.admitting(model.name, {model.gate: plan.sentences(pairs)}):
                async with aclosing(run) as updates:
                    news = [each async for some in updates for each in some]
        results = {index: got for index, got in news if not isinstance(got, Progress)}
        return [results[index] for index in range(len(pairs))]

    async def _translate(
        self, request: TranslateRequest, write: Write | None
    ) -> list[Translation | WordferryError]:
        reading = request.reading
        direction = plan.direction_for(self.calls.catalog, request.direction, reading.formality)
        documents = [
            Document(text, reading.format, reading.tags, reading.breaks)
            for text, _ in request.items
        ]
        for document, context in zip(documents, request.contexts, strict=False):
            document.context = context
        whole = reading.raw or not reading.split
        divisible = {i for i, (_, prefix) in enumerate(request.items) if not (prefix or whole)}
        sorting = await self._sort(direction, documents, not reading.raw, request.kin, divisible)
        prefixes = [prefix for _, prefix in request.items] + [""] * len(sorting.owners)
        documents = [sorting.parts.get(i) or documents[i] for i in range(len(prefixes))]
        write = None if sorting.owners else write  # its parts do not come in order
        plan.check(request)
        terms = await compute(partial(Glossary, reading.glossary), 40 * len(reading.glossary))
        if not any(sorting.groups):
            plan.check_options(request.options)

        async def translate(
            hops: Sequence[Hop], indices: list[int]
        ) -> Sequence[Translation | WordferryError]:
            items = [(documents[index], prefixes[index]) for index in indices]
            if hops:
                detected = bool(sorting.detected)
                own = await self.stores.wording(terms, reading, hops, direction, detected)
                return await self._run(request, hops, items, own, write)
            same = Provenance(
                "", "", "" if direction.is_open else direction.target_tag, direction.target_tag
            )
            return [unchanged(document.text, prefix, same) for document, prefix in items]

        results = await _by_group(sorting, translate)
        for index, found in sorting.detected.items():
            if isinstance(result := results[index], Translation):
                results[index] = as_detected(result, found, len(documents[index].text))
        if sorting.owners:
            size = sum(len(part.text) for part in sorting.parts.values())
            texts = [text for text, _ in request.items]
            return await compute(partial(rejoined, texts, results, sorting.owners), size)
        return results

    async def _run(
        self,
        request: TranslateRequest,
        hops: Sequence[Hop],
        items: Sequence[tuple[Document, str]],
        wording: Wording,
        write: Write | None,
        tell: Tell | None = None,
    ) -> list[Translation | WordferryError]:
        catalog, texts = self.calls.catalog, _texts(items)
        size = characters(texts)
        async with catalog.holding(hops, size) as routes:
            planned = plan.plan_translation(catalog, routes, request, texts)
            with self.calls.admitting(",".join(hop.model for hop in hops), planned.demands):
                reading, memories = (
                    request.reading,
                    self.stores.memories(routes, wording, request.reading.tm),
                )
                shared = make_request(
                    routes, planned.settings, reading, wording.terms, bool(write), memories
                )
                asking = (
                    prompting.asker(catalog, shared),
                    prompting.escalation(catalog, shared, request),
                )
                call = await compute(partial(DocumentBatch, shared, items, *asking), size)
                async with aclosing(call.run(_spreader(shared, hops, call), tell)) as pieces:
                    async for piece in pieces:
                        if write:
                            await write(piece)
                results = await compute(call.results, size)
                if results and all(isinstance(each, LlmUnavailableError) for each in results):
                    raise cast(LlmUnavailableError, results[0])
                current_caller().characters += size - len(texts)
                if planned.alignment is None:
                    return results
                return await align_translations(planned.alignment, call.sources, results)


def _spreader(request: Request, hops: Sequence[Hop], call: DocumentBatch) -> Spreader | None:
    caller = current_caller()
    if caller.ask_helper and caller.helpers > 1 and call.spreadable >= LEAST_SENTENCES:
        return Spreader(request, hops, caller.helpers, caller.ask_helper)
    return None


def _texts(items: Sequence[tuple[Document, str]]) -> Pairs:
    return [(document.text, prefix) for document, prefix in items]


async def _by_group(
    sorting: Sorting,
    run: Callable[[Sequence[Hop], list[int]], Awaitable[Sequence[_T | WordferryError]]],
) -> list[_T | WordferryError]:
    """One language after another, so that a call needs the memory of two models at most."""
    results: dict[int, _T | WordferryError] = {**sorting.failed}
    for hops, indices in sorting.groups.items():
        try:
            results.update(zip(indices, await run(hops, indices), strict=True))
        except (ModelUnavailableError, MemoryTooSmallError, LlmUnavailableError) as error:
            if len(sorting.groups) == 1 and not (sorting.detected and current_caller().divided):
                raise
            results.update(dict.fromkeys(indices, error.with_traceback(None)))
    return [results[index] for index in range(len(results))]
