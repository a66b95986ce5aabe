"""Prints the OpenAPI document of /v1, from a descriptor set that has the protocol's comments."""

import json
import sys
from pathlib import Path
from typing import Any

from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field
from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet

from wordferry_client._paths import route

_SCALARS: dict[int, dict[str, Any]] = {
    Field.TYPE_BOOL: {"type": "boolean"},
    Field.TYPE_STRING: {"type": "string"},
    Field.TYPE_BYTES: {"type": "string", "contentEncoding": "base64"},
    Field.TYPE_INT32: {"type": "integer", "format": "int32"},
    Field.TYPE_UINT32: {"type": "integer", "minimum": 0},
    Field.TYPE_FLOAT: {"type": "number", "format": "float"},
    Field.TYPE_DOUBLE: {"type": "number", "format": "double"},
}
_FAILURE = {
    "status": "The name of the gRPC status, such as INVALID_ARGUMENT.",
    "reason": "A stable name for the cause, such as INPUT_TOO_LONG.",
    "message": "An explanation for people. Its wording may change.",
    "field": "The field of the request that is at fault, if one is.",
}


def _named(type_name: str) -> dict[str, Any]:
    return {"$ref": f"#/components/schemas/{type_name.rpartition('.')[2]}"}


def _content(type_name: str, kind: str = "application/json") -> dict[str, Any]:
    return {"content": {kind: {"schema": _named(type_name)}}}


def _schema(field: Field, maps: dict[str, Field]) -> dict[str, Any]:
    if value := maps.get(field.type_name.rpartition(".")[2]):
        return {"type": "object", "additionalProperties": _schema(value, {})}
    one = _named(field.type_name) if field.type_name else _SCALARS[field.type]
    return {"type": "array", "items": one} if field.label == Field.LABEL_REPEATED else one


def _add(file: FileDescriptorProto, paths: dict[str, Any], schemas: dict[str, Any]) -> None:
    """A comment is found by the numbers of the descriptor's fields that lead to its subject."""
    notes = {
        (*at.path,): " ".join(at.leading_comments.split()) for at in file.source_code_info.location
    }
    for index, message in enumerate(file.message_type):
        maps = {entry.name: entry.field[1] for entry in message.nested_type}
        fields = {
            field.json_name: _schema(field, maps) | {"description": notes[4, index, 2, number]}
            for number, field in enumerate(message.field)
        }
        closed = {"additionalProperties": False} if message.name.endswith("Request") else {}
        schemas[message.name] = {
            "type": "object",
            "description": notes[4, index],
            "properties": fields,
        } | closed
    for index, enum in enumerate(file.enum_type):
        meanings = (f"- `{v.name}`: {notes[5, index, 2, n]}" for n, v in enumerate(enum.value))
        about = "\n".join([notes[5, index], "", *meanings])
        schemas[enum.name] = {
            "type": "string",
            "description": about,
            "enum": [v.name for v in enum.value],
        }
    for index, service in enumerate(file.service):
        for number, method in enumerate(service.method):
            verb, path = route(method.name)
            answer = {"description": "The answer."} | _content(method.output_type)
            if method.server_streaming:
                about = "Each event's data is one of these. An event named `error` has a Failure."
                answer = {"description": about} | _content(method.output_type, "text/event-stream")
            failure = {"description": "The call failed."} | _content("Failure")
            body = {"requestBody": {"required": True} | _content(method.input_type)}
            operation = {"operationId": method.name, "description": notes[6, index, 2, number]}
            operation |= body if verb == "POST" else {}  # type: ignore[arg-type]
            paths[path] = {
                verb.lower(): operation | {"responses": {"200": answer, "default": failure}}
            }


def main() -> None:
    fields = {name: {"type": "string", "description": about} for name, about in _FAILURE.items()}
    error = {"type": "object", "properties": fields, "required": ["status", "reason", "message"]}
    paths, schemas = (
        dict[str, Any](),
        {"Failure": {"type": "object", "properties": {"error": error}}},
    )
    for file in FileDescriptorSet.FromString(Path(sys.argv[1]).read_bytes()).file:
        _add(file, paths, schemas)
    document = {
        "openapi": "3.1.0",
        "info": {"title": "Wordferry", "version": "1"},
        "security": [{}, {"key": []}],
        "paths": paths,
        "components": {
            "schemas": schemas,
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }
    print(json.dumps(document, indent=1))


if __name__ == "__main__":
    main()
