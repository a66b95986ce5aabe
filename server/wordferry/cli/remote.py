"""What the commands that call a server share."""

import json

import grpc
from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message

from wordferry_client import ServerError

_CALLERS_FAULT = (
    grpc.StatusCode.INVALID_ARGUMENT,
    grpc.StatusCode.NOT_FOUND,
    grpc.StatusCode.RESOURCE_EXHAUSTED,
)


def is_callers_fault(error: ServerError) -> bool:
    return error.code in _CALLERS_FAULT


def json_line(message: Message, **extra: object) -> str:
    """One line of JSON with the protocol's field names, empty fields included."""
    fields = MessageToDict(
        message, always_print_fields_with_no_presence=True, preserving_proto_field_name=True
    )
    return json.dumps(extra | fields, ensure_ascii=False)
