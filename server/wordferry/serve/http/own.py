"""Every RPC under /v1, in the protocol's JSON form. A stream is server-sent events."""

from functools import partial
from pathlib import Path
from typing import Any

from aiohttp import web
from google.protobuf import json_format
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from wordferry import v1
from wordferry.base.errors import InputError, InvalidFieldError, WordferryError
from wordferry.base.limits import MAX_FILE_REQUEST_BYTES
from wordferry.base.threads import compute
from wordferry.serve.hosting import answer, as_message
from wordferry.serve.http.bodies import MAX_BODY_BYTES
from wordferry.serve.http.front import Endpoint, HttpCall, Protocol, json_response, send_event
from wordferry.serve.protocol.handlers import METHODS, takes_file
from wordferry_client._paths import route

OPENAPI = Path(v1.__file__).with_name("openapi.json")


def _describe(error: WordferryError) -> object:
    field = {"field": error.field} if isinstance(error, InvalidFieldError) else {}
    return {
        "error": {"status": error.code.name, "reason": error.reason, "message": str(error), **field}
    }


PROTOCOL = Protocol("wordferry.v1", _describe)


def endpoints() -> list[Endpoint]:
    in_base64 = MAX_FILE_REQUEST_BYTES * 4 // 3
    return [
        Endpoint(
            *route(m.name),
            partial(_answer, m),
            m.name,
            most_bytes=in_base64 if takes_file(m) else MAX_BODY_BYTES,
        )
        for m in METHODS
    ]


async def _answer(method: Any, call: HttpCall) -> web.StreamResponse:
    request = await compute(partial(_parse, method, call.body.fields), call.body.size // 4)

    async def write(message: Message) -> None:
        """Nothing is sent before the first message, so that an error still has its status."""
        content = await _as_json(message)
        if call.stream is None:
            headers = {"Content-Type": "text/event-stream", "X-Accel-Buffering": "no"}
            call.stream = web.StreamResponse(headers=headers)
            await call.stream.prepare(call.request)
        await send_event(call.stream, content)

    response = as_message(
        method.name, await answer(call.front.service, method.name, request, write)
    )
    return json_response(await _as_json(response)) if call.stream is None else call.stream


def _parse(method: Any, fields: dict[str, Any]) -> Message:
    try:
        return json_format.ParseDict(fields, GetMessageClass(method.input_type)())
    except (json_format.ParseError, TypeError, AttributeError, OverflowError) as error:
        problem = " ".join(str(error).split())[:500].rstrip(".")
        raise InputError(f"The body is not a {method.input_type.name}: {problem}.") from None


async def _as_json(message: Message) -> object:
    convert = partial(json_format.MessageToDict, always_print_fields_with_no_presence=True)
    return await compute(partial(convert, message), message.ByteSize())
