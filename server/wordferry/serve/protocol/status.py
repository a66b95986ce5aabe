"""Turns Wordferry's errors into gRPC statuses."""

from functools import lru_cache
from typing import Any

import grpc
from google.rpc import error_details_pb2, status_pb2

from wordferry.base import errors
from wordferry.v1 import common_pb2

Context = grpc.aio.ServicerContext[Any, Any]


def item_error(error: errors.WordferryError) -> common_pb2.ItemError:
    code = status_code(error).value[0]
    return common_pb2.ItemError(code=code, reason=error.reason, message=str(error))


def status_code(error: errors.WordferryError) -> grpc.StatusCode:
    return grpc.StatusCode[error.code.name]


async def abort(
    context: Context, error: errors.WordferryError, trailers: tuple[tuple[str, str], ...]
) -> None:
    code, message = status_code(error), str(error)
    field = error.field if isinstance(error, errors.InvalidFieldError) else None
    pack = _refusal_details if code is grpc.StatusCode.UNAVAILABLE else _details
    details = pack(code.value[0], error.reason, message, field)
    await context.abort(code, message, (("grpc-status-details-bin", details), *trailers))


def _details(code: int, reason: str, message: str, field: str | None) -> bytes:
    status = status_pb2.Status(code=code, message=message)
    status.details.add().Pack(error_details_pb2.ErrorInfo(reason=reason, domain="wordferry"))
    if field is not None:
        request = error_details_pb2.BadRequest()
        request.field_violations.add(field=field, description=message)
        status.details.add().Pack(request)
    details: bytes = status.SerializeToString()
    return details


# Under overload most calls end so, and what each costs is taken from the model.
_refusal_details = lru_cache(maxsize=256)(_details)
