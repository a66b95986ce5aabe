"""Finds the layers that hold a graph's weights, and puts other nodes in their place."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx_ir as ir

from wordferry.engine.graph import Array


@dataclass(frozen=True, slots=True)
class Linear:
    node: ir.Node
    input: ir.Value  # [row, input]
    weight: Array  # [output, input]
    bias: ir.Value | None


@dataclass(frozen=True, slots=True)
class Lookup:
    node: ir.Node
    tokens: ir.Value
    table: Array  # [token, width]


def input_of(node: ir.Node, index: int = 0) -> ir.Value:
    value = node.inputs[index]
    assert value is not None
    return value


def linears(graph: ir.Graph) -> Iterator[Linear]:
    for node in list(graph):
        if node.op_type == "Gemm" and (weight := input_of(node, 1).const_value) is not None:
            assert node.attributes.get_int("transB") == 1  # as nn.Linear is exported
            bias = node.inputs[2] if len(node.inputs) > 2 else None
            yield Linear(node, input_of(node), weight.numpy(), bias)


def token_lookups(graph: ir.Graph) -> Iterator[Lookup]:
    for node in list(graph):
        if node.op_type == "Gather" and input_of(node, 1).name == "tokens":
            table = input_of(node).const_value
            assert table is not None
            yield Lookup(node, input_of(node, 1), table.numpy())


class Replacement:
    """Collects nodes in front of `node`, then makes the last of them stand in for it."""

    def __init__(self, node: ir.Node) -> None:
        assert node.graph is not None
        self._graph = node.graph
        self._node = node
        self._count = 0

    def constant(self, array: Array | np.generic) -> ir.Value:
        name = self._name("constant")
        tensor = ir.tensor(np.array(array, order="C", copy=None), name=name)
        value = ir.val(name, tensor.dtype, array.shape, const_value=tensor)
        self._graph.register_initializer(value)
        return value

    def add(self, operator: str, *inputs: ir.Value | None, **attributes: Any) -> ir.Value:
        domain, _, kind = operator.rpartition("::")
        name = self._name(kind)
        node = ir.node(kind, inputs, attributes, domain=domain, name=name)
        node.outputs[0].name = name
        self._graph.insert_before(self._node, node)
        return node.outputs[0]

    def finish(self, result: ir.Value) -> None:
        old = self._node.outputs[0]
        result.type, result.shape = old.type, old.shape
        old.replace_all_uses_with(result)
        self._graph.remove(self._node, safe=True)

    def _name(self, kind: str) -> str:
        self._count += 1
        return f"{self._node.outputs[0].name}.{kind}.{self._count}"
