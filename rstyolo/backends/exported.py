"""An exported graph as a back end, whichever runtime holds it."""

from collections.abc import Sequence
from typing import Protocol

import cv2
import numpy as np

from rstyolo.backends.base import RuntimeSettings, to_nchw
from rstyolo.backends.devices import GpuUnusable, onnxruntime_problem
from rstyolo.geometry.world import World
from rstyolo.structures.detections import Detections
from rstyolo.structures.export_metadata import FINAL_COLUMNS, WORLD_COLUMNS, ExportMetadata
from rstyolo.structures.network_output import NetworkOutput
from rstyolo.structures.refiner_output import RefinerNetwork, RefinerOutput
from rstyolo.utils.errors import UserError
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


def require_exported_half(exported: ExportMetadata, runtime: RuntimeSettings) -> None:
    """For runtimes that keep to a graph's own precision."""
    if runtime.half and not exported.settings.half:
        raise UserError("half=True needs a model that was exported with half=True; or leave half out")


class ExportedRefiner:
    """The second stage. It runs on onnxruntime whatever runs the first: on the same GPU if it can, else on the CPU."""

    def __init__(self, graph: bytes, runtime: RuntimeSettings) -> None:
        from rstyolo.backends.onnxruntime import OnnxSession

        is_usable = runtime.device == "cpu" or not onnxruntime_problem(runtime.device)
        try:
            self._session = OnnxSession(graph, runtime.device if is_usable else "cpu", thread_count(runtime))
        except GpuUnusable:
            self._session = OnnxSession(graph, "cpu", thread_count(runtime))

    def __call__(self, crops: np.ndarray, log_sides: np.ndarray) -> RefinerOutput:
        return RefinerOutput(**self._session(crops, log_sides.astype(np.float32)))


class ExportedBackend:
    """Runs any of our exports."""

    def __init__(self, session: Session, exported: ExportMetadata, runtime: RuntimeSettings) -> None:
        self._session = session
        self.meta = exported.model
        self.settings = settings = exported.settings
        self.end_to_end = settings.end_to_end
        self.calibration = exported.calibration
        self.refiner: RefinerNetwork | None = None
        if exported.refiner_graph:
            self.refiner = ExportedRefiner(exported.refiner_graph, runtime)
        self.streams = stream_count(runtime)
        self.shape: tuple[int, int] | None = exported.shape
        self.batch_pixels = settings.batch * max(exported.shape) ** 2
        if settings.dynamic and not settings.nms:
            self.shape = None
            self.batch_pixels = 2**20 if runtime.device == "cpu" else 2**23

    def __call__(self, images: np.ndarray) -> NetworkOutput:
        if self.settings.nms:
            return _as_anchors([self.detect(image) for image in images], len(self.meta.names))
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

    def detect(self, image: np.ndarray) -> Detections:
        """Return all that a graph with NMS says of an (H, W, 3) uint8 BGR image."""
        batch = self._session(cv2.cvtColor(image, cv2.COLOR_BGR2RGB)[None])
        outputs = {name: values[0].astype(float) for name, values in batch.items()}
        columns = dict(zip(FINAL_COLUMNS, outputs["output0"].T, strict=True))
        world = None
        if self.calibration:
            poses = dict(zip(WORLD_COLUMNS, outputs["world"].T, strict=True))
            if not self.meta.heading:
                del poses["heading"]
            world = World(**poses, unit=self.calibration.unit)
        return Detections(
            xywhr=np.column_stack([columns[name] for name in ("cx", "cy", "w", "h", "theta")]),
            conf=columns["conf"],
            cls=columns["class"].astype(np.int64),
            heading=outputs.get("heading"),
            heading_conf=outputs.get("heading_conf"),
            theta_error=outputs.get("theta_error"),
            strength=outputs["strength"],
            world=world,
        )


def _as_anchors(finals: Sequence[Detections], class_count: int) -> NetworkOutput:
    """Restate each image's final detections as anchors, so that tiles and views merge as for any other graph."""
    count = max(map(len, finals))

    def stacked(field: str) -> np.ndarray | None:
        """Pad one field of all images to the same length."""
        if getattr(finals[0], field) is None:
            return None
        values = np.zeros((len(finals), count, *getattr(finals[0], field).shape[1:]), np.float32)
        for row, final in zip(values, finals, strict=True):
            row[: len(final)] = getattr(final, field)
        return values

    scores = np.full((len(finals), count, class_count), -1, np.float32)  # below every threshold
    for row, final in zip(scores, finals, strict=True):
        row[np.arange(len(final)), final.cls] = final.conf
    front = None
    if (headings := stacked("heading")) is not None:
        headings = np.nan_to_num(headings)
        front = np.stack((np.cos(headings), np.sin(headings)), 2)
    return NetworkOutput(
        boxes=stacked("xywhr"),
        scores=scores,
        strength=stacked("strength"),
        front=front,
        theta_error=stacked("theta_error"),
        heading_conf=stacked("heading_conf"),
    )
