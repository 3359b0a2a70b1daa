"""The keys of ``rstyolo export``."""

from dataclasses import dataclass
from typing import Literal

from rstyolo.options.base import DataOptions, key
from rstyolo.options.detect import DetectOptions


@dataclass(frozen=True, kw_only=True)
class ExportOptions(DataOptions):
    """Write a model for deployment, checked against the original."""

    model: str = key(help="a .pt file, or a bundled model's name")
    format: Literal["onnx", "openvino", "torchscript", "ncnn", "engine"] = key("onnx", help="engine is TensorRT's")
    out: str | None = key(None, help="the file to write, or a folder for it; beside the weights if not given")
    imgsz: int | tuple[int, ...] | None = key(None, help="side, or [h,w], of the input; the model's if not given")
    tile: int | bool | None = key(
        None, help="cut large images into tiles of this many pixels, or False; as the model was trained if not given"
    )
    overlap: int | None = key(None, help="pixels that neighbouring tiles share; about a fifth if not given", low=0)
    batch: int = key(1, help="images in each run; with dynamic, the most that an engine takes at once", low=1)
    dynamic: bool = key(False, help="take any batch, and any sides that are multiples of 32")
    half: bool = key(False, help="16-bit convolutions; geometry stays float32")
    int8: bool = key(False, help="8-bit convolutions, calibrated on data=; the last layers stay float32")
    fraction: float | None = key(
        None, help="int8: share of the training images to calibrate on; 64 images if not given", low=0, high=1
    )
    refine: bool = key(True, help="include the second stage, if the model has one")
    nms: bool = key(False, help="onnx: take one uint8 image of any size, and return final detections")
    conf: float | None = key(None, help=f"nms: lowest score to keep; {DetectOptions.conf} if not given", low=0, high=1)
    iou: float | None = key(None, help=f"nms: the IoU that suppresses; {DetectOptions.iou} if not given", low=0, high=1)
    agnostic_nms: bool = key(False, help="nms: let boxes of different classes suppress each other")
    max_det: int | None = key(None, help="nms: most detections in one image; no cap if not given", low=1)
    calibration: str | None = key(None, help="nms: a YAML that maps pixels to a plane; adds the output world")
    opset: int = key(18, help="the ONNX operator set; nms needs 18 and int8 needs 13", low=11, high=20)
    device: str | None = key(None, help="the GPU to build an engine for; other formats are the same for every device")
    workspace: float | None = key(None, help="engine: GiB that TensorRT may use; its own choice if not given", low=0)
    verbose: bool = key(True, help="print progress and results")
