"""The RPC handlers. gRPC cancels a handler when its call is cancelled or its deadline passes."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractContextManager, aclosing, nullcontext
from typing import Any

from wordferry.aligner import Plan
from wordferry.batch import compute
from wordferry.catalog import Catalog
from wordferry.document_alignment import align_translations
from wordferry.errors import WordferryError
from wordferry.results import Alignment, Translation
from wordferry.routing import Direction, find_route
from wordferry.rpc import alignment, convert
from wordferry.rpc.status import Context, item_error
from wordferry.v1 import alignment_pb2, model_pb2
from wordferry.v1 import translation_pb2 as pb


async def translate(
    catalog: Catalog, request: pb.TranslateRequest, _: Context
) -> pb.TranslateResponse:
    [result] = await _translate(catalog, [(request.text, request.target_prefix)], request)
    return pb.TranslateResponse(translation=await _only(result))


async def batch_translate(
    catalog: Catalog, request: pb.BatchTranslateRequest, _: Context
) -> pb.BatchTranslateResponse:
    items = [(item.text, item.target_prefix) for item in request.items]
    results = await _translate(catalog, items, request)
    converted = (
        pb.BatchResult(error=item_error(result))
        if isinstance(result, WordferryError)
        else pb.BatchResult(translation=convert.translation(result))
        for result in results
    )
    return await compute(lambda: pb.BatchTranslateResponse(results=converted), request.ByteSize())


async def stream_translate(
    catalog: Catalog, request: pb.StreamTranslateRequest, context: Context
) -> None:
    """It writes, since gRPC would leave a cancelled generator, and its rows, to be collected."""
    plan = _alignment_plan(catalog, request)
    stream = catalog.translator.stream(
        request.text,
        request.target_prefix,
        convert.direction(request),
        convert.options(request),
        convert.text_options(request),
    )
    with _admitting(plan, 1):
        async with aclosing(stream):
            async for piece, result in stream:
                whole = None
                if result:
                    [aligned] = await _aligned(plan, request, [request.text], [result])
                    whole = await _only(aligned)
                await context.write(pb.StreamTranslateResponse(piece=piece, translation=whole))


async def score(catalog: Catalog, request: pb.ScoreRequest, _: Context) -> pb.ScoreResponse:
    results = await catalog.translator.score(
        [(pair.source, pair.target) for pair in request.pairs], convert.direction(request)
    )
    converted = (
        pb.ScoreResult(error=item_error(result))
        if isinstance(result, WordferryError)
        else pb.ScoreResult(score=convert.pair_score(result))
        for result in results
    )
    return await compute(lambda: pb.ScoreResponse(results=converted), request.ByteSize())


async def align(
    catalog: Catalog, request: alignment_pb2.AlignRequest, _: Context
) -> alignment_pb2.AlignResponse:
    direction = Direction(request.source_language, request.target_language)
    plan = catalog.aligner.plan(direction, alignment.options(request.options, "options"))
    with plan.admitting(len(request.pairs)):
        results = await plan.align(
            await compute(lambda: alignment.pairs(request), request.ByteSize())
        )
    found = [result for result in results if isinstance(result, Alignment)]
    size = request.ByteSize() + sum(len(a.links) + len(a.soft_matrix) // 16 for a in found)
    return await compute(lambda: alignment.response(results), size)


async def list_models(
    catalog: Catalog, request: model_pb2.ListModelsRequest, _: Context
) -> model_pb2.ListModelsResponse:
    return model_pb2.ListModelsResponse(models=map(convert.model, catalog.models))


HANDLERS: dict[str, Callable[[Catalog, Any, Context], Awaitable[object]]] = {
    "Translate": translate,
    "BatchTranslate": batch_translate,
    "StreamTranslate": stream_translate,
    "Score": score,
    "Align": align,
    "ListModels": list_models,
}


async def _translate(
    catalog: Catalog, items: Sequence[tuple[str, str]], request: convert.Request
) -> Sequence[Translation | WordferryError]:
    plan = _alignment_plan(catalog, request)
    direction, options = convert.direction(request), convert.options(request)
    reading = convert.text_options(request)
    with _admitting(plan, len(items)):
        results = await catalog.translator.translate(items, direction, options, reading)
        return await _aligned(plan, request, [text for text, _ in items], results)


def _alignment_plan(catalog: Catalog, request: convert.Request) -> Plan | None:
    """Refuses an alignment that cannot be made before anything is translated."""
    if not request.HasField("alignment"):
        return None
    route = find_route(catalog.translator.models, convert.direction(request))
    return catalog.aligner.plan_after(route, alignment.options(request.alignment, "alignment"))


def _admitting(plan: Plan | None, pairs: int) -> AbstractContextManager[None]:
    return plan.admitting(pairs) if plan else nullcontext()


async def _aligned(
    plan: Plan | None,
    request: convert.Request,
    texts: Sequence[str],
    results: Sequence[Translation | WordferryError],
) -> Sequence[Translation | WordferryError]:
    if plan is None:
        return results
    return await align_translations(plan, texts, results, convert.text_format(request))


async def _only(result: Translation | WordferryError) -> pb.Translation:
    if isinstance(result, WordferryError):
        raise result
    return await compute(lambda: convert.translation(result), len(result.text))
