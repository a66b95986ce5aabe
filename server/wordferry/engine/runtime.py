"""The one place that imports ONNX Runtime, so that its telemetry is always off first."""

import os
from typing import Any

# The runtime reads this as it loads; no call made afterwards stops every upload.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime  # noqa: TID251

ort: Any = onnxruntime
