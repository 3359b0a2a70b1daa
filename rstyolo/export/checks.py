"""An export is saved only if it gives the torch model's boxes."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from rstyolo.backends.registry import BACKENDS
from rstyolo.backends.torch import TorchBackend
from rstyolo.export.onnx import build_graph
from rstyolo.export.parity import Gap, final_gap, raw_gap, widest
from rstyolo.imagery.resize import resize
from rstyolo.models.model import RSTModel
from rstyolo.options.detect import DetectOptions
from rstyolo.structures.export_metadata import GraphSettings
from rstyolo.structures.metadata import ModelMetadata
from rstyolo.utils.errors import UserError

TOLERANCE = Gap(pixels=0.1, degrees=0.1, score=0.001)
HALF_TOLERANCE = Gap(pixels=2.0, degrees=1.0, score=0.05)
CROPPING_TOLERANCE = Gap(pixels=0.5, degrees=0.3, score=0.02)
"""For a graph that cuts its own crops: OpenCV rounds their pixels a little differently."""

_LOWEST_CONF = 1e-9


def _gap(path: Path, model: RSTModel, meta: ModelMetadata, images: np.ndarray, settings: GraphSettings) -> Gap:
    original = TorchBackend(model, meta, torch.device("cpu"))
    exported = BACKENDS["onnxruntime"].load(path, "cpu")
    if not settings.nms:
        inputs = [images, images[:1, 32:]] if settings.dynamic and images.shape[1] > 32 else [images]
        least_score = DetectOptions.conf if settings.half else 0
        return widest([raw_gap(original, exported, each, least_score) for each in inputs])

    options = DetectOptions(conf=settings.conf, iou=settings.iou)
    original.shape = exported.shape
    gain = meta.tile / meta.imgsz if meta.tile else 1  # one tile of the scene: on several, the two merge differently
    side = int(min(images.shape[1:3]) * gain)
    scenes = np.stack([resize(image, side, side) for image in images]) if meta.tile else images
    gap = final_gap(original, exported, scenes, options)
    if settings.half:  # near a threshold, 16 bits may rightly keep or drop a box, so compare the network
        settings = replace(settings, nms=False)
    elif gap is None:  # no boxes prove nothing, so compare a copy whose threshold lets some through
        if not settings.conf > _LOWEST_CONF:
            raise UserError("the model finds nothing at any score, so its export cannot be checked")
        settings = replace(settings, conf=min(float(original(images).scores.max()), settings.conf) / 2)
    else:
        return gap
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "copy.onnx")
        assert exported.shape
        copy.write_bytes(build_graph(model, meta, exported.shape, settings).SerializeToString())
        return _gap(copy, model, meta, images, settings)


def check_export(path: Path, model: RSTModel, meta: ModelMetadata, images: np.ndarray, settings: GraphSettings) -> Gap:
    """Compare an ONNX file with its model on (B, H, W, 3) images of its input's size, and raise if they differ."""
    gap = _gap(path, model, meta, images, settings)
    tolerance = TOLERANCE
    if settings.half:
        tolerance = HALF_TOLERANCE
    elif settings.nms and (meta.refiner or meta.tile):
        tolerance = CROPPING_TOLERANCE
    if not gap.within(tolerance):
        advice = "; leave out half" if settings.half else ""
        raise UserError(f"the graph differs from the model by {gap}, so it was not saved{advice}")
    return gap
