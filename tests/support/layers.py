"""Exports and runs a few layers on their own."""

import warnings

import onnx_ir as ir
import torch
from onnx_ir.passes.common import RemoveUnusedNodesPass

from wordferry.engine.runtime import ort


def exported(module, width):
    """The module, times one so that no layer produces the graph's output."""

    class Wrapped(torch.nn.Sequential):
        def forward(self, rows):
            return super().forward(rows) * torch.ones(())

    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            Wrapped(module).eval(),
            (torch.zeros(3, width),),
            input_names=["rows"],
            dynamic_shapes=({0: torch.export.Dim.DYNAMIC},),
            opset_version=23,
            optimize=False,
            verbose=False,
        )
    return program.model


def serialized(model):
    RemoveUnusedNodesPass()(model)
    return ir.to_proto(model).SerializeToString()


def run(model, rows):
    return ort.InferenceSession(serialized(model)).run(None, {"rows": rows})[0]
