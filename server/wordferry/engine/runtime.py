"""The one place that imports ONNX Runtime, so that its telemetry is always off first."""

import os
from typing import Any

from wordferry.errors import SetupError

# The runtime reads this as it loads; no call made afterwards stops every upload.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

try:
    import onnxruntime  # noqa: TID251
except ImportError as error:
    raise SetupError(
        f"ONNX Runtime cannot be imported ({error}). In the Wordferry checkout, run "
        '`pip install ".[cpu]"`, or `pip install ".[cuda]"` for an NVIDIA GPU.'
    ) from None

ort: Any = onnxruntime
