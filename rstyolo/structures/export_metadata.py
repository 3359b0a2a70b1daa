"""What an exported file says about itself: Ultralytics' keys, our own, and in words its input and outputs."""

import base64
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Self

from rstyolo import __version__
from rstyolo.structures.metadata import ModelMetadata
from rstyolo.utils.errors import UserError

_UNITS = (
    "cx, cy, w, h and corners: pixels of the input, origin at its top-left corner, y down, w >= h. theta: radians from "
    "the x axis to side w, clockwise on screen, in [-pi/2, pi/2). heading: the same axis and direction, in [0, 2 pi)."
    " The classes under card.frontless have no heading."
)
_LETTERBOX = "scaled to fit imgsz with its shape kept, then centred on grey 114"


@dataclass(frozen=True)
class GraphSettings:
    """The keys with which a graph was exported."""

    batch: int = 1
    dynamic: bool = False
    half: bool = False
    int8: bool = False
    nms: bool = False
    opset: int = 18
    conf: float = 0.0  # built into a graph with nms
    iou: float = 1.0
    end_to_end: bool = False  # with nms, it does all that the pipeline does; graphs of format version 1 do not tile


@dataclass(frozen=True)
class ExportMetadata:
    """All that is stored beside an exported graph."""

    model: ModelMetadata
    shape: tuple[int, int]  # height and width of the network's input
    settings: GraphSettings
    refiner_graph: bytes = b""  # the second stage as ONNX, for a graph that does not hold it itself

    def _interface(self) -> dict[str, str]:
        if self.settings.nms:
            columns = {"output0": ["cx", "cy", "w", "h", "conf", "class", "theta"], "corners": ["x", "y"]}
            layout = (
                "output0: (1, detections, columns), best first; corners: (1, detections, 4, 2); others: (1, detections)"
            )
            steps = "cut into tiles as in training" if self.model.tile else _LETTERBOX
            preprocessing = f"images: (1, height, width, 3) uint8 RGB of any size. In the graph it is {steps}."
        else:
            scores = [f"score of {name}" for name in self.model.names]
            front = ["cos heading", "sin heading"] if self.model.heading else []
            columns = {"output0": ["cx", "cy", "w", "h", *scores, "theta"], "orientation": ["strength", *front]}
            layout = "output0 and orientation: (batch, columns, anchors), before NMS"
            preprocessing = f"images: (batch, 3, height, width) float32 RGB from 0 to 1, {_LETTERBOX}."
            if self.model.tile:
                preprocessing += f" Cut larger images into tiles of {self.model.tile} px first."
        imagery = self.model.imagery
        if imagery.bands:
            preprocessing += f" Its colours are bands {imagery.bands} of the file, counted from 1."
        if imagery.low:
            preprocessing += f" Stretch deep data first, so that {imagery.low} is black and {imagery.high} white."
        return {"layout": layout, "columns": json.dumps(columns, ensure_ascii=False), "preprocessing": preprocessing}

    def to_properties(self, outputs: list[str]) -> dict[str, str]:
        """Return the texts to store, for a graph whose outputs have these names."""
        settings = asdict(self.settings)
        return {
            "description": f"rstyolo {__version__}",
            "license": "AGPL-3.0",
            "task": "obb",
            "stride": "32",
            "batch": str(self.settings.batch),
            "channels": "3",
            "imgsz": str(list(self.shape)),
            "names": repr(dict(enumerate(self.model.names))),
            "args": repr(settings),
            "outputs": ", ".join(outputs),
            "units": _UNITS,
            **self._interface(),
            "rstyolo": json.dumps({"card": self.model.to_plain(), "size": self.shape, "settings": settings}),
            "rstyolo_refiner": base64.b64encode(self.refiner_graph).decode(),
        }

    @classmethod
    def from_properties(cls, properties: Mapping[str, str], source: object) -> Self:
        """Read back what ``to_properties`` returned. ``source`` names the file in errors."""
        try:
            stored = json.loads(properties["rstyolo"])
            model = ModelMetadata.from_plain(stored["card"], source)
            height, width = stored["size"]
            refiner_graph = base64.b64decode(properties.get("rstyolo_refiner", ""))
            return cls(model, (height, width), GraphSettings(**stored["settings"]), refiner_graph)
        except (KeyError, TypeError, ValueError):
            raise UserError(
                f"{source} was not exported by rstyolo, or has lost its metadata. To score another detector, save its "
                "predictions with save_txt save_conf, and give them as predictions="
            ) from None
