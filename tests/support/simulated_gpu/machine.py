"""CUDA's library and ONNX Runtime's CUDA provider, played by the CPU, so that results are real.

Device memory crashes the process if the host touches it. A recorded run keeps its bindings and
belongs to its thread, and recording runs it three times, all as in the real provider.

| Variable | Sets |
|---|---|
| SIMULATED_GPUS, SIMULATED_BYTES | The number of GPUs, and the memory of each |
| SIMULATED_ROWS | The most rows for which a step finds memory |
| SIMULATED_DEADLY | A step with more rows than this breaks the GPU |
| SIMULATED_FAULT | "stale" replays do nothing, "unrecordable" ones fail, "wrong" results are off |
| SIMULATED_SWITCH | A file. If it holds "fault" or "hang", the next step does that and removes it |
| SIMULATED_LOG | A file that gets a line for each step: GPU, thread, rows, and whether replayed |
"""

import ctypes
import mmap
import os
import threading
import time
from pathlib import Path

import numpy as np

from wordferry.engine.runtime import ort

FAULT = os.environ.get("SIMULATED_FAULT")
LIBC = ctypes.CDLL(None)


def setting(name, otherwise):
    return int(os.environ.get(f"SIMULATED_{name}", otherwise))


class Library:
    def __init__(self):
        self.device, self.host, self.lock = {}, {}, threading.RLock()
        self.used = 0  # by sessions
        self.broken = False
        self.cudaGetErrorString = lambda code: b"an illegal memory access was encountered"

    def __getattr__(self, name):
        return lambda *arguments: 0

    def free(self):
        taken = self.used + sum(map(len, [*self.device.values()]))
        return setting("BYTES", 2_000_000_000) - taken

    def on_device(self, work):
        with self.lock:
            self.protect(mmap.PROT_READ | mmap.PROT_WRITE)
            try:
                return work()
            finally:
                self.protect(0)

    def protect(self, access):
        for address, memory in [*self.device.items()]:
            LIBC.mprotect(ctypes.c_void_p(address), len(memory), access)

    def map(self, kept, result, size):
        memory = mmap.mmap(-1, size.value, access=mmap.ACCESS_COPY)
        result._obj.value = ctypes.addressof(ctypes.c_char.from_buffer(memory))
        kept[result._obj.value] = memory

    def cudaGetDeviceCount(self, count):
        count._obj.value = setting("GPUS", 1)

    def cudaMemGetInfo(self, free, total):
        free._obj.value = self.free()

    def cudaMalloc(self, result, size):
        if size.value > self.free():
            return 2
        return self.on_device(lambda: self.map(self.device, result, size))

    def cudaHostAlloc(self, result, size, flags):
        self.map(self.host, result, size)

    def cudaFree(self, address):
        with self.lock:
            del self.device[address.value]

    def cudaFreeHost(self, address):
        del self.host[address.value]

    def cudaMemcpyAsync(self, to, source, size, way, stream):
        self.on_device(lambda: ctypes.memmove(to, source, size.value))

    def cudaEventSynchronize(self, event):
        return 700 if self.broken else 0


class Binding:
    def __init__(self, real, gpu):
        self.real, self.gpu, self.bound = real, gpu, {}
        self.bind_cpu_input = real.bind_cpu_input

    def bind_input(self, name, *where):
        self.real.bind_input(name, *self.placed(name, *where))

    def bind_output(self, name, *where):
        self.real.bind_output(name, *self.placed(name, *where))

    def placed(self, name, device, gpu, *tensor):
        assert (device, gpu) == ("cuda", self.gpu)
        self.bound[name] = tensor
        return "cpu", 0, *tensor


class Session:
    def __init__(self, library, real, settings, size):
        self.library, self.real, self.size = library, real, size
        self.gpu, self.records = int(settings["device_id"]), settings["enable_cuda_graph"] == "1"
        self.recorded = {}
        library.used += size
        if library.free() < 0:
            raise RuntimeError("Failed to allocate memory for requested buffer")

    def __del__(self):
        self.library.used -= self.size

    def __getattr__(self, name):
        return getattr(self.real, name)

    def get_providers(self):
        return ["CUDAExecutionProvider"]

    def io_binding(self):
        return Binding(self.real.io_binding(), self.gpu)

    def run_with_iobinding(self, binding, options):
        number = int(options.get_run_config_entry("gpu_graph_id"))
        key, times = (threading.get_ident(), number), 1
        if self.records:
            self.step(binding, key in self.recorded)
        if key in self.recorded:
            binding, times = self.recorded[key], FAULT != "stale"
        elif number >= 0:
            assert self.records
            if FAULT == "unrecordable":
                raise RuntimeError("operation not permitted when stream is capturing")
            self.recorded[key], times = binding, 3
        for _ in range(times):
            self.library.on_device(lambda: self.run(binding))

    def step(self, binding, replayed):
        [rows] = binding.bound["tokens"][1]
        if rows > setting("ROWS", rows):
            raise RuntimeError("Failed to allocate memory for requested buffer")
        self.library.broken |= rows > setting("DEADLY", rows)
        if (switch := Path(os.environ.get("SIMULATED_SWITCH", "/"))).is_file():
            kind = switch.read_text()
            switch.unlink()
            self.library.broken = True
            time.sleep(600 * (kind == "hang"))
        if log := os.environ.get("SIMULATED_LOG"):
            with Path(log).open("a") as file:
                print(self.gpu, threading.get_ident(), rows, int(replayed), file=file)

    def run(self, binding):
        self.real.run_with_iobinding(binding.real)
        for name in {"best_scores", "vectors"} & {each.name for each in self.real.get_outputs()}:
            if FAULT == "wrong":
                _, shape, address = binding.bound[name]
                memory = (ctypes.c_float * int(np.prod(shape))).from_address(address)
                np.frombuffer(memory, np.float32)[:] *= 0.5


def install():
    library, load, open_session = Library(), ctypes.CDLL, ort.InferenceSession

    def session(model, options, providers, **others):
        if providers == ["CPUExecutionProvider"]:
            return open_session(model, options, providers=providers, **others)
        real = open_session(model, options, providers=["CPUExecutionProvider"], **others)
        return Session(library, real, providers[0][1], len(model))

    ctypes.CDLL = lambda name, *rest: library if "cudart" in str(name) else load(name, *rest)
    ort.InferenceSession, ort.preload_dlls = session, lambda: None
