"""Turns Wordferry's errors into gRPC statuses."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import grpc
from google.rpc import error_details_pb2, status_pb2

from wordferry import errors
from wordferry.v1 import common_pb2

logger = logging.getLogger(__name__)

Context = grpc.aio.ServicerContext[Any, Any]

# The first that matches. A mesh retries UNAVAILABLE on another replica, and nothing else.
_CODES = [
    (errors.UnknownModelError, grpc.StatusCode.NOT_FOUND),
    (errors.UnknownLanguagePairError, grpc.StatusCode.NOT_FOUND),
    (errors.NoAlignerError, grpc.StatusCode.NOT_FOUND),
    (errors.CacheTooSmallError, grpc.StatusCode.RESOURCE_EXHAUSTED),
    (errors.InputError, grpc.StatusCode.INVALID_ARGUMENT),
    (errors.OverloadedError, grpc.StatusCode.UNAVAILABLE),
    (errors.ShuttingDownError, grpc.StatusCode.UNAVAILABLE),
    (errors.WordferryError, grpc.StatusCode.INTERNAL),
]


def item_error(error: errors.WordferryError) -> common_pb2.ItemError:
    return common_pb2.ItemError(code=_code(error).value[0], reason=error.reason, message=str(error))


@asynccontextmanager
async def reporting(context: Context) -> AsyncIterator[None]:
    """Ends the call with a status if the block fails."""
    try:
        yield
    except errors.WordferryError as error:
        await _abort(context, error)
    except Exception:
        logger.exception("A call failed.")
        await _abort(context, errors.WordferryError("The server failed; its log has the cause."))


def _code(error: errors.WordferryError) -> grpc.StatusCode:
    return next(code for kind, code in _CODES if isinstance(error, kind))


async def _abort(context: Context, error: errors.WordferryError) -> None:
    code = _code(error)
    status = status_pb2.Status(code=code.value[0], message=str(error))
    status.details.add().Pack(error_details_pb2.ErrorInfo(reason=error.reason, domain="wordferry"))
    if isinstance(error, errors.InvalidFieldError):
        request = error_details_pb2.BadRequest()
        request.field_violations.add(field=error.field, description=str(error))
        status.details.add().Pack(request)
    await context.abort(
        code, str(error), (("grpc-status-details-bin", status.SerializeToString()),)
    )
