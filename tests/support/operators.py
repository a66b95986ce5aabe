"""Runs one of our operators in a real session."""

import numpy as np
import onnx_ir as ir

from wordferry.base.bundle import GraphFile
from wordferry.engine.runners.fused.api import runtime
from wordferry.engine.runners.fused.session import Session
from wordferry_export.builder import Builder


def run(operator, *, using=None, threads=1, **arguments):
    """Returns all its outputs by name. Every array is an input, so the operator may write to it."""
    new, sizes = Builder(), {}
    arrays = {
        name: np.ascontiguousarray(arguments[name], tensor.dtype)
        for name, tensor in operator.inputs.items()
        if arguments.get(name) is not None
    }
    for name, array in arrays.items():
        tensor = operator.inputs[name]
        sizes = dict(zip(tensor.shape, array.shape, strict=False)) | sizes
        free = [f"{name}{axis}" for axis in range(array.ndim)]
        arguments[name] = new.input(name, tensor.dtype, free)
    model = new.finish(dict(zip(operator.outputs, new.ours(operator, **arguments), strict=True)))
    graph = GraphFile("graph.onnx", ir.to_proto(model).SerializeToString(), {})
    session = Session(using or runtime(), graph, threads, [*arrays], [*operator.outputs])
    for name, array in arrays.items():
        session.bind(name, array)
    results = {
        name: np.zeros([sizes.get(size, size) for size in tensor.shape], tensor.dtype)
        for name, tensor in operator.outputs.items()
    }
    for name, array in results.items():
        session.bind(name, array)
    session.run()
    return results
