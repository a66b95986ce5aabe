"""The fp16 graphs on ONNX Runtime's real CUDA provider, over a stand-in for the driver.

No kernel runs, so this says nothing about results or speed on a GPU.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import onnx
import pytest

from support import checkpoints
from support.drive_cuda import BUDGET
from support.processes import environment, wordferry
from support.stand_in import build
from wordferry.base.bundle import file_digests
from wordferry.models.families import open_bundle


@pytest.fixture(scope="module")
def provider():
    return Path(os.environ["CUDA_PROVIDER"])  # `make test-interop` installs it


@pytest.fixture(scope="module")
def stand_in(provider, tmp_path_factory):
    return build(provider, tmp_path_factory.mktemp("cuda"))


def drive(stand_in, bundle, precision="fp16"):
    command = [sys.executable, "-m", "support.drive_cuda", bundle.folder, precision]
    done = subprocess.run(command, env=environment(stand_in), capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode()
    return json.loads(done.stdout)


def tensor_work_on_the_cpu(bundle, precision, report):
    """The nodes left to the CPU, other than arithmetic on shapes, which belongs there."""
    found = []
    for name, nodes in report["placed"].get("CPUExecutionProvider", {}).items():
        graph = onnx.load(bundle.folder / precision / name, load_external_data=False).graph
        on_tensors = {value.name for value in graph.input}
        names = set()
        for node in graph.node:
            if node.op_type != "Shape" and on_tensors.intersection(node.input):
                on_tensors.update(node.output)
                names.add(node.name)
        found += [kind for node, kind in nodes if node in names]
    return found


def assert_fit_for_a_gpu(bundle, report):
    assert {"encoder.onnx"} <= {*report["placed"]["CUDAExecutionProvider"]}
    assert tensor_work_on_the_cpu(bundle, "fp16", report) == []
    for name, counts in report["counts"].items():
        faults = [
            counts[kind] for kind in ("invalid_launches", "unrecordable", "wrong_gpu", "frees")
        ]
        assert faults == [0] * 4, name
        if name.endswith("replayed"):
            work = [
                counts[kind] for kind in ("launches", "library_calls", "replays", "copies", "waits")
            ]
            assert work == [0, 0, 1, 2, 1], name
        elif name.endswith(("first", "encoded")):
            assert counts["launches"] > 10


@pytest.mark.parametrize("kind", ["t5", "t5-gated", "marian", "m2m"])
def test_a_step_is_one_replay_two_copies_and_one_wait_and_the_cache_stays(
    stand_in, checkpoint_of, tmp_path, kind
):
    bundle = checkpoints.export(checkpoint_of(kind), tmp_path / "bundle", ["fp16"])
    report = drive(stand_in | {"STAND_IN_GPUS": 2, "STAND_IN_USED": 1}, bundle)
    assert_fit_for_a_gpu(bundle, report)
    cache, counts = bundle.manifest.cache, report["counts"]
    smallest_buffer = BUDGET.source_slots * cache.heads * cache.head_size * 2
    assert (
        0 < max(counts[name]["largest_copy"] for name in ("lone, first", "moved")) < smallest_buffer
    )
    assert counts["moved"]["launches"] > counts["lone, encoded"]["launches"]


@pytest.mark.parametrize("family", ["rnn", "attention-rnn"])
def test_an_rnns_steps_are_replayed(stand_in, trained, family):
    assert_fit_for_a_gpu(bundle := open_bundle(trained(family)), drive(stand_in, bundle))


def test_a_very_deep_decoder_is_replayed(stand_in, tmp_path):
    checkpoints.t5(tmp_path, decoder_layers=33)
    bundle = checkpoints.export(tmp_path, tmp_path / "bundle", ["fp16"])
    assert_fit_for_a_gpu(bundle, drive(stand_in, bundle))


def test_a_released_graph_that_copies_from_the_host_is_not_replayed(stand_in, trained, tmp_path):
    shutil.copytree(trained("attention-rnn"), folder := tmp_path / "rnn")
    step = onnx.load(path := folder / "fp16" / "step.onnx", load_external_data=False)
    del step.metadata_props[:]
    path.write_bytes(step.SerializeToString())
    checkpoints.edit_json(folder / "manifest.json", files=digests_of(folder))
    counts = drive(stand_in, open_bundle(folder))["counts"].values()
    assert not any(each["recordings"] or each["replays"] for each in counts)


def digests_of(folder):
    return {name: own for name, own in file_digests(folder).items() if name != "manifest.json"}


def test_every_node_of_an_embedding_graph_has_a_cuda_kernel(stand_in, bundle_of):
    assert_fit_for_a_gpu(bundle_of("bert"), drive(stand_in, bundle_of("bert")))


def test_the_steps_of_a_released_bundle_are_replayed(stand_in, tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "stored" / "8095c1e.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    assert_fit_for_a_gpu(bundle := open_bundle(tmp_path / "t5"), drive(stand_in, bundle))


@pytest.mark.parametrize(
    ("name", "released"), [("google-t5/t5-small", 312), ("firefox:en-pt", 124)]
)
def test_a_step_launches_half_of_what_a_released_graph_does(stand_in, gpu_user, name, released):
    done = wordferry("pull", name, "--precision", "fp16", env=gpu_user)
    bundle = open_bundle(Path(done.stdout.split("\t")[-1].strip()))
    assert_fit_for_a_gpu(bundle, report := drive(stand_in, bundle))
    assert report["counts"]["lone, first"]["launches"] <= released / 2


def test_a_node_without_a_cuda_kernel_would_be_noticed(stand_in, portable):
    report = drive(stand_in, portable, "int8")
    assert "MatMulIntegerToFloat" in tensor_work_on_the_cpu(portable, "int8", report)


def translate(bundle, device, env):
    arguments = ["--model", bundle.folder, "--device", device, "--to", "de", "--from", "en", ""]
    return wordferry("translate", *arguments, env=env)


def test_a_gpu_whose_kernels_do_nothing_is_not_used(stand_in, bundle_of):
    assert "int8 on cpu" in translate(bundle_of("t5"), "auto", stand_in).stderr
    assert "gave a wrong result" in translate(bundle_of("t5"), "cuda", stand_in).stderr


def test_a_driver_without_a_device_is_named(stand_in, bundle_of):
    done = translate(bundle_of("t5"), "cuda", stand_in | {"STAND_IN_GPUS": 0})
    assert done.returncode == 1
    assert "CUDA is not usable: CUDA failure 100: no CUDA-capable device" in done.stderr


def test_a_provider_that_cannot_load_is_an_error_and_not_a_cpu_run(stand_in, bundle_of, tmp_path):
    (tmp_path / "libcublas.so.13").write_text("not a library")
    done = translate(bundle_of("t5"), "cuda", stand_in | {"LD_LIBRARY_PATH": tmp_path})
    assert done.returncode == 1
    assert re.fullmatch(r"wordferry: CUDA is not usable: .*libcu\w+\.so.*\n", done.stderr)


def test_cudas_own_library_without_a_driver_is_named(provider, bundle_of):
    done = translate(bundle_of("t5"), "cuda", {"PYTHONPATH": provider, "CUDA_VISIBLE_DEVICES": ""})
    assert done.returncode == 1
    assert re.search("CUDA is not usable: (no NVIDIA driver|.*no CUDA-capable)", done.stderr)
