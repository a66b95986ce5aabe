"""The device path as far as a CPU shows it. tests/interop has the real CUDA provider."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support.gpus import simulated
from support.processes import environment, patched, wordferry
from wordferry.engine.runtime import ort

TESTS = str(Path(__file__).parents[1])


def python(*arguments, **env):
    command = [sys.executable, *map(str, arguments)]
    env = environment({"PYTHONPATH": TESTS, **env})
    return subprocess.run(command, env=env, capture_output=True, text=True, check=False)


def test_touching_a_simulated_gpus_memory_would_be_noticed():
    script = """
import ctypes, machine
from wordferry.engine.gpu.device import CudaDevice
machine.install()
buffer = CudaDevice().allocate(100)
print("allocated", flush=True)
ctypes.string_at(buffer.address, 1)
"""
    done = python("-c", script, **simulated())
    assert (done.stdout, done.returncode) == ("allocated\n", -signal.SIGSEGV)


NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}


def test_asking_for_cuda_without_it_is_an_error_that_names_the_cause(bundle_of):
    done = wordferry("serve", bundle_of("t5").folder, "--device", "cuda", "--port", 0, env=NO_GPU)
    assert done.returncode == 1
    assert "CUDA is not usable: " in done.stderr
    if "CUDAExecutionProvider" not in ort.get_available_providers():
        assert "ONNX Runtime is the CPU build" in done.stderr


def translate(bundle, script=""):
    arguments = ["translate", "--model", bundle.folder, "--to", "de", "a"]
    done = wordferry(*arguments, env=NO_GPU, command=patched(script))
    assert done.returncode == 0
    return done.stderr


def test_auto_speaks_of_cuda_only_on_a_machine_with_a_gpu(bundle_of):
    assert "cuda" not in translate(bundle_of("t5")).lower()
    log = translate(
        bundle_of("t5"), "from wordferry.base import machine; machine.has_gpu = lambda: True"
    )
    assert "Device auto chose the CPU. CUDA is not usable" in log
    assert "int8 on cpu" in log


@pytest.mark.parametrize("module", ["wordferry.service.loading", "wordferry_export.bundle"])
def test_telemetry_is_off_before_the_runtime_loads(module):
    watch = """
import os, sys
class Watch:
    def find_spec(self, name, *rest):
        if name == "onnxruntime":
            print(os.environ["ORT_DISABLE_TELEMETRY"])
sys.meta_path.insert(0, Watch())
"""
    use = "from wordferry.engine import runtime; runtime.c_library(); runtime.ort"
    done = python("-c", f"{watch}import {module}; {use}", ORT_DISABLE_TELEMETRY="0")
    assert set(done.stdout.split()) == {"1"}, done.stderr
