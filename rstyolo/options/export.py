"""The keys of ``rstyolo export``."""

from dataclasses import dataclass
from typing import Literal

from rstyolo.options.base import DataOptions, key
from rstyolo.options.detect import DetectOptions


@dataclass(frozen=True, kw_only=True)
class ExportOptions(DataOptions):
    """Write a model as ONNX, checked against the original."""

    model: str = key(help="one of our .pt files, or a bundled model's name")
    format: Literal["onnx"] = key("onnx", help="TensorRT and OpenVINO read this file too")
    out: str | None = key(None, help="the file to write; beside the weights if not given")
    imgsz: int | tuple[int, ...] | None = key(None, help="side, or [h,w], of the input; the model's if not given")
    batch: int = key(1, help="images in each run of a static graph", low=1)
    dynamic: bool = key(False, help="take any batch, and any sides that are multiples of 32")
    half: bool = key(False, help="16-bit convolutions; geometry stays float32")
    int8: bool = key(False, help="8-bit convolutions, calibrated on data=; the last layers stay float32")
    nms: bool = key(False, help="take one uint8 image of any size, and return final detections")
    refine: bool = key(True, help="include the second stage, if the model has one")
    conf: float | None = key(None, help=f"nms: lowest score to keep; {DetectOptions.conf} if not given", low=0, high=1)
    iou: float | None = key(None, help=f"nms: the IoU that suppresses; {DetectOptions.iou} if not given", low=0, high=1)
    opset: int = key(18, help="the ONNX operator set", low=17, high=20)
    verbose: bool = key(True, help="print progress and results")
