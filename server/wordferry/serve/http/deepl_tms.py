"""DeepL's translation memories, version 3: it lists, describes and deletes the stored ones."""

import asyncio

from aiohttp import web

from wordferry.base.errors import UnknownTmError, quoted
from wordferry.base.results import TmInfo
from wordferry.serve.http.deepl_languages import base
from wordferry.serve.http.front import Endpoint, HttpCall, json_response
from wordferry.serve.protocol.tms import timestamp

_PAGE, _LARGEST_PAGE = 10, 25


async def _list(call: HttpCall) -> web.Response:
    page = call.body.number("page", 0, 0, 1 << 20)
    size = call.body.number("page_size", _PAGE, 1, _LARGEST_PAGE)
    found = await _all(call)
    shown = [*map(_described, found[page * size : (page + 1) * size])]
    return json_response({"translation_memories": shown, "total_count": len(found)})


async def _get(call: HttpCall) -> web.Response:
    return json_response(_described(await _find(call)))


async def _delete(call: HttpCall) -> web.Response:
    name, owner = (await _find(call)).name, call.record.caller.key
    await asyncio.to_thread(call.front.service.stores.tms.delete, name, owner)
    return web.Response(status=204)


async def _all(call: HttpCall) -> list[TmInfo]:
    return await asyncio.to_thread(call.front.service.stores.tms.all, call.record.caller.key)


async def _find(call: HttpCall) -> TmInfo:
    name = call.request.match_info["id"]
    for info in await _all(call):
        if info.name == name:
            return info
    raise UnknownTmError(quoted(name))


def _described(info: TmInfo) -> dict[str, object]:
    """DeepL's have one source language, so that is the one with the most pairs."""
    source = max(info.directions, key=lambda each: each[2], default=("",))[0]
    return {
        "translation_memory_id": info.name,
        "name": info.name,
        "source_language": source and base(source),
        "target_languages": sorted({base(target) for _, target, _ in info.directions}),
        "segment_count": info.count,
        "creation_time": timestamp(info.created),
        "updated_time": timestamp(info.updated),
    }


ENDPOINTS = [
    Endpoint("GET", "/v3/translation_memories", _list),
    Endpoint("GET", "/v3/translation_memories/{id}", _get),
    Endpoint("DELETE", "/v3/translation_memories/{id}", _delete),
]
