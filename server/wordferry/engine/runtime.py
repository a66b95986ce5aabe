"""The one place that finds ONNX Runtime, so that its telemetry is always off first.

Its wheel has the whole runtime twice, as a Python module and as a C library. So `ort`, the module,
is imported only when it is first used.
"""

import importlib.util
import os
from pathlib import Path
from typing import Any

# The runtime reads this as it loads; no call made afterwards stops every upload.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def __getattr__(name: str) -> Any:
    if name != "ort":
        raise AttributeError(name)
    import onnxruntime  # noqa: TID251

    return onnxruntime


def c_library() -> Path | None:
    return _binary("libonnxruntime.*") or _binary("onnxruntime.dll")


def has_cuda_provider() -> bool:
    return _binary("*onnxruntime_providers_cuda.*") is not None


def _binary(pattern: str) -> Path | None:
    package = importlib.util.find_spec("onnxruntime")
    if not (package and package.origin):
        raise ModuleNotFoundError("No module named 'onnxruntime'", name="onnxruntime")
    return next((Path(package.origin).parent / "capi").glob(pattern), None)
