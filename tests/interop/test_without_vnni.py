"""int8 on an emulated Haswell, whose 16-bit sums clip products that newer CPUs get right."""

import json
import subprocess
import sys

import numpy as np
import pytest

from support.layers import built
from support.processes import COMMAND, wordferry
from wordferry_export.models.network import Affine
from wordferry_export.portable import arithmetic

HASWELL = ["qemu-x86_64", "-cpu", "Haswell"]
RUN = """
import sys, numpy
from wordferry.engine.runtime import ort
rows = numpy.ones((2, 64), numpy.float32)
print(ort.InferenceSession(sys.argv[1]).run(None, {"rows": rows})[0].max())
"""


def worst_case_product(tmp_path):
    """64 ones times 64 ones, where every operand is quantised to the top of its range."""
    layer = Affine(np.ones((16, 64), np.float32))
    model = built("int8", 64, lambda weights, rows: weights.linear(rows, layer))
    (tmp_path / "product.onnx").write_bytes(model.SerializeToString())
    command = [*HASWELL, sys.executable, "-c", RUN, tmp_path / "product.onnx"]
    return float(subprocess.run(command, check=True, capture_output=True).stdout)


def test_the_worst_case_product_is_right(tmp_path):
    assert worst_case_product(tmp_path) == pytest.approx(64, rel=0.01)


def test_full_range_weights_would_get_it_wrong(tmp_path, monkeypatch):
    def full_range(weight):
        return np.full(weight.shape, 127, np.int8), np.full(len(weight), 1 / 127, np.float32)

    monkeypatch.setattr(arithmetic, "quantize_weight", full_range)
    assert worst_case_product(tmp_path) < 40


def test_t5_small_translates_as_it_does_natively(t5_small):
    text = "The city council voted on Tuesday to build a new bridge."
    arguments = ["translate", "--model", t5_small, "--device", "cpu", "--to", "de", "--json", text]
    native, emulated = (
        json.loads(wordferry(*arguments, "--beam", 1, command=[*start, *COMMAND]).stdout)
        for start in ([], HASWELL)
    )
    assert "Brücke" in emulated["text"]
    assert emulated["text"] == native["text"]
    scores = [result["sentences"][0]["hypotheses"][0]["score"] for result in (native, emulated)]
    assert scores[0] == pytest.approx(scores[1], abs=0.02)
