"""The keys that decide what is detected, shared by every command that runs a model."""

from dataclasses import dataclass
from typing import Literal

from rstyolo.options.base import key


@dataclass(frozen=True, kw_only=True)
class DetectOptions:
    """Keys of the pipeline from pixels to detections."""

    conf: float = key(0.25, help="lowest score to keep", low=0, high=1)
    best_conf: bool = key(False, help="in place of conf, use the threshold with the best F1 in the model's training")
    iou: float = key(0.3, help="true IoU above which the weaker of two boxes is dropped", low=0, high=1)
    imgsz: int | tuple[int, ...] | None = key(
        None, help="longer side, or [h,w], that an image or tile is resized to; chosen if not given"
    )
    rect: bool | None = key(None, help="leave out most of the padding, which is faster; for stock models if not given")
    max_det: int | None = key(None, help="most detections in one image; no cap if not given", low=1)
    classes: tuple[int, ...] | None = key(None, help="keep only these class indices, such as [0,2]")
    agnostic_nms: bool = key(False, help="let boxes of different classes suppress each other")
    augment: bool = key(False, help="merge eight mirrored and turned views: more precise, eight times as slow")
    refine: bool = key(True, help="let the second stage correct each box, if the model has one")
    vote: bool = key(True, help="average the candidates that overlap each kept box")
    tile: int | bool | None = key(
        None, help="cut images into tiles of this many pixels, or False; chosen for each image if not given"
    )
    overlap: int | None = key(None, help="pixels that neighbouring tiles share; about a fifth if not given", low=0)
    scales: tuple[float, ...] = key((), help="further, coarser passes over a tiled image, such as [0.5,0.25]")
    gsd: float | None = key(None, help="metres for one pixel; from the georeferencing if not given", low=1e-9)
    crs: str | None = key(None, help="the CRS of images that lack one, such as EPSG:32633")
    bands: tuple[int, ...] | None = key(None, help="the file's red, green and blue bands, or one band, from 1")
    calibration: str | None = key(None, help="a YAML that maps pixels to a plane; adds world coordinates")
    batch: int | None = key(None, help="images or tiles in each run of the network; by their size if not given", low=1)
    device: str | None = key(None, help="cpu, a CUDA index such as 0, or mps; the best one present if not given")
    half: bool = key(False, help="run the network in 16-bit floats")
    backend: Literal["auto", "torch", "onnxruntime", "openvino"] = key("auto", help="what runs the network")
