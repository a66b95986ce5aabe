"""DeepL's documents: an upload starts the work, and the caller asks after it until it is done."""

import asyncio
import secrets
from contextlib import ExitStack
from contextvars import Context
from pathlib import PurePath

from aiohttp import web

from wordferry.base.errors import (
    InvalidFieldError,
    NotReadyError,
    UnknownDownloadError,
    WordferryError,
)
from wordferry.serve.http import deepl
from wordferry.serve.http.bodies import MAX_UPLOAD_BYTES
from wordferry.serve.http.downloads import Download, attachment
from wordferry.serve.http.front import Endpoint, HttpCall, json_response
from wordferry.service.calls import CallRecord
from wordferry.service.plan import FileRequest, direction_for
from wordferry.text.documents.registry import format_of
from wordferry.text.documents.source import Source


async def _upload(call: HttpCall) -> web.Response:
    body, front, (name, content) = call.body, call.front, call.body.file("file")
    source, direction = Source(body.text("filename") or name, content), deepl.direction(body)
    format_of(source)  # like the languages, it is refused at once
    catalog, reading = front.service.calls.catalog, deepl.guidance(body)
    direction, router = direction_for(catalog, direction, reading.formality), catalog.router
    router.sources(direction, True) or router.hops(direction, True)
    if body.text("output_format").lower().lstrip(".") not in (
        "",
        PurePath(source.name).suffix.lower()[1:],
    ):
        raise InvalidFieldError("output_format", "must be the file's own; nothing is converted.")
    request = FileRequest(source, direction, reading=reading)
    record = CallRecord.begin("deepl", "TranslateFile", call.record.headers, None, "http")
    record.caller.key = call.record.caller.key
    reservation = ExitStack()
    reserving = front.downloads.reserving(source.name, len(content), record.caller.key, False)
    download = reservation.enter_context(reserving)

    async def work() -> None:
        with reservation:
            try:
                with front.service.calls.open(record):
                    front.downloads.finish(download, await front.service.translate_file(request))
            except WordferryError as error:
                download.error = str(error)
        download.characters = record.caller.characters
        front.characters[record.caller.key] += download.characters

    download.task = asyncio.create_task(work(), context=Context())
    return json_response({"document_id": download.name, "document_key": download.key})


async def _status(call: HttpCall) -> web.Response:
    download = _find(call)
    status: dict[str, object] = {"status": "translating"}
    if download.error:
        download.delivered = True
        status = {"status": "error", "error_message": download.error, "message": download.error}
    elif download.result:
        warnings = [f"{w.where}: {w.message}" for w in download.result.warnings]
        status = {"status": "done", "billed_characters": download.characters}
        status |= {"warnings": warnings} if warnings else {}
    return json_response({"document_id": download.name, **status})


async def _result(call: HttpCall) -> web.Response:
    """As with DeepL, it can be fetched once."""
    download = _find(call)
    if download.error:
        raise InvalidFieldError("document_id", f"names a document that failed. {download.error}")
    if not download.result:
        raise NotReadyError()
    call.front.downloads.remove(download)
    return attachment(download)


def _find(call: HttpCall) -> Download:
    download = call.front.downloads.find(call.request.match_info["id"], call.record.caller.key)
    given = call.body.text("document_key", required=True)
    if not secrets.compare_digest(given.encode(), download.key.encode()):
        raise UnknownDownloadError()
    return download


ENDPOINTS = [
    Endpoint("POST", "/v2/document", _upload, most_bytes=MAX_UPLOAD_BYTES),
    Endpoint("GET POST", "/v2/document/{id}", _status, charged=False),
    Endpoint("GET POST", "/v2/document/{id}/result", _result, charged=False),
]
