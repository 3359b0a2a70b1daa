"""An exported graph as a back end, whichever runtime holds it."""

from collections.abc import Sequence
from typing import Protocol

import cv2
import numpy as np

from rstyolo.backends.base import RuntimeSettings, to_nchw
from rstyolo.structures.export_metadata import ExportMetadata
from rstyolo.structures.network_output import NetworkOutput
from rstyolo.structures.refiner_output import RefinerNetwork, RefinerOutput
from rstyolo.utils.threads import CORES


class Session(Protocol):
    """A loaded graph. Several threads may call it at once."""

    def __call__(self, *inputs: np.ndarray) -> dict[str, np.ndarray]:
        """Return its outputs by name."""


def stream_count(settings: RuntimeSettings) -> int:
    """With many images to come, cores work on different ones, which beats their sharing each."""
    if not settings.many:
        return 1
    return min(CORES, 4) if settings.device == "cpu" else 2


def thread_count(settings: RuntimeSettings) -> int:
    """Return the threads of a session, which the streams share beside their own."""
    return CORES - stream_count(settings) + 1


class ExportedRefiner:
    """The second stage, whose graph always runs on onnxruntime."""

    def __init__(self, graph: bytes, runtime: RuntimeSettings) -> None:
        from rstyolo.backends.onnxruntime import OnnxSession

        self._session = OnnxSession(graph, runtime.device, thread_count(runtime))

    def __call__(self, crops: np.ndarray, log_sides: np.ndarray) -> RefinerOutput:
        return RefinerOutput(**self._session(crops, log_sides.astype(np.float32)))


class ExportedBackend:
    """Runs any of our exports."""

    def __init__(self, session: Session, exported: ExportMetadata, runtime: RuntimeSettings) -> None:
        self._session = session
        self.meta = exported.model
        self.settings = settings = exported.settings
        self.end_to_end = settings.end_to_end
        self.refiner: RefinerNetwork | None = None
        if exported.refiner_graph:
            self.refiner = ExportedRefiner(exported.refiner_graph, runtime)
        self.streams = stream_count(runtime)
        self.shape: tuple[int, int] | None = exported.shape
        self.batch_pixels = settings.batch * max(exported.shape) ** 2
        if settings.dynamic and not settings.nms:
            self.shape = None
            self.batch_pixels = 2**17 if runtime.device == "cpu" else 2**23

    def __call__(self, images: np.ndarray) -> NetworkOutput:
        if self.settings.nms:
            finals = [self._session(cv2.cvtColor(image, cv2.COLOR_BGR2RGB)[None]) for image in images]
            return _as_anchors(finals, len(self.meta.names))
        batch = len(images) if self.shape is None else self.settings.batch
        parts = [self._run_batch(images[start : start + batch], batch) for start in range(0, len(images), batch)]
        tensors = {}
        for name in parts[0]:
            tensor = parts[0][name] if len(parts) == 1 else np.concatenate([part[name] for part in parts])
            tensors[name] = tensor[: len(images)]
        return NetworkOutput.unpack(tensors["output0"], tensors["orientation"])

    def _run_batch(self, images: np.ndarray, batch: int) -> dict[str, np.ndarray]:
        if len(images) < batch:
            images = np.resize(images, (batch, *images.shape[1:]))
        return self._session(to_nchw(images))


def _as_anchors(finals: Sequence[dict[str, np.ndarray]], classes: int) -> NetworkOutput:
    """Restate each image's final detections as anchors, so that tiles and views merge as for any other graph."""
    count = max(final["output0"].shape[1] for final in finals)

    def stacked(name: str, fill: float = 0) -> np.ndarray:
        shape = (len(finals), count, *finals[0][name].shape[2:])
        values = np.full(shape, fill, np.float32)
        for row, final in zip(values, finals, strict=True):
            row[: final[name].shape[1]] = final[name][0]
        return values

    cx, cy, w, h, conf, cls, theta = np.moveaxis(stacked("output0", -1), 2, 0)
    scores = np.where(cls[..., None] == np.arange(classes), conf[..., None], -1)
    optional = {name: stacked(name) for name in ("theta_error", "heading_conf") if name in finals[0]}
    if "heading" in finals[0]:
        heading = np.nan_to_num(stacked("heading"))
        optional["front"] = np.stack((np.cos(heading), np.sin(heading)), 2)
    return NetworkOutput(np.stack((cx, cy, w, h, theta), 2), scores, stacked("strength"), **optional)
