"""Puts a graph together from our operators and ONNX's own."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx_ir as ir

from wordferry.engine.graph import Array
from wordferry.kernels.calls import Operator, Tensor
from wordferry.kernels.layout import DOMAIN

_OPSET, _IR_VERSION = 23, 10
Operand = ir.Value | Array


class Builder:
    def __init__(self) -> None:
        self._graph = ir.Graph([], [], nodes=[], opset_imports={"": _OPSET, DOMAIN: 1}, name="main")

    def input(self, name: str, tensor: Tensor) -> ir.Value:
        self._graph.inputs.append(value := ir.val(name, _dtype(tensor), tensor.shape))
        return value

    def standard(self, kind: str, *operands: Operand, **attributes: Any) -> ir.Value:
        self._graph.append(node := ir.node(kind, [*map(self._value, operands)], attributes))
        return node.outputs[0]

    def ours(self, operator: Operator, **arguments: Any) -> Sequence[ir.Value]:
        """Takes its inputs and attributes by name. An optional input that is left out is empty."""
        inputs = [
            self._value(
                np.zeros((0,) * len(tensor.shape), tensor.dtype)
                if tensor.optional and arguments.get(name) is None
                else arguments[name]
            )
            for name, tensor in operator.inputs.items()
        ]
        attributes = {name: kind(arguments[name]) for name, kind in operator.attributes.items()}
        count = len(operator.outputs)
        node = ir.node(operator.name, inputs, attributes, domain=DOMAIN, num_outputs=count)
        for value, tensor in zip(node.outputs, operator.outputs.values(), strict=True):
            value.dtype = _dtype(tensor)
        self._graph.append(node)
        return node.outputs

    def finish(self, outputs: dict[str, ir.Value]) -> ir.Model:
        for name, value in outputs.items():
            value.name = name
            self._graph.outputs.append(value)
        return ir.Model(self._graph, ir_version=_IR_VERSION)

    def _value(self, operand: Operand) -> ir.Value:
        if isinstance(operand, ir.Value):
            return operand
        name = f"constant.{len(self._graph.initializers)}"
        tensor = ir.tensor(np.array(operand, order="C", copy=None), name=name)
        value = ir.val(name, tensor.dtype, operand.shape, const_value=tensor)
        self._graph.register_initializer(value)
        return value


def _dtype(tensor: Tensor) -> ir.DataType:
    return ir.DataType.from_numpy(np.dtype(tensor.dtype))
