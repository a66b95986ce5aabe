"""The one exception that the clients raise for a failed call or item."""

import asyncio
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, cast

import grpc
from google.protobuf.message import DecodeError
from google.rpc import error_details_pb2, status_pb2

from wordferry.v1.common_pb2 import ItemError

_CODES = {code.value[0]: code for code in grpc.StatusCode}
# While connecting. It is all that a client learns of a handshake that the server refused.
_HUNG_UP_ON = re.compile(r"last error: .*(Socket closed|Connection reset|Broken pipe|End of TCP)")


class ServerError(Exception):
    """A call, or one item of a batch, failed.

    `code` is the gRPC status. `reason` is the server's stable name for the cause, such as
    "INPUT_TOO_LONG"; it is empty if the failure did not come from Wordferry itself.
    `request_id` finds a failed call in the server's log.
    """

    def __init__(
        self, code: grpc.StatusCode, reason: str, message: str, request_id: str = ""
    ) -> None:
        super().__init__(code, reason, message)
        self.code = code
        self.reason = reason
        self.message = message
        self.request_id = request_id

    def __str__(self) -> str:
        return self.message


def from_item(error: ItemError) -> ServerError:
    return ServerError(_CODES.get(error.code, grpc.StatusCode.UNKNOWN), error.reason, error.message)


@contextmanager
def translating_errors(address: str) -> Iterator[None]:
    try:
        yield
    except grpc.RpcError as error:
        call = cast(grpc.Call, error)
        info = error_details_pb2.ErrorInfo()
        trailers = dict(cast(Iterable[tuple[str, Any]], call.trailing_metadata() or ()))
        with suppress(DecodeError):  # the status counts, whatever a proxy did to its details
            status = status_pb2.Status.FromString(trailers.get("grpc-status-details-bin", b""))
            for detail in status.details:
                detail.Unpack(info)
        message = call.details() or call.code().name
        if call.code() == grpc.StatusCode.UNAVAILABLE and not info.reason:
            message = f"Cannot reach a Wordferry server at {address}: {message}"
            if _HUNG_UP_ON.search(message):
                message += ". It may want TLS, or a valid client certificate."
        request_id = trailers.get("x-request-id", "")
        raise ServerError(call.code(), info.reason, message, request_id) from error


@contextmanager
def explaining_cancellation(message: str) -> Iterator[None]:
    """A call that another task has ended is an error. Only a task's own cancellation passes."""
    task = asyncio.current_task()
    before = task.cancelling() if task else 0
    try:
        yield
    except asyncio.CancelledError:
        if not task or task.cancelling() > before:
            raise
        raise ServerError(grpc.StatusCode.CANCELLED, "", message) from None
