"""The fp16 graphs on ONNX Runtime's real CUDA provider, over a stand-in for the driver.

No kernel runs, so this says nothing about results or speed on a GPU.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import onnx
import pytest

from support import checkpoints
from support.processes import environment, output, patched, wordferry
from wordferry.engine.step import Budget
from wordferry.models.families import open_bundle

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def provider():
    return Path(os.environ["CUDA_PROVIDER"])  # `make test-interop` installs it


@pytest.fixture(scope="module")
def stand_in(provider, tmp_path_factory):
    """The environment in which the GPU build of the runtime finds the stand-in."""
    folder = tmp_path_factory.mktemp("cuda")
    library = provider / "onnxruntime" / "capi" / "libonnxruntime_providers_cuda.so"
    symbols = re.findall(r" ((?:__)?cu\w+)", output("nm", "-D", "--undefined-only", library))
    # cuDNN is opened at run time, so its functions appear only as strings.
    symbols += re.findall(r"^cudnn[A-Z]\w+$", output("strings", library), re.MULTILINE)
    (folder / "rest.c").write_text(
        "".join(f"__attribute__((weak)) long {name}() {{ return 0; }}\n" for name in {*symbols})
    )
    headers = [f"-I{path}" for path in provider.glob("nvidia/*/include")]
    sources = [HERE / "stand_in_cuda.c", folder / "rest.c"]
    needed = re.findall(r"NEEDED.*\[(libcu.*)\]", output("readelf", "-d", library))
    for name in (*needed, "libcudnn.so.9"):
        linking = f"-Wl,-soname,{name},--default-symver"
        output("cc", "-shared", "-fPIC", *headers, *sources, linking, "-o", folder / name)
    return {
        "PYTHONPATH": f"{provider}:{HERE.parent}",
        "LD_LIBRARY_PATH": folder,
        "LD_PRELOAD": next(folder.glob("libcudart.so.*")),
    }


def drive(stand_in, bundle, precision):
    command = [sys.executable, HERE / "drive_cuda.py", bundle.folder, precision]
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


@pytest.mark.parametrize("kind", ["t5", "t5-gated", "marian", "m2m"])
def test_every_node_has_a_cuda_kernel_and_the_cache_is_never_copied(
    stand_in, checkpoint_of, tmp_path, kind
):
    bundle = checkpoints.export(checkpoint_of(kind), tmp_path / "bundle", ["fp16"])
    report = drive(stand_in, bundle, "fp16")
    assert {"encoder.onnx", "step.onnx", "move.onnx"} <= {
        *report["placed"]["CUDAExecutionProvider"]
    }
    assert tensor_work_on_the_cpu(bundle, "fp16", report) == []
    assert report["launches"] > 500
    assert report["invalid_launches"] == 0
    cache = bundle.manifest.cache
    assert 0 < report["largest_copy"] < Budget().source_slots * cache.heads * cache.head_size * 2


@pytest.mark.parametrize("family", ["rnn", "attention-rnn"])
def test_every_node_of_an_rnn_has_a_cuda_kernel(stand_in, trained, family):
    bundle = open_bundle(trained(family))
    report = drive(stand_in, bundle, "fp16")
    assert {"encoder.onnx", "step.onnx"} <= {*report["placed"]["CUDAExecutionProvider"]}
    assert tensor_work_on_the_cpu(bundle, "fp16", report) == []
    assert report["launches"] > 200
    assert report["invalid_launches"] == 0
    assert 0 < report["largest_copy"] < Budget().rows * bundle.manifest.state.hidden * 4


def test_every_node_of_an_embedding_graph_has_a_cuda_kernel(stand_in, bundle_of):
    report = drive(stand_in, bundle_of("bert"), "fp16")
    assert tensor_work_on_the_cpu(bundle_of("bert"), "fp16", report) == []
    assert report["launches"] > 50
    assert report["invalid_launches"] == 0


def test_a_node_without_a_cuda_kernel_would_be_noticed(stand_in, portable):
    report = drive(stand_in, portable, "int8")
    assert "MatMulIntegerToFloat" in tensor_work_on_the_cpu(portable, "int8", report)


def translate(bundle, device, env, script=""):
    arguments = ["--model", bundle.folder, "--device", device, "--to", "de", "--from", "en", ""]
    return wordferry("translate", *arguments, env=env, command=patched(script))


TRUSTING = "from wordferry.engine.device import CudaDevice; CudaDevice.check = lambda self: None"


def test_a_gpu_whose_kernels_do_nothing_is_not_used(stand_in, bundle_of):
    assert "int8 on cpu" in translate(bundle_of("t5"), "auto", stand_in).stderr
    assert "gave a wrong result" in translate(bundle_of("t5"), "cuda", stand_in).stderr


def test_auto_takes_cuda_for_the_bundles_that_have_fp16_graphs(stand_in, bundle_of):
    assert "fp16 on cuda" in translate(bundle_of("t5"), "auto", stand_in, TRUSTING).stderr
    without = bundle_of("m2m")
    assert "which has no fp16 graphs" in translate(without, "auto", stand_in, TRUSTING).stderr
    assert "--precision fp16" in translate(without, "cuda", stand_in, TRUSTING).stderr


def test_a_driver_without_a_device_is_named(stand_in, bundle_of):
    done = translate(bundle_of("t5"), "cuda", stand_in | {"STAND_IN_NO_DEVICE": 1})
    assert done.returncode == 1
    assert "CUDA is not usable: CUDA failure 100: no CUDA-capable device" in done.stderr


def test_a_provider_that_cannot_load_is_an_error_and_not_a_cpu_run(provider, bundle_of, tmp_path):
    (tmp_path / "libcuda.so.1").write_text("not a library")
    done = translate(bundle_of("t5"), "cuda", {"PYTHONPATH": provider, "LD_LIBRARY_PATH": tmp_path})
    assert done.returncode == 1
    assert re.fullmatch(r"wordferry: CUDA is not usable: .*libcu\w+\.so.*\n", done.stderr)
