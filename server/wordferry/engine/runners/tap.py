"""Makes a step graph of any release also give the decoder's last states, as it is loaded.

It reads the few fields of ONNX's messages that it needs, since importing `onnx` would slow down
every start. Bytes that follow a message are merged into it, so the graph itself is not rewritten.
"""

from dataclasses import replace
from typing import Any

from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet
from google.protobuf.wrappers_pb2 import BytesValue

from wordferry.base.bundle import GraphFile

_GRAPH = 7  # of a model
_NODE, _GRAPH_OUTPUT = 1, 12  # of a graph
_INPUT, _OUTPUT, _OPERATOR = 1, 2, 4  # of a node
_NAME = 1  # of a graph's output


def with_states(step: GraphFile) -> GraphFile:
    """The new output is what the output layer reads, [row, feature]."""
    nodes = [_fields(node) for node in _fields(_fields(step.model)[_GRAPH][0])[_NODE]]
    writers = {name: node for node in nodes for name in node[_OUTPUT]}
    node = next(n for n in nodes if n[_OPERATOR][0].startswith((b"Choose", b"LogSoftmax")))
    name = node[_INPUT][0]
    if node[_OPERATOR] == [b"LogSoftmax"]:
        while not writers[name][_OPERATOR][0].endswith(b"Normalization"):
            name = writers[name][_INPUT][0]
    output = _field(_GRAPH, _field(_GRAPH_OUTPUT, _field(_NAME, name)))
    return replace(step, model=step.model + output, states=name.decode())


def _fields(message: bytes) -> dict[int, list[Any]]:
    fields: dict[int, list[Any]] = {}
    found: Any = UnknownFieldSet(Empty.FromString(message))
    for field in found:
        fields.setdefault(field.field_number, []).append(field.data)
    return fields


def _field(number: int, content: bytes) -> bytes:
    """For a number below 16."""
    return bytes([number << 3 | 2]) + BytesValue(value=content).SerializeToString()[1:]
