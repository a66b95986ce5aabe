"""The RPC handlers. gRPC cancels a handler when its call is cancelled or its deadline passes."""

from collections.abc import AsyncIterator
from contextlib import aclosing

from wordferry.errors import WordferryError
from wordferry.rpc import convert
from wordferry.rpc.status import Context, item_error, reporting
from wordferry.translator import Translator
from wordferry.v1 import model_pb2, model_pb2_grpc, translation_pb2_grpc
from wordferry.v1 import translation_pb2 as pb


class TranslationService(translation_pb2_grpc.TranslationServiceServicer):
    def __init__(self, translator: Translator) -> None:
        self._translator = translator

    async def Translate(
        self, request: pb.TranslateRequest, context: Context
    ) -> pb.TranslateResponse:
        async with reporting(context):
            [result] = await self._translator.translate(
                [(request.text, request.target_prefix)],
                convert.direction(request),
                convert.options(request),
            )
            if isinstance(result, WordferryError):
                raise result
            return pb.TranslateResponse(translation=convert.translation(result))

    async def BatchTranslate(
        self, request: pb.BatchTranslateRequest, context: Context
    ) -> pb.BatchTranslateResponse:
        async with reporting(context):
            results = await self._translator.translate(
                [(item.text, item.target_prefix) for item in request.items],
                convert.direction(request),
                convert.options(request),
            )
            return pb.BatchTranslateResponse(
                results=(
                    pb.BatchResult(error=item_error(result))
                    if isinstance(result, WordferryError)
                    else pb.BatchResult(translation=convert.translation(result))
                    for result in results
                )
            )

    async def StreamTranslate(
        self, request: pb.StreamTranslateRequest, context: Context
    ) -> AsyncIterator[pb.StreamTranslateResponse]:
        async with reporting(context):
            stream = self._translator.stream(
                request.text,
                request.target_prefix,
                convert.direction(request),
                convert.options(request),
            )
            async with aclosing(stream):
                async for piece, result in stream:
                    whole = convert.translation(result) if result else None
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


class ModelService(model_pb2_grpc.ModelServiceServicer):
    def __init__(self, translator: Translator) -> None:
        self._translator = translator

    async def ListModels(
        self, request: model_pb2.ListModelsRequest, context: Context
    ) -> model_pb2.ListModelsResponse:
        return model_pb2.ListModelsResponse(models=map(convert.model, self._translator.models))
