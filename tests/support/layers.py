"""Builds and runs a few layers on their own, in one precision."""

import numpy as np
import onnx_ir as ir

from wordferry.engine.runtime import ort
from wordferry_export.portable.arithmetic import ARITHMETIC


def built(precision, width, layers):
    """`layers` takes the precision's arithmetic and the input rows."""
    weights = ARITHMETIC[precision]()
    result = layers(weights, weights.new.input("rows", np.float32, ("rows", width)))
    return ir.to_proto(weights.new.finish({"result": result}))


def run(model, rows):
    return ort.InferenceSession(model.SerializeToString()).run(None, {"rows": rows})[0]
