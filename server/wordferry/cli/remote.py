"""What the commands that call a server share."""

import argparse
import json
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import grpc
from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message

from wordferry.errors import InputError, InputTooLongError, WordferryError
from wordferry.v1.common_pb2 import ItemError
from wordferry_client import Client, ServerError

logger = logging.getLogger(__name__)

_CALLERS_FAULT = (
    grpc.StatusCode.INVALID_ARGUMENT,
    grpc.StatusCode.NOT_FOUND,
    grpc.StatusCode.RESOURCE_EXHAUSTED,
)


@contextmanager
def connect(
    server: str | None, models: Sequence[str], args: argparse.Namespace
) -> Iterator[Client]:
    """Without a server's address, it starts a private one for the models."""
    if server:
        with Client(server) as client:
            yield client
        return
    from wordferry.cli.local import local_server

    with (
        local_server(models, args) as address,
        Client(address, channel_options={"grpc.enable_http_proxy": 0}) as client,
    ):
        yield client


class Failures:
    """The lines that failed while the others went on."""

    def __init__(self) -> None:
        self._count = self._last = 0
        self._callers_fault = True

    def add(self, line: int, error: ServerError) -> None:
        self._count += line != self._last  # a long line is sent in parts
        self._last = line
        self._callers_fault &= is_callers_fault(error)
        logger.error("line %d: error: %s", line, error)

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
