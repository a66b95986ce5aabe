"""The protocol's messages about translation memories, and the methods that store them."""

import asyncio
from collections.abc import Iterable
from datetime import UTC, datetime

from wordferry.base.caller import current_caller
from wordferry.base.results import Match, MemoryUse, Origin, TmInfo
from wordferry.service.service import Service
from wordferry.service.tms import TmUpdate
from wordferry.text.memory.files import MemoryFile, check_size
from wordferry.text.pairs import Pair
from wordferry.translate.request import TmOptions
from wordferry.v1 import tm_pb2 as pb

ORIGINS = {origin: pb.Origin.Value(f"ORIGIN_{origin.name}") for origin in Origin}
USES = {
    MemoryUse.NONE: pb.TM_USE_UNSPECIFIED,
    MemoryUse.EXACT_ONLY: pb.TM_USE_EXACT_ONLY,
    MemoryUse.ADAPTED: pb.TM_USE_ADAPTED,
}


def options(given: pb.TmOptions) -> TmOptions:
    check_size("The request", len(given.pairs), 0)
    adapt = given.adapt or not given.HasField("adapt")
    threshold = round(given.threshold, 6)  # as it was before it became a float of 32 bits
    return TmOptions([*given.ids], _files(given.files), _pairs(given.pairs), adapt, threshold)


def fill_match(message: pb.TmMatch, match: Match) -> None:
    message.source, message.target, message.similarity, message.tm, message.context = match


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


async def update(service: Service, request: pb.UpdateTmRequest, _: object) -> object:
    def work(owner: str) -> TmInfo:
        check_size("The request", len(request.add) + len(request.remove), 0)
        asked = TmUpdate(
            request.id,
            request.source_language,
            request.target_language,
            _pairs(request.add),
            _files(request.files),
            _pairs(request.remove),
            request.write_id,
        )
        return service.stores.tms.update(asked, owner)

    return pb.UpdateTmResponse(tm=_described(await asyncio.to_thread(work, current_caller().key)))


async def list_all(service: Service, request: pb.ListTmsRequest, _: object) -> object:
    found = await asyncio.to_thread(service.stores.tms.all, current_caller().key)
    return pb.ListTmsResponse(tms=map(_described, found), can_store=service.stores.tms.can_store)


async def export(service: Service, request: pb.ExportTmRequest, _: object) -> object:
    content = await asyncio.to_thread(service.stores.tms.export, request.id, current_caller().key)
    return pb.ExportTmResponse(content=content)


async def delete(service: Service, request: pb.DeleteTmRequest, _: object) -> object:
    asked = (request.id, current_caller().key, request.write_id)
    await asyncio.to_thread(service.stores.tms.delete, *asked)
    return pb.DeleteTmResponse()


def _pairs(given: Iterable[pb.TmPair]) -> list[Pair]:
    return [Pair(pair.source, pair.target, pair.context) for pair in given]


def _files(given: Iterable[pb.TmFile]) -> list[MemoryFile]:
    return [MemoryFile(f.name[-1024:] or "The memory", f.content, f.encoding) for f in given]


def _described(info: TmInfo) -> pb.Tm:
    return pb.Tm(
        id=info.name,
        directions=[
            pb.TmDirection(source_language=source, target_language=target, pair_count=count)
            for source, target, count in info.directions
        ],
        pair_count=info.count,
        create_time=timestamp(info.created),
        update_time=timestamp(info.updated),
    )
