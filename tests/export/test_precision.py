"""The int8 and fp16 arithmetic, on weights and inputs chosen to break them."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from onnx.reference import ReferenceEvaluator

from support import checkpoints
from support.engines import decode, engine_for
from support.layers import built, run
from support.rounding import RoundingDevice
from wordferry.engine.backend import Job
from wordferry_export.models.layers import affine, array
from wordferry_export.models.network import Scaling
from wordferry_export.quantize import quantize_weight


@given(
    arrays(np.float32, array_shapes(min_dims=2, max_dims=2), elements=st.floats(-99, 99, width=32))
)
def test_no_pair_of_int8_weights_can_saturate(weight):
    integers, scales = quantize_weight(weight)
    even = weight.shape[1] // 2 * 2
    first, second = integers[:, 0:even:2].astype(int), integers[:, 1:even:2].astype(int)
    for a, b in [(255, 255), (255, 0), (0, 255)]:
        assert np.all(np.abs(a * first + b * second) <= 32767)
    assert np.all(np.abs(integers * scales[:, None] - weight) <= 0.5001 * scales[:, None] + 1e-29)


def two_layers(first, second, norm=None):
    first, second = affine(first), affine(second)
    if norm:
        shift = getattr(norm, "bias", None)
        norm = Scaling(array(norm.weight), shift if shift is None else array(shift), 1e-5)
    return lambda w, rows: w.linear(w.new("Relu", w.linear(rows, first, norm)), second)


@pytest.fixture(scope="module")
def feed_forward():
    torch.manual_seed(0)
    module = torch.nn.Sequential(torch.nn.Linear(64, 96), torch.nn.ReLU(), torch.nn.Linear(96, 64))
    return module, built("int8", 64, two_layers(module[0], module[2]))


def test_int8_rows_are_close_to_float_whatever_their_size(feed_forward):
    module, model = feed_forward
    rows = torch.randn(6, 64) * torch.tensor([0, 1e-6, 1e-2, 1, 1e3, 1e6])[:, None]
    expected = module(rows).detach().numpy()
    error = np.abs(run(model, rows.numpy()) - expected).max(axis=1)
    assert np.all(error < 0.03 * np.abs(expected).max(axis=1))


def test_an_int8_row_does_not_depend_on_the_others(feed_forward):
    rows = np.random.default_rng(0).normal(size=(7, 64)).astype(np.float32)
    rows[3] *= 1000
    together = run(feed_forward[1], rows)
    for index in range(len(rows)):
        assert np.array_equal(run(feed_forward[1], rows[index : index + 1])[0], together[index])


def test_balancing_keeps_an_int8_softmax_accurate_despite_an_outlier():
    torch.manual_seed(0)
    module = torch.nn.Sequential(torch.nn.Linear(64, 500, bias=False), torch.nn.LogSoftmax(-1))
    rows = 5 * torch.randn(8, 64)
    rows[:, 0] *= 300
    with torch.no_grad():
        module[0].weight[:, 0] /= 300
    model = built(
        "int8", 64, lambda w, rows: w.new("LogSoftmax", w.logits(rows, affine(module[0])))
    )
    assert np.abs(run(model, rows.numpy()) - module(rows).detach().numpy()).mean() < 0.05


@pytest.mark.parametrize("norm", [torch.nn.RMSNorm(64), torch.nn.LayerNorm(64)])
def test_fp16_products_survive_activations_past_its_range(norm):
    """ONNX's reference evaluator really rounds to fp16; ONNX Runtime on a CPU computes in fp32."""
    torch.manual_seed(0)
    module = torch.nn.Sequential(
        norm, torch.nn.Linear(64, 96), torch.nn.ReLU(), torch.nn.Linear(96, 64)
    )
    with torch.no_grad():
        module[1].weight *= 1e5
        module[3].weight *= 1e5
    rows = torch.randn(5, 64) * 1e6
    expected = module(rows).detach().numpy()
    assert module[:2](rows).abs().max() > 65504
    model = built("fp16", 64, two_layers(module[1], module[3], norm))
    [actual] = ReferenceEvaluator(model).run(None, {"rows": rows.numpy()})
    assert np.abs(actual - expected).max() < 0.005 * np.abs(expected).max()


@pytest.mark.parametrize("kind", ["t5", "t5-gated", "marian"])
def test_a_transformer_in_fp16_survives_activations_past_its_range(checkpoint_of, tmp_path, kind):
    checkpoint = checkpoints.load(folder := checkpoint_of(kind))
    for name, weights in checkpoint.model.state_dict().items():
        if "feed_forward" in name and name.endswith("put.weight"):
            weights.mul_(3000 if "output" in name else 100 if "gated" in kind else 1000)
    bundle = checkpoints.export(folder, tmp_path / "large", ["fp16", "fp32"], checkpoint)
    job = Job(source=tuple(range(5, 25)), prefix=tuple(range(30, 50)), max_length=20)
    scores = []
    for precision, device in (("fp32", None), ("fp16", RoundingDevice(1))):
        with engine_for(bundle, precision, device=device) as engine:
            scores.append(decode(engine, [job])[0][0].log_probabilities)
    assert scores[1] == pytest.approx(scores[0], rel=0.02, abs=0.02)
