"""An export is saved only if it gives the torch model's boxes."""

import copy
import tempfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from rstyolo.backends.base import Backend
from rstyolo.export.conversion import Conversion
from rstyolo.export.formats import Format
from rstyolo.export.parity import Gap, final_gap, raw_gap, widest
from rstyolo.imagery.resize import resize
from rstyolo.inference.frames import Frame
from rstyolo.inference.pipeline import Pipeline
from rstyolo.options.detect import DetectOptions
from rstyolo.structures.detections import Detections
from rstyolo.structures.metadata import STRIDE
from rstyolo.utils.errors import UserError

TOLERANCE = Gap(pixels=0.1, degrees=0.1, score=0.001)
HALF_TOLERANCE = Gap(pixels=2.0, degrees=1.0, score=0.05)
RESAMPLING_TOLERANCE = Gap(pixels=0.5, degrees=0.3, score=0.02)
"""For a graph that cuts its own tiles, crops or top view: OpenCV rounds their pixels a little differently."""

_TILE_SHARE = 0.75  # the scenes fit one tile, also as top views: the graph merges tiles by a simpler rule
_PROBE_ANCHORS = 20
_NOISE_FACTOR = 3


class _Comparison(NamedTuple):
    gap: Gap
    tolerance: Gap


def _detect(pipeline: Pipeline, images: Iterable[np.ndarray]) -> list[Detections]:
    return [pipeline.detect(Frame.of(image)) for image in images]


def _with_noise(image: np.ndarray) -> np.ndarray:
    """Change each pixel by at most one grey level."""
    return (image + np.random.default_rng(0).integers(-1, 2, image.shape)).clip(0, 255).astype(np.uint8)


def _eager(conversion: Conversion, images: np.ndarray) -> Conversion:
    """Return a copy whose class biases are raised, so that it finds boxes in the images and refines them."""
    scores = torch.from_numpy(conversion.torch_backend()(images).scores).amax(2).flatten()
    threshold = scores.topk(min(_PROBE_ANCHORS, len(scores))).values[-1]
    model = copy.deepcopy(conversion.model)
    for name in model.class_layer_keys():
        if name.endswith("bias"):
            model.get_parameter(name).data -= threshold.logit(eps=1e-30).clamp(max=0)
    meta = conversion.exported.model
    if meta.refiner:  # it would score these false boxes down again
        meta = replace(meta, refiner=replace(meta.refiner, score_weights=(0.0,) * len(meta.names)))
    eager = replace(conversion, model=model, exported=replace(conversion.exported, model=meta))
    return eager.with_settings(conf=0.4)


class ExportCheck:
    """Compares exports of one format with their model, on (B, H, W, 3) images of the network's input size."""

    def __init__(self, target: Format, images: np.ndarray, calibration: str | None = None) -> None:
        """``calibration`` is the file that was built into the graph."""
        self.target, self.images, self.calibration = target, images, calibration

    def of_file(self, path: Path, conversion: Conversion) -> Gap:
        """Return how far an export is from its model. Raises ``UserError`` if that is too far."""
        return self._accepted(self._load(path, conversion), conversion)

    def of_copy(self, conversion: Conversion) -> Gap:
        """Like ``of_file``, for an export that is written only to be checked."""
        return self._accepted(self._load_copy(conversion), conversion)

    def _accepted(self, exported: Backend, conversion: Conversion) -> Gap:
        gap, tolerance = self._compare(exported, conversion)
        if not gap.within(tolerance):
            advice = "; leave out half" if conversion.exported.settings.half else ""
            raise UserError(f"the export differs from the model by {gap}, so it was not saved{advice}")
        return gap

    def _load(self, path: Path, conversion: Conversion) -> Backend:
        runtime = self.target.runtime
        return runtime.load(path, conversion.device if runtime.needs_gpu else "cpu")

    def _load_copy(self, conversion: Conversion) -> Backend:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:  # a runtime may hold its files open
            path = Path(folder, "copy" + self.target.suffix)
            self.target.write(conversion, path)
            return self._load(path, conversion)

    def _compare(self, exported: Backend, conversion: Conversion) -> _Comparison:
        settings = conversion.exported.settings
        if not settings.nms:
            return self._raw_comparison(exported, conversion)
        comparison = self._final_comparison(exported, conversion)
        if settings.half:  # near a threshold, 16 bits may rightly keep or drop a box, so compare the network
            plain = conversion.with_settings(nms=False, end_to_end=False, dynamic=False)
            return self._raw_comparison(self._load_copy(plain), plain)
        if comparison is None:  # no boxes prove nothing
            eager = _eager(conversion, self.images)
            comparison = self._final_comparison(self._load_copy(eager), eager)
        if comparison is None:
            raise UserError("the model finds nothing at any score, so its export cannot be checked; give data=")
        return comparison

    def _raw_comparison(self, exported: Backend, conversion: Conversion) -> _Comparison:
        settings = conversion.exported.settings
        inputs = [self.images]
        if settings.dynamic and self.images.shape[1] > STRIDE:
            inputs.append(self.images[:1, STRIDE:])
        least_score = DetectOptions.conf if settings.half else 0
        original = conversion.torch_backend()
        gap = widest([raw_gap(original, exported, images, least_score) for images in inputs])
        return _Comparison(gap, HALF_TOLERANCE if settings.half else TOLERANCE)

    def _scenes(self, conversion: Conversion) -> list[np.ndarray]:
        """Return the images, for a graph that cuts tiles at the scale of its scenes."""
        meta = conversion.exported.model
        if not meta.tile:
            return list(self.images)
        side = int(min(conversion.exported.shape) * _TILE_SHARE)
        scene_side = round(side * meta.tile / meta.imgsz)
        return [resize(image[:side, :side], scene_side, scene_side) for image in self.images]

    def _final_comparison(self, exported: Backend, conversion: Conversion) -> _Comparison | None:
        """Compare a graph's own final detections with the pipeline's; None if there are none."""
        meta, settings, scenes = conversion.exported.model, conversion.exported.settings, self._scenes(conversion)
        options = DetectOptions(
            conf=settings.conf, iou=settings.iou, agnostic_nms=settings.agnostic_nms, max_det=settings.max_det
        )
        original = Pipeline(conversion.torch_backend(), replace(options, calibration=self.calibration), quiet=True)
        wanted = _detect(original, scenes)
        gap = final_gap(wanted, _detect(Pipeline(exported, options, quiet=True), scenes), settings.conf)
        if gap is None:
            return None
        if not (meta.refiner or meta.tile or self.calibration):
            return _Comparison(gap, TOLERANCE)
        # Where the model is unsure, as on pictures unlike its own, one grey level moves a box as far as rounding does.
        unsteadiness = final_gap(wanted, _detect(original, map(_with_noise, scenes)), settings.conf) or Gap()
        tolerance = np.clip(_NOISE_FACTOR * np.array(unsteadiness), RESAMPLING_TOLERANCE, HALF_TOLERANCE)
        return _Comparison(gap, Gap(*tolerance))
