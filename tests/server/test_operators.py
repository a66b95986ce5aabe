"""Our operators in real sessions, against NumPy, for every instruction set, real or emulated."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.emulation import emulated
from support.operators import run
from wordferry.engine.kernels.attention import CROSS_ATTENTION, SELF_ATTENTION, STORE
from wordferry.engine.kernels.cache import machine_code
from wordferry.engine.kernels.compiler import multiplies_tiles
from wordferry.engine.kernels.layout import Field, Norm
from wordferry.engine.kernels.library import Library
from wordferry.engine.kernels.machine import host
from wordferry.engine.kernels.matmul import LINEAR
from wordferry.engine.kernels.output import CHOOSE
from wordferry.engine.kernels.rows import NORMALIZE
from wordferry.engine.kernels.sparse import SPARSE_LINEAR
from wordferry.engine.runners.fused.api import GraphError, Runtime, runtime
from wordferry_export.fused.weights import TokenTable, dense, pad, sparse
from wordferry_export.quantize import quantize_weight, round_rows

NO_NORM = {"norm": Norm.NONE, "epsilon": 0, "width": 0}
CPUS = {
    "ivybridge": "+f16c",
    "haswell": "+avx2,+fma,+f16c",
    "skylake": "+avx2,+avx512bw",
    "alderlake": "+avx2,+avxvnni",
    "icelake": "+avx2,+avx512bw,+avx512vnni",
    "sapphirerapids": "+avx2,+avx512bw,+avx512vnni,+amx-int8",
}
RUNTIMES = []  # kept, since a session may be collected after its test
few = settings(max_examples=15)
seeds = st.integers(0, 2**32)


@pytest.fixture(
    scope="module", params=["this CPU", *CPUS, "skylake emulated", "alderlake emulated"]
)
def using(request):
    if request.param == "this CPU":
        return runtime()
    name, *forced = request.param.split()
    lacking = set(CPUS[name].split(",")) - set(host().features.split(","))
    real = not (forced or lacking)
    target = host()._replace(cpu="x86-64-v2", features=CPUS[name])
    library = Library(machine_code("operators", target)) if real else emulated(CPUS[name])
    assert not target.has_tiles or multiplies_tiles(library)
    RUNTIMES.append(Runtime(library))
    return RUNTIMES[-1]


def normal(seed, *shape):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def rounded(rows, rectified=False):
    """To the nearest of 127 steps on each side of zero, or of 255 after a ReLU."""
    rows = np.maximum(rows, 0 if rectified else -np.inf).astype(np.float32)
    largest = np.maximum(np.abs(rows).max(axis=1, keepdims=True), np.float32(1e-30))
    steps = largest / np.float32(255 if rectified else 127)
    return np.rint(rows * (1 / steps).astype(np.float64)) * steps


def log_softmax(logits):
    shifted = logits - logits.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


@few
@given(seeds, st.integers(1, 50), st.integers(1, 200), st.integers(1, 200), st.booleans())
def test_a_product_is_exact_for_its_rounded_operands(using, seed, rows, inputs, outputs, rectified):
    weight, bias = normal(seed, outputs, inputs), pad(normal(seed, outputs))
    sizes = 10.0 ** (np.arange(rows)[:, None] % 20 - 9)
    states = pad(normal(seed + 1, rows, inputs))[:rows] * sizes
    residual = normal(seed + 2, rows, len(bias))
    arguments = {"states": states, "bias": bias, "residual": residual, "rectified": rectified}
    got = run(LINEAR, using=using, threads=3, **arguments, **dense(weight, rectified), **NO_NORM)
    integers, scales = quantize_weight(pad(weight))
    expected = rounded(states, rectified) @ (integers * scales[:, None]).T + bias + residual
    assert np.all(np.abs(got["result"] - expected) <= 1e-6 * np.abs(expected).max(1, keepdims=True))


def test_the_largest_operands_do_not_saturate(using):
    ones = {"states": np.ones((7, 64)), "bias": np.zeros(64)}
    weight = np.ones((64, 64), np.float32)
    for got in (
        run(LINEAR, using=using, **ones, **dense(weight, False), rectified=0, **NO_NORM),
        run(SPARSE_LINEAR, using=using, **ones, **sparse(weight)),
    ):
        assert got["result"] == pytest.approx(np.full((7, 64), 64), rel=0.01)


@few
@given(seeds, st.sampled_from([64, 256, 448]), st.sampled_from([-9, 0, 2, 9]))
def test_a_sparse_product_equals_the_dense_one(using, seed, outputs, threshold):
    weight, states = normal(seed, outputs, 192), normal(seed, 5, 192) - threshold
    bias = normal(seed, outputs)
    got = run(SPARSE_LINEAR, using=using, states=states, bias=bias, **sparse(weight))
    integers, scales = round_rows(weight, np.abs(weight).max(axis=1))
    expected = rounded(states, True) @ (integers * scales[:, None]).T + bias
    np.testing.assert_allclose(got["result"], expected, atol=1e-4, rtol=1e-5)


def test_a_sparse_product_takes_neighbours_of_any_size(using):
    states = np.stack([np.roll(np.arange(256), shift)[::step] for shift, step in [(0, 1), (1, -1)]])
    weight = np.repeat(np.float32([[1], [-1]]), 32, axis=0) * np.ones(256, np.float32)
    got = run(SPARSE_LINEAR, using=using, states=states, bias=np.zeros(64), **sparse(weight))
    np.testing.assert_allclose(got["result"], states @ weight.T, rtol=1e-6)


@pytest.mark.parametrize("norm", [Norm.RMS, Norm.LAYER])
@pytest.mark.parametrize("width", [24, 128])
def test_a_norm_ignores_the_padding(using, norm, width):
    states, gain, shift = normal(0, 3, width) + 2, normal(1, width), normal(2, width)
    centred = states - states.mean(1, keepdims=True) * (norm == Norm.LAYER)
    expected = centred / np.sqrt(np.square(centred).mean(1, keepdims=True) + 0.1) * gain + shift
    arrays = {"states": pad(states)[:3], "gain": pad(gain), "shift": pad(shift)}
    got = run(NORMALIZE, using=using, **arrays, norm=norm, epsilon=0.1, width=width)
    np.testing.assert_allclose(got["result"], pad(expected)[:3], atol=1e-5)


@pytest.mark.parametrize("fault", [np.nan, np.inf, -np.inf])
def test_a_number_that_is_not_finite_spoils_its_row_and_no_other(using, fault):
    states, weight = normal(0, 3, 64), normal(0, 64, 64)
    states[1, 5] = fault
    arguments = {"using": using, "states": states, "bias": np.zeros(64)}
    for result in (
        run(LINEAR, **arguments, **dense(weight, False), rectified=0, **NO_NORM)["result"],
        run(SPARSE_LINEAR, **arguments, **sparse(weight))["result"],
        choose(using, states, weight, np.zeros(64), 2)[0]["best_scores"],
    ):
        assert np.isfinite(result).all(axis=1).tolist() == [True, False, True]


def attended(query, keys, values, bias):
    """[head, size], twice [key, head, size] and [head, key] -> the weights and the mix."""
    weights = np.exp(log_softmax(np.einsum("hs,khs->hk", query, keys.astype(np.float64)) + bias))
    return weights, np.einsum("hk,khs->hs", weights, values.astype(np.float64)).ravel()


@few
@given(
    seeds,
    st.lists(st.integers(1, 40), min_size=1, max_size=3),
    st.sampled_from([(3, 16), (3, 48), (3, 64), (4, 32)]),
    st.booleans(),
)
def test_attention_follows_paths_through_scattered_slots(using, seed, lengths, shape, causal):
    (heads, size), longest = shape, 40
    used, width = heads * size, len(pad(np.zeros(heads * size)))
    paths = np.random.default_rng(seed).permutation(3 * longest).reshape(3, longest)
    places = [(path, at, length) for path, length in enumerate(lengths) for at in range(length)]
    table = np.array([(0, at, p, n, p, n, row, 0) for row, (p, at, n) in enumerate(places)])
    if causal:
        table[:, Field.LENGTH] = table[:, Field.POSITION] + 1
    projected = np.zeros((len(table), 3, width), np.float32)
    projected[:, :, :used] = normal(seed, len(table), 3, used)
    cache, bias = np.full((3 * longest, 2, width), np.nan, np.float16), normal(0, heads, 96)
    shared = {"using": using, "table": table, "paths": paths, "heads": heads, "head_size": size}
    rows = projected.reshape(len(table), -1)
    own = run(SELF_ATTENTION, **shared, threads=2, projected=rows, cache=cache, bias=bias)

    stored, seen = np.full_like(cache, np.nan), np.zeros((len(table), 2, heads, longest), "f")
    run(STORE, **shared, projected=rows[:, width:], cache=stored)
    np.testing.assert_array_equal(stored, cache)
    queries = {"projected": rows[:, :width], "attention": seen, "layer": 1}
    cross = run(CROSS_ATTENTION, **shared, **queries, cache=cache)
    for row, (path, at, length) in enumerate(places):
        sentence = projected[table[:, Field.PATH] == path, 1:, :used].astype(np.float16)
        keys, values = sentence.reshape(length, 2, heads, size).swapaxes(0, 1)
        query = projected[row, 0, :used].reshape(heads, size)
        sees = table[row, Field.LENGTH]
        _, mixed = attended(query, keys[:sees], values[:sees], bias[:, longest - at :][:, :sees])
        np.testing.assert_allclose(own["result"][row], pad(mixed), atol=3e-5)
        weights, mixed = attended(query, keys, values, 0)
        np.testing.assert_allclose(cross["result"][row], pad(mixed), atol=3e-5)
        np.testing.assert_allclose(seen[row, 1, :, :length], weights, atol=1e-5)
    assert not seen[:, 0].any()


def choose(using, states, weight, bias, count, banned=(), probes=()):
    """The operator's outputs, and the log-probabilities from scoring every token in int8."""
    tokens, table = TokenTable.of(weight), np.zeros((len(states), len(Field)))
    table[:, Field.CANDIDATES] = count
    pairs = {"banned": np.reshape(banned, (-1, 2)), "probes": np.reshape(probes, (-1, 2))}
    asked = {"table": table, "candidates": np.zeros(count), "bias": pad(bias, -np.inf), **pairs}
    rows = states * tokens.sizes
    if np.isfinite(rows).all():  # a number midway between two steps may be rounded either way
        rows = rounded(rows)
    got = run(CHOOSE, using=using, states=rows, **tokens.for_choosing(), **asked, **NO_NORM)
    with np.errstate(invalid="ignore"):
        logits = rounded(rows) @ (tokens.integers * tokens.scales[:, None]).T
        return got, log_softmax(logits[:, : len(bias)] + bias)


@few
@given(seeds, st.sampled_from([0.01, 0.1, 0.4, 2]), st.sampled_from([1, 8, 32]), st.integers(1, 80))
def test_the_screen_finds_the_best_tokens_however_flat_or_sharp(using, seed, size, count, rows):
    weight, bias = normal(seed, 3001, 128), normal(seed, 3001)
    got, expected = choose(using, size * normal(seed, rows, 128), weight, bias, count)
    chosen = np.take_along_axis(expected, got["best_tokens"], axis=1)
    np.testing.assert_allclose(chosen, -np.sort(-expected)[:, :count], atol=1e-4)
    np.testing.assert_allclose(got["best_scores"], chosen, atol=0.02)
    assert (got["best_scores"] <= 0).all()


@pytest.mark.parametrize("sign", [1, -1])
def test_the_largest_operands_do_not_overflow_the_screen(using, sign):
    weight = 0.5 * np.sign(normal(0, 256, 512))
    weight[:, :256] = 0.5
    weight[7], weight[9] = 1, -1
    got, _ = choose(using, np.full((7, 512), 0.1 * sign), weight, np.zeros(256), 1)
    assert got["best_tokens"].tolist() == [[7 if sign > 0 else 9]] * 7


def test_a_token_with_one_huge_weight_is_screened_within_its_deviation(using):
    """Undithered, its other weights would all be rounded one way, and the errors would add up."""
    weight = normal(0, 4096, 512)
    weight[7] = 1.5 * np.sign(weight[7])
    weight[7, 0] = 60
    states = 0.1 * np.sign(weight[7:8])
    states[0, 0] = 0
    weight[8] = 0.8 * states[0] / 0.1 + 0.1 * weight[8]
    got, expected = choose(using, states, weight, np.zeros(4096), 1)
    assert got["best_tokens"].tolist() == [[expected.argmax()]] == [[7]]


def test_bans_and_probes_leave_the_other_scores_alone(using):
    states, weight, bias = 0.3 * normal(0, 2, 64), normal(0, 70, 64), normal(0, 70)
    probes = [(row, token) for row in range(2) for token in range(70)]
    free, expected = choose(using, states, weight, bias, 4, probes=probes)
    scores = free["probe_scores"].reshape(2, 70)
    np.testing.assert_allclose(scores, expected, atol=0.01)
    kept = np.argsort(-scores[0])[[3, 60]]
    banned = [(0, token) for token in range(70) if token not in kept]
    got, _ = choose(using, states, weight, bias, 4, banned, probes)
    assert got["best_tokens"][0, :2].tolist() == kept.tolist()
    assert got["best_scores"][0].tolist() == [*scores[0, kept], -np.inf, -np.inf]
    assert np.flatnonzero(got["probe_scores"][:70] > -np.inf).tolist() == sorted(kept)
    assert got["best_scores"][1].tolist() == free["best_scores"][1].tolist()


def test_equal_tokens_come_in_the_order_of_their_ids(using):
    weight = np.tile(normal(0, 50, 64), (4, 1))
    got, expected = choose(using, normal(0, 1, 64), weight, np.zeros(200), 4)
    assert got["best_tokens"][0].tolist() == list(range(expected[0, :50].argmax(), 200, 50))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"states": np.ones((1, 128))}, "Linear needs `weights` of the shape"),
        ({"states": np.ones((1, 60))}, "INPUTS to be a multiple of 64"),
        ({"states": np.ones(64)}, "`states` of the shape"),
        ({"residual": np.ones((2, 64))}, "`residual` of the shape"),
    ],
)
def test_tensors_that_do_not_fit_are_refused(change, message):
    good = {"states": np.ones((1, 64)), "bias": np.ones(64), **dense(normal(0, 64, 64), False)}
    with pytest.raises(GraphError, match=message):
        run(LINEAR, **good | change, rectified=0, **NO_NORM)


def test_a_token_outside_the_vocabulary_is_refused():
    with pytest.raises(GraphError, match="`probes` within the vocabulary"):
        choose(None, normal(0, 1, 64), normal(0, 64, 64), np.zeros(64), 1, probes=[(0, 64)])
