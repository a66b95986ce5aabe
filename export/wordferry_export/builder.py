"""Puts a graph together from ONNX Runtime's operators and our own."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx_ir as ir
from numpy.typing import DTypeLike
from onnx_ir.passes.common import RemoveUnusedNodesPass

from wordferry.engine.graph import Array
from wordferry.engine.kernels.invocation import Operator
from wordferry.engine.kernels.layout import DOMAIN

_OPSET, _IR_VERSION = 23, 10
Operand = ir.Value | Array | np.generic | list[int] | None  # a list is a shape, or axes


class Builder:
    def __init__(self) -> None:
        self._graph = ir.Graph([], [], nodes=[], opset_imports={"": _OPSET}, name="main")

    def input(self, name: str, dtype: DTypeLike, shape: Sequence[int | str | None]) -> ir.Value:
        self._graph.inputs.append(value := ir.val(name, data_type(dtype), ir.Shape(shape)))
        return value

    def optional_input(self, name: str, dtype: DTypeLike, shape: Sequence[str]) -> ir.Value:
        """It is empty unless it is given."""
        value = self.input(name, dtype, shape)
        value.const_value = ir.tensor(np.zeros((0, *[1] * (len(shape) - 1)), dtype), name=name)
        self._graph.register_initializer(value)
        return value

    def __call__(self, kind: str, *operands: Operand, **attributes: Any) -> ir.Value:
        """Adds an operator with one output."""
        return self.node(kind, 1, operands, attributes)[0]

    def node(
        self, kind: str, outputs: int, operands: Sequence[Operand], attributes: dict[str, Any]
    ) -> Sequence[ir.Value]:
        """`kind` is an operator's name, after its domain and `::` if it is not ONNX's."""
        domain, _, name = kind.rpartition("::")
        self._graph.opset_imports.setdefault(domain, 1)
        inputs = [*map(self._value, operands)]
        node = ir.node(name, inputs, attributes, domain=domain, num_outputs=outputs)
        self._graph.append(node)
        return node.outputs

    def ours(self, operator: Operator, **arguments: Any) -> Sequence[ir.Value]:
        """Takes its inputs and attributes by name. An optional input that is left out is empty."""
        inputs = [
            np.zeros((0,) * len(tensor.shape), tensor.dtype)
            if tensor.optional and arguments.get(name) is None
            else arguments[name]
            for name, tensor in operator.inputs.items()
        ]
        attributes = {name: kind(arguments[name]) for name, kind in operator.attributes.items()}
        outputs = self.node(f"{DOMAIN}::{operator.name}", len(operator.outputs), inputs, attributes)
        for value, tensor in zip(outputs, operator.outputs.values(), strict=True):
            value.dtype = data_type(tensor.dtype)
        return outputs

    def cast(self, value: ir.Value, dtype: DTypeLike) -> ir.Value:
        return self("Cast", value, to=data_type(dtype))

    def finish(self, outputs: dict[str, ir.Value]) -> ir.Model:
        for name, value in outputs.items():
            value.name = name
            self._graph.outputs.append(value)
        model = ir.Model(self._graph, ir_version=_IR_VERSION)
        RemoveUnusedNodesPass()(model)
        return model

    def _value(self, operand: Operand) -> ir.Value | None:
        if operand is None or isinstance(operand, ir.Value):
            return operand
        name = f"constant.{len(self._graph.initializers)}"
        tensor = ir.tensor(np.array(operand, order="C", copy=None), name=name)
        value = ir.val(name, tensor.dtype, tensor.shape.numpy(), const_value=tensor)
        self._graph.register_initializer(value)
        return value


def data_type(dtype: DTypeLike) -> ir.DataType:
    return ir.DataType.from_numpy(np.dtype(dtype))


def input_of(node: ir.Node, index: int = 0) -> ir.Value:
    value = node.inputs[index]
    assert value is not None
    return value
