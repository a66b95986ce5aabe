"""Builds the stand-in for CUDA's libraries, and reads what it has counted."""

import ctypes
import re
from pathlib import Path

from support.processes import output

SOURCE = Path(__file__).with_suffix(".c")
NAMES = (
    *("launches", "library_calls", "copies", "waits", "replays", "recordings", "frees"),
    *("largest_copy", "invalid_launches", "unrecordable", "wrong_gpu"),
)


def build(provider, folder):
    """The environment in which the GPU build of the runtime, in `provider`, finds the stand-in."""
    library = provider / "onnxruntime" / "capi" / "libonnxruntime_providers_cuda.so"
    symbols = re.findall(r" ((?:__)?cu\w+)", output("nm", "-D", "--undefined-only", library))
    # cuDNN is opened at run time, so its functions appear only as strings.
    symbols += re.findall(r"^cudnn[A-Z]\w+$", output("strings", library), re.MULTILINE)
    (folder / "rest.c").write_text(
        "".join(f"__attribute__((weak)) long {name}() {{ return 0; }}\n" for name in {*symbols})
    )
    headers = [f"-I{path}" for path in provider.glob("nvidia/*/include")]
    needed = re.findall(r"NEEDED.*\[(libcu.*)\]", output("readelf", "-d", library))
    # Functions with no version satisfy any, so the one library serves under all the names.
    whole = folder / "libcudart.so.13"
    sources = [SOURCE, folder / "rest.c", f"-Wl,-soname,{whole.name}"]
    output("cc", "-shared", "-fPIC", *headers, *sources, "-o", whole)
    for name in {*needed, "libcudnn.so.9"} - {whole.name}:
        (folder / name).symlink_to(whole.name)
    return {
        "PYTHONPATH": f"{provider}:{SOURCE.parents[1]}",
        "LD_LIBRARY_PATH": folder,
        "LD_PRELOAD": whole,
    }


def take_counts():
    """Since the last time. Only in a process that has the stand-in's environment."""
    library = ctypes.CDLL("libcudart.so.13")
    counts = (ctypes.c_long * len(NAMES)).in_dll(library, "counts")
    taken = dict(zip(NAMES, counts, strict=True))
    counts[:] = [0] * len(NAMES)
    return taken
