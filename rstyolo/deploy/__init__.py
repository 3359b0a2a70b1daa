"""ONNX graphs: making them, which needs torch, and running them, which does not."""

import os

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # onnxruntime reads it when it loads
