"""A CPU that rounds to fp16 wherever a GPU would. ONNX Runtime's own keeps fp32 between nodes."""

from dataclasses import replace

import onnx
from onnx import TensorProto, helper

from wordferry.engine.device import Device

HALF, FLOAT = TensorProto.FLOAT16, TensorProto.FLOAT
COMPUTING = ("Gemm", "Add", "Mul", "Gelu", "Sigmoid", "Normalization", "Attention", "Cast")


class RoundingDevice(Device):
    def open(self, graph, replayed=False):
        model = onnx.load_from_string(graph.model)
        types = {each.name: each.type.tensor_type.elem_type for each in model.graph.input}
        types |= {each.name: each.data_type for each in model.graph.initializer}
        nodes = []
        for node in model.graph.node:
            cast = [each.i for each in node.attribute if each.name == "to"]
            kind = cast[0] if cast else types.get(node.input[node.op_type == "Where"])
            types |= dict.fromkeys(node.output, None if node.op_type == "Shape" else kind)
            nodes.append(node)
            if kind == HALF and node.op_type.endswith(COMPUTING):
                for index, name in enumerate(node.output):
                    if name and index in (0, 3):
                        node.output[index] = f"{name}.0"
                        nodes += rounded(name)
        model.graph.CopyFrom(
            helper.make_graph(
                nodes, "main", model.graph.input, model.graph.output, model.graph.initializer
            )
        )
        return super().open(replace(graph, model=model.SerializeToString()), replayed)


def rounded(name):
    """The negations keep the runtime from dropping the casts."""
    steps = [FLOAT, None, HALF, FLOAT, None, HALF]
    names = [*(f"{name}.{index}" for index in range(len(steps))), name]
    return [
        helper.make_node("Cast" if to else "Neg", [given], [made], **({"to": to} if to else {}))
        for to, given, made in zip(steps, names, names[1:], strict=False)
    ]
