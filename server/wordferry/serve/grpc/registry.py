"""Adds the protocol's methods to a server, each as a call of the Service."""

import asyncio
from itertools import groupby
from typing import Any

import grpc
from google.protobuf.message import DecodeError

from wordferry.base.errors import (
    BodyTooLargeError,
    MalformedRequestError,
    OverloadedError,
    WordferryError,
)
from wordferry.base.limits import MAX_FILE_REQUEST_BYTES, MAX_REQUEST_BYTES
from wordferry.serve.grpc.pushback import Pushback
from wordferry.serve.hosting import Host, answer
from wordferry.serve.keys import Keys
from wordferry.serve.protocol.handlers import METHODS, REQUESTS, takes_file
from wordferry.serve.protocol.status import Context, abort
from wordferry.service.calls import CallRecord


def add_services(server: Any, service: Host, keys: Keys) -> None:
    pushback = Pushback()
    for name, methods in groupby(METHODS, lambda method: method.containing_service.full_name):
        handlers = {m.name: _handler(service, keys, pushback, name, m) for m in methods}
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(name, handlers)])
        server.add_registered_method_handlers(name, handlers)


def _handler(service: Host, keys: Keys, pushback: Pushback, group: str, method: Any) -> Any:
    most = MAX_FILE_REQUEST_BYTES if takes_file(method) else MAX_REQUEST_BYTES
    name, parse = method.name, REQUESTS[method.name].FromString
    may_have_memory = "tm" in method.input_type.fields_by_name

    async def handle(data: bytes, context: Context) -> object:
        """Nothing is sent before the first response, since a mesh retries only until then."""
        given = context.invocation_metadata() or ()
        headers = {key: value for key, value in given if isinstance(value, str)}
        record = CallRecord.begin(group, name, headers, context.time_remaining())
        trailers: tuple[tuple[str, str], ...] = (("x-request-id", record.caller.request_id),)
        try:
            with service.calls.open(record, grace=1.0):  # gRPC cancels it on time by itself
                keys.check(record)
                if len(data) > most and not may_have_memory:
                    raise BodyTooLargeError(most)
                try:
                    request = parse(data)
                    if len(data) > most and len(data) - _memory_bytes(request) > most:
                        raise BodyTooLargeError(most)
                    response = await answer(service, name, request, context.write)
                except DecodeError:  # gRPC would answer UNKNOWN, and log a traceback
                    raise MalformedRequestError() from None
                except grpc.aio.InternalError:  # a write found nobody there
                    raise asyncio.CancelledError from None
        except WordferryError as error:
            if isinstance(error, OverloadedError):
                trailers += pushback.trailers(headers, record.began)
            await abort(context, error, trailers)
            return None
        context.set_trailing_metadata(trailers)
        return response

    if method.server_streaming:
        return grpc.unary_stream_rpc_method_handler(handle, None, _serialize)
    return grpc.unary_unary_rpc_method_handler(handle, None, _serialize)


def _memory_bytes(request: Any) -> int:
    return sum([len(file.content) for file in request.tm.files])


def _serialize(response: Any) -> bytes:
    data: bytes = response if isinstance(response, bytes) else response.SerializeToString()
    return data
