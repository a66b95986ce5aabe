"""Our operators on emulated Arm CPUs, against the same operators on this one."""

import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest

from support.operators import run
from wordferry.engine.kernels.attention import SELF_ATTENTION
from wordferry.engine.kernels.c_api import ApiFunction
from wordferry.engine.kernels.cache import machine_code
from wordferry.engine.kernels.layout import Field, Norm
from wordferry.engine.kernels.machine import Target, arm_features
from wordferry.engine.kernels.matmul import LINEAR
from wordferry.engine.kernels.shortlist import CHOOSE_LISTED
from wordferry.engine.kernels.sparse import SPARSE_LINEAR
from wordferry_export.fused.weights import TokenTable, dense, sparse

NO_NORM = {"norm": Norm.NONE, "epsilon": 0, "width": 0}
# Graviton 2 has only `sdot`, and qemu refuses `usdot` there. The numbers are Linux's HWCAP bits.
CPUS = {"neoverse-n1": arm_features(1 << 20, 0), "max": arm_features(1 << 20, 1 << 13)}
TRIPLE = "aarch64-unknown-linux-gnu"
DOT_PRODUCTS = {"neoverse-n1": 0x4E809400, "max": 0x4E809C00}  # with no register named


def blocks(*parts):
    packed = (struct.pack("q", p) if isinstance(p, int) else bytes(p) for p in parts)
    return b"".join(struct.pack("q", len(part)) + part for part in packed)


@pytest.fixture(scope="module", params=CPUS)
def both(request, tmp_path_factory):
    """Runs an operator here and there, and gives both sets of outputs."""
    folder, target = tmp_path_factory.mktemp("arm"), Target(TRIPLE, "generic", CPUS[request.param])
    (linked := folder / "operators.o").write_bytes(code := machine_code("operators", target))
    words = np.frombuffer(code[: len(code) // 4 * 4], np.uint32)
    assert np.count_nonzero(words & 0xFFE0FC00 == DOT_PRODUCTS[request.param]) > 100
    macros = [f"-D{entry.name}={entry.value}" for entry in ApiFunction]
    sources = [Path(__file__).with_name("run_operator.c"), linked, "-lm"]
    harness = folder / "run"
    subprocess.run(
        ["aarch64-linux-gnu-gcc", "-static", *macros, *sources, "-o", harness], check=True
    )

    def run_both(operator, **arguments):
        state = bytearray(8 * operator.cells)
        for name, kind in operator.attributes.items():
            struct.pack_into("qf"[kind is float], state, 8 * operator.cell(name), arguments[name])
        given = [operator.name.encode(), state, len(operator.inputs)]
        for name, tensor in operator.inputs.items():
            array = np.asarray(arguments.get(name, np.zeros([0] * len(tensor.shape))), tensor.dtype)
            given += [np.array(array.shape).tobytes(), array.tobytes()]
        command = ["qemu-aarch64", "-cpu", request.param, harness]
        written = subprocess.run(command, input=blocks(*given), stdout=subprocess.PIPE, check=True)
        here, there, rest = run(operator, **arguments), {}, written.stdout
        for name, array in here.items():
            there[name] = np.frombuffer(rest[: array.nbytes], array.dtype).reshape(array.shape)
            rest = rest[array.nbytes :]
        return here, there

    return run_both


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def whole_rows(rows, inputs, rectified):
    """They are rounded with a step of 1, so a product with scales of 1 is the integer sum."""
    highest = 255 if rectified else 127
    states = np.random.default_rng(rows).integers(-highest, highest, (rows, inputs))
    states[:, 0] = states[-1] = highest
    return states


@pytest.mark.parametrize("rows", [1, 2, 5, 13])
@pytest.mark.parametrize("rectified", [0, 1])
def test_the_integer_sums_are_those_of_x86(both, rows, rectified):
    weight, states = normal(128, 192), whole_rows(rows, 192, rectified)
    plain = {"states": states, "scales": np.ones(128), "bias": np.zeros(128)}
    products = [both(LINEAR, **dense(weight, rectified) | plain, rectified=rectified, **NO_NORM)]
    products += [both(SPARSE_LINEAR, **sparse(weight) | plain)] if rectified else []
    for here, there in products:
        assert np.abs(here["result"]).max() > 1 << 15
        np.testing.assert_array_equal(there["result"], np.rint(here["result"]))


def test_the_output_layer_chooses_the_same_tokens(both):
    tokens, table = TokenTable.of(normal(1024, 128)), np.zeros((9, len(Field)))
    table[:, Field.CANDIDATES], table[::2, Field.SOURCE_PATH] = 4, 1
    lists = np.zeros((2, 256))
    lists[1, :201] = 200, *range(0, 1000, 5)
    asked = {"table": table, "shortlists": lists, "candidates": np.zeros(4), "bias": normal(1024)}
    asked |= {"banned": np.array([[1, 7]]), "probes": np.array([[3, 9]]), "states": normal(9, 128)}
    here, there = both(CHOOSE_LISTED, **tokens.for_choosing(), **asked, **NO_NORM)
    np.testing.assert_array_equal(there["best_tokens"], here["best_tokens"])
    for name in ("best_scores", "probe_scores"):
        np.testing.assert_allclose(there[name], here[name], atol=1e-4)


@pytest.mark.parametrize("causal", [False, True])
def test_attention_is_the_same(both, causal):
    table = np.array([(0, at, 0, at + 1 if causal else 21, 0, 21, -1, 0) for at in range(21)])
    cached = {"table": table, "paths": np.arange(24)[None], "cache": np.zeros((24, 2, 64))}
    heads = {"heads": 2, "head_size": 32, "bias": normal(2, 64)}
    here, there = both(SELF_ATTENTION, projected=normal(21, 192), **cached, **heads)
    np.testing.assert_allclose(there["result"], here["result"], atol=1e-4)
