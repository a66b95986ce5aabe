"""The RPC handlers. gRPC cancels a handler when its call is cancelled or its deadline passes."""

from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing

from wordferry.aligner import Plan
from wordferry.batch import compute
from wordferry.catalog import Catalog
from wordferry.document_alignment import align_translations
from wordferry.errors import WordferryError
from wordferry.results import Alignment, Translation
from wordferry.routing import Direction, find_route
from wordferry.rpc import alignment, convert
from wordferry.rpc.status import Context, item_error, reporting
from wordferry.v1 import (
    alignment_pb2,
    alignment_pb2_grpc,
    model_pb2,
    model_pb2_grpc,
    translation_pb2_grpc,
)
from wordferry.v1 import translation_pb2 as pb


class TranslationService(translation_pb2_grpc.TranslationServiceServicer):
    def __init__(self, catalog: Catalog) -> None:
        self._translator = catalog.translator
        self._aligner = catalog.aligner

    async def Translate(
        self, request: pb.TranslateRequest, context: Context
    ) -> pb.TranslateResponse:
        async with reporting(context):
            [result] = await self._translate([(request.text, request.target_prefix)], request)
            return pb.TranslateResponse(translation=await _only(result))

    async def BatchTranslate(
        self, request: pb.BatchTranslateRequest, context: Context
    ) -> pb.BatchTranslateResponse:
        async with reporting(context):
            items = [(item.text, item.target_prefix) for item in request.items]
            results = await self._translate(items, request)
            converted = (
                pb.BatchResult(error=item_error(result))
                if isinstance(result, WordferryError)
                else pb.BatchResult(translation=convert.translation(result))
                for result in results
            )
            size = request.ByteSize()
            return await compute(lambda: pb.BatchTranslateResponse(results=converted), size)

    async def StreamTranslate(
        self, request: pb.StreamTranslateRequest, context: Context
    ) -> AsyncIterator[pb.StreamTranslateResponse]:
        async with reporting(context):
            plan = self._alignment_plan(request)
            stream = self._translator.stream(
                request.text,
                request.target_prefix,
                convert.direction(request),
                convert.options(request),
                convert.text_options(request),
            )
            async with aclosing(stream):
                async for piece, result in stream:
                    whole = None
                    if result:
                        [aligned] = await _aligned(plan, request, [request.text], [result])
                        whole = await _only(aligned)
                    yield pb.StreamTranslateResponse(piece=piece, translation=whole)

    async def Score(self, request: pb.ScoreRequest, context: Context) -> pb.ScoreResponse:
        async with reporting(context):
            results = await self._translator.score(
                [(pair.source, pair.target) for pair in request.pairs], convert.direction(request)
            )
            return pb.ScoreResponse(
                results=(
                    pb.ScoreResult(error=item_error(result))
                    if isinstance(result, WordferryError)
                    else pb.ScoreResult(score=convert.pair_score(result))
                    for result in results
                )
            )

    async def _translate(
        self, items: Sequence[tuple[str, str]], request: convert.Request
    ) -> Sequence[Translation | WordferryError]:
        plan = self._alignment_plan(request)
        direction, options = convert.direction(request), convert.options(request)
        reading = convert.text_options(request)
        results = await self._translator.translate(items, direction, options, reading)
        return await _aligned(plan, request, [text for text, _ in items], results)

    def _alignment_plan(self, request: convert.Request) -> Plan | None:
        """Refuses an alignment that cannot be made before anything is translated."""
        if not request.HasField("alignment"):
            return None
        route = find_route(self._translator.models, convert.direction(request))
        direction = Direction(route.source_tag, route.target_tag, route.model.name)
        return self._aligner.plan(direction, alignment.options(request.alignment, "alignment"))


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


class AlignmentService(alignment_pb2_grpc.AlignmentServiceServicer):
    def __init__(self, catalog: Catalog) -> None:
        self._aligner = catalog.aligner

    async def Align(
        self, request: alignment_pb2.AlignRequest, context: Context
    ) -> alignment_pb2.AlignResponse:
        async with reporting(context):
            direction = Direction(request.source_language, request.target_language)
            plan = self._aligner.plan(direction, alignment.options(request.options, "options"))
            results = await plan.align(alignment.pairs(request))
            found = [result for result in results if isinstance(result, Alignment)]
            size = request.ByteSize() + sum(len(a.links) + len(a.soft_matrix) // 16 for a in found)
            return await compute(lambda: alignment.response(results), size)


class ModelService(model_pb2_grpc.ModelServiceServicer):
    def __init__(self, catalog: Catalog) -> None:
        self._models = catalog.models

    async def ListModels(
        self, request: model_pb2.ListModelsRequest, context: Context
    ) -> model_pb2.ListModelsResponse:
        return model_pb2.ListModelsResponse(models=map(convert.model, self._models))
