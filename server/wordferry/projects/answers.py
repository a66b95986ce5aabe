"""What is done with a server's answers to many lines: those that failed, and their JSON."""

import json
import logging
from collections.abc import Callable, Sequence
from itertools import compress
from typing import TypeVar

import grpc
from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message

from wordferry.base.errors import InputError, InputTooLongError, WordferryError
from wordferry.v1.common_pb2 import ItemError
from wordferry_client import ServerError

logger = logging.getLogger(__name__)

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_CALLERS_FAULT = (
    grpc.StatusCode.UNAUTHENTICATED,
    grpc.StatusCode.INVALID_ARGUMENT,
    grpc.StatusCode.NOT_FOUND,
    grpc.StatusCode.RESOURCE_EXHAUSTED,
)


def unless_refused(
    items: Sequence[_Item],
    fits: Callable[[_Item], bool],
    call: Callable[[list[_Item]], Sequence[_Result]],
    refusal: ServerError,
) -> list[_Result | ServerError]:
    """Calls with the items that fit in a request. The others get the refusal in their place."""
    fitting = [*map(fits, items)]
    results = iter(call([*compress(items, fitting)]))
    return [next(results) if fit else refusal for fit in fitting]


class Failures:
    """The lines that failed while the others went on."""

    def __init__(self) -> None:
        self._count = 0
        self._last = ("", 0)
        self._callers_fault = True

    def add(self, line: int, error: ServerError, file: str = "") -> None:
        self._count += (file, line) != self._last  # a long line is sent in parts
        self._last = (file, line)
        self._callers_fault &= is_callers_fault(error)
        logger.error("%sline %d: error: %s", file, line, error)

    def check(self, lines: int, outcome: str) -> None:
        if self._count:
            kind = InputError if self._callers_fault else WordferryError
            raise kind(f"{self._count:,} of {lines:,} lines failed and {outcome}.")


def too_long(problem: str, advice: str = "Put one sentence on each line.") -> ServerError:
    """For a line that is refused before it is sent."""
    message = f"The text has {problem}. {advice}"
    return ServerError(grpc.StatusCode.INVALID_ARGUMENT, InputTooLongError.reason, message)


def error_message(error: ServerError) -> ItemError:
    return ItemError(code=error.code.value[0], reason=error.reason, message=error.message)


def is_callers_fault(error: ServerError) -> bool:
    return error.code in _CALLERS_FAULT


def json_line(message: Message, **extra: object) -> str:
    """One line of JSON with the protocol's field names, empty fields included."""
    fields = MessageToDict(
        message, always_print_fields_with_no_presence=True, preserving_proto_field_name=True
    )
    return json.dumps(extra | fields, ensure_ascii=False)
