"""An ONNX file that stock Ultralytics exported, made to look like one of our own."""

import ast
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from rstyolo.backends.exported import Session
from rstyolo.geometry.boxes import canonical
from rstyolo.structures.export_metadata import CARD_KEY, ExportMetadata, GraphSettings
from rstyolo.structures.network_output import NetworkOutput
from rstyolo.structures.stock_metadata import stock_metadata
from rstyolo.utils.errors import UserError


def is_stock_export(properties: Mapping[str, str]) -> bool:
    """Tell by an ONNX file's metadata."""
    return CARD_KEY not in properties and {"task", "names", "imgsz"} <= properties.keys()


class StockSession:
    """Gives the outputs of our graphs without NMS, whatever the stock graph ends in."""

    def __init__(
        self, session: Session, properties: Mapping[str, str], input_shape: Sequence[object], half: bool, source: Path
    ) -> None:
        """``input_shape`` has an int for each fixed side. With ``half``, the input is float16."""
        if properties["task"] != "obb":
            raise UserError(f"{source} is a {properties['task']} model; rstyolo runs OBB models")
        try:
            height, width = ast.literal_eval(properties["imgsz"])
            meta = stock_metadata(ast.literal_eval(properties["names"]), (height, width))
            has_nms = ast.literal_eval(properties.get("args", "{}")).get("nms")
            batch, channels, fixed_height, _ = input_shape
        except (SyntaxError, ValueError, TypeError, KeyError, AttributeError):
            raise UserError(f"{source} has damaged metadata; export it again") from None
        if channels != 3:
            raise UserError(f"{source} does not take colour images; give the .pt that it came from")
        self._session, self._classes = session, len(meta.names)
        self._dtype = np.float16 if half else np.float32
        self._gives_detections = bool(has_nms) or properties.get("end2end") == "True"
        # A graph that picks the best boxes is traced for one size, even if its input seems free.
        dynamic = not isinstance(fixed_height, int) and not self._gives_detections
        settings = GraphSettings(batch=batch if isinstance(batch, int) else 1, dynamic=dynamic, half=half)
        self.exported = ExportMetadata(meta, (height, width), settings)

    def __call__(self, *inputs: np.ndarray) -> dict[str, np.ndarray]:
        rows = self._session(inputs[0].astype(self._dtype, copy=False))["output0"].astype(np.float32, copy=False)
        if self._gives_detections:
            cx, cy, w, h, conf, cls, theta = np.moveaxis(rows, 2, 0)
            is_class = cls[..., None] == np.arange(self._classes)
            scores = np.where(is_class & (conf[..., None] > 0), conf[..., None], -1)  # unused rows are all zeros
        else:
            cx, cy, w, h, *_, theta = np.moveaxis(rows, 1, 0)
            scores = rows[:, 4:-1].swapaxes(1, 2)
        boxes = canonical(np.stack((cx, cy, abs(w), abs(h), theta), 2))
        output, orientation = NetworkOutput(boxes, scores, np.ones_like(theta)).pack()
        return {"output0": output, "orientation": orientation}
