"""Adds the protocol's methods to a server, each as a call of the Service."""

import asyncio
from typing import Any

import grpc
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass

from wordferry.base.errors import MalformedRequestError, OverloadedError, WordferryError
from wordferry.serve.grpc.handlers import HANDLERS
from wordferry.serve.grpc.pushback import Pushback
from wordferry.serve.grpc.status import Context, abort
from wordferry.service.calls import CallRecord
from wordferry.service.service import Service
from wordferry.v1 import alignment_pb2, model_pb2, translation_pb2


def add_services(server: Any, service: Service) -> None:
    pushback = Pushback()
    for file in (translation_pb2, alignment_pb2, model_pb2):
        for described in file.DESCRIPTOR.services_by_name.values():
            name = described.full_name
            handlers = {m.name: _handler(service, pushback, name, m) for m in described.methods}
            server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(name, handlers)])
            server.add_registered_method_handlers(name, handlers)


def _handler(service: Service, pushback: Pushback, group: str, method: Any) -> Any:
    name, handler = method.name, HANDLERS[method.name]
    parse = GetMessageClass(method.input_type).FromString
    serialize = GetMessageClass(method.output_type).SerializeToString

    async def handle(data: bytes, context: Context) -> object:
        """Nothing is sent before the first response, since a mesh retries only until then."""
        given = context.invocation_metadata() or ()
        headers = {key: value for key, value in given if isinstance(value, str)}
        record = CallRecord.begin(group, name, headers, context.time_remaining())
        trailers: tuple[tuple[str, str], ...] = (("x-request-id", record.caller.request_id),)
        try:
            with service.calls.open(record, grace=1.0):  # gRPC cancels it on time by itself
                try:
                    response = await handler(service, parse(data), context.write)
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
        return grpc.unary_stream_rpc_method_handler(handle, None, serialize)
    return grpc.unary_unary_rpc_method_handler(handle, None, serialize)
