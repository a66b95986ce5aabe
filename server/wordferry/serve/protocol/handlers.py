"""Each method of the protocol: its message in, a call of the Service, and its message out."""

from collections.abc import Awaitable, Callable
from typing import Any

from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from wordferry.base.errors import WordferryError
from wordferry.base.results import Alignment, Translation
from wordferry.base.threads import compute
from wordferry.models.routing import Direction
from wordferry.serve.protocol import alignment, convert, tms
from wordferry.serve.protocol.status import item_error
from wordferry.service.service import Service
from wordferry.v1 import alignment_pb2, model_pb2, tm_pb2
from wordferry.v1 import translation_pb2 as pb

Write = Callable[[Message], Awaitable[None]]
METHODS = [
    method
    for file in (pb, alignment_pb2, model_pb2, tm_pb2)
    for service in file.DESCRIPTOR.services_by_name.values()
    for method in service.methods
]
REQUESTS: dict[str, Any] = {each.name: GetMessageClass(each.input_type) for each in METHODS}
RESPONSES: dict[str, Any] = {each.name: GetMessageClass(each.output_type) for each in METHODS}


def takes_file(method: Any) -> bool:
    return not {"content", "files"}.isdisjoint(method.input_type.fields_by_name)


async def translate(service: Service, request: pb.TranslateRequest, _: Write) -> object:
    [result] = await service.translate(convert.request(request, [request]))
    await _fill(result, (response := pb.TranslateResponse()).translation)
    return response


async def batch_translate(service: Service, request: pb.BatchTranslateRequest, _: Write) -> object:
    results = await service.translate(convert.request(request, request.items))

    def converted() -> pb.BatchTranslateResponse:
        response = pb.BatchTranslateResponse()
        for result in results:
            if isinstance(result, WordferryError):
                response.results.add(error=item_error(result))
            else:
                convert.translation(result, response.results.add().translation)
        return response

    return await compute(converted, request.ByteSize())


async def stream(service: Service, request: pb.StreamTranslateRequest, write: Write) -> None:
    """It writes, since gRPC would leave a cancelled generator, and its rows, to be collected."""
    sent = 0

    async def write_piece(piece: str) -> None:
        nonlocal sent
        sent += len(piece)
        await write(pb.StreamTranslateResponse(piece=piece))

    result = await service.stream(convert.request(request, [request]), write_piece)
    await _fill(result, (last := pb.StreamTranslateResponse()).translation)
    last.piece = last.translation.text[sent:]
    await write(last)


async def translate_file(service: Service, request: pb.TranslateFileRequest, _: Write) -> object:
    result = await service.translate_file(convert.file_request(request))
    return pb.TranslateFileResponse(file=convert.translated_file(result))


async def stream_file(
    service: Service, request: pb.StreamTranslateFileRequest, write: Write
) -> None:
    async def tell(share: float) -> None:
        await write(pb.StreamTranslateFileResponse(progress=share))

    result = await service.translate_file(convert.file_request(request), tell)
    await write(pb.StreamTranslateFileResponse(progress=1, file=convert.translated_file(result)))


async def score(service: Service, request: pb.ScoreRequest, _: Write) -> object:
    pairs = [(pair.source, pair.target) for pair in request.pairs]
    if request.judge:
        results = await service.judge(pairs, request.model)
    else:
        results = await service.score(pairs, convert.direction(request))
    converted = (
        pb.ScoreResult(error=item_error(result))
        if isinstance(result, WordferryError)
        else pb.ScoreResult(score=convert.pair_score(result))
        for result in results
    )
    return await compute(lambda: pb.ScoreResponse(results=converted), request.ByteSize())


async def detect(service: Service, request: pb.DetectRequest, _: Write) -> object:
    converted = (
        pb.DetectResult(error=item_error(result))
        if isinstance(result, WordferryError)
        else pb.DetectResult(detection=convert.detection(result))
        for result in await service.detect([*request.texts], convert.text_format(request.format))
    )
    return await compute(lambda: pb.DetectResponse(results=converted), request.ByteSize())


async def align(service: Service, request: alignment_pb2.AlignRequest, _: Write) -> object:
    results = await service.align(
        await compute(lambda: alignment.pairs(request), request.ByteSize()),
        Direction(request.source_language, request.target_language),
        alignment.options(request.options, "options"),
    )
    found = [result for result in results if isinstance(result, Alignment)]
    size = request.ByteSize() + sum(len(a.links) + len(a.soft_matrix) // 16 for a in found)
    return await compute(lambda: alignment.response(results), size)


async def list_models(service: Service, request: object, _: Write) -> object:
    return model_pb2.ListModelsResponse(models=map(convert.model, service.models()))


HANDLERS: dict[str, Callable[[Service, Any, Write], Awaitable[object]]] = {
    "Translate": translate,
    "BatchTranslate": batch_translate,
    "StreamTranslate": stream,
    "TranslateFile": translate_file,
    "StreamTranslateFile": stream_file,
    "Score": score,
    "Detect": detect,
    "Align": align,
    "ListModels": list_models,
    "UpdateTm": tms.update,
    "ListTms": tms.list_all,
    "ExportTm": tms.export,
    "DeleteTm": tms.delete,
}


async def _fill(result: Translation | WordferryError, message: pb.Translation) -> None:
    if isinstance(result, WordferryError):
        raise result
    await compute(lambda: convert.translation(result, message), len(result.text))
