"""What an exported file says about itself: Ultralytics' keys, our own, and in words its input and outputs."""

import base64
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from rstyolo import __version__
from rstyolo.geometry.calibration import Calibration
from rstyolo.geometry.lens import Lens
from rstyolo.structures.metadata import ModelMetadata
from rstyolo.utils.errors import UserError

CARD_KEY, REFINER_KEY = "rstyolo", "rstyolo_refiner"
"""Our own keys among an export's properties."""

PLAIN_OUTPUTS = ("output0", "orientation")
"""The outputs of a graph without NMS, in order."""

FINAL_COLUMNS = ("cx", "cy", "w", "h", "conf", "class", "theta")
WORLD_COLUMNS = ("x", "y", "length", "width", "theta", "heading")

_UNITS = (
    "cx, cy, w, h and corners: pixels of the input, origin at its top-left corner, y down, w >= h. theta: radians from "
    "the x axis to side w, clockwise on screen, in [-pi/2, pi/2). heading: the same axis and direction, in [0, 2 pi)."
    " The classes under card.frontless have no heading."
)
_WORLD_UNITS = " world: {unit} in the calibration's frame; its angles are radians from its x axis towards its y axis."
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
    agnostic_nms: bool = False
    max_det: int | None = None
    end_to_end: bool = False  # with nms, it does all that the pipeline does; graphs of format version 1 do not tile


def _calibration_to_plain(calibration: Calibration) -> dict[str, Any]:
    plain = {"unit": calibration.unit, "points": np.hstack((calibration.pixels, calibration.plane)).tolist()}
    if lens := calibration.lens:
        plain["lens"] = {"to_pixels": lens.to_pixels.tolist(), "coefficients": lens.coefficients}
    return plain


def _calibration_from_plain(plain: Mapping[str, Any]) -> Calibration:
    lens = None
    if "lens" in plain:
        lens = Lens(np.array(plain["lens"]["to_pixels"]), tuple(plain["lens"]["coefficients"]))
    return Calibration.fit(np.array(plain["points"]), plain["unit"], lens)


@dataclass(frozen=True)
class ExportMetadata:
    """All that is stored beside an exported graph."""

    model: ModelMetadata
    shape: tuple[int, int]  # height and width of the network's input
    settings: GraphSettings
    refiner_graph: bytes = b""  # the second stage as ONNX, for a graph that does not hold it itself
    calibration: Calibration | None = None  # built into a graph with NMS

    def final_outputs(self) -> dict[str, list[int | str]]:
        """Return the outputs of a graph with NMS, in order, with their shapes."""
        each: list[int | str] = [1, "detections"]
        shapes = {"output0": [*each, len(FINAL_COLUMNS)], "corners": [*each, 4, 2], "strength": each}
        if self.model.heading:
            shapes["heading"] = each
        if self.model.heading and self.model.refiner:
            shapes["heading_conf"] = each
        if self.model.calibration or (self.model.refiner and self.model.refiner.calibration):
            shapes["theta_error"] = each
        if self.calibration:
            shapes["world"] = [*each, len(WORLD_COLUMNS)]
        return shapes

    def _final_interface(self) -> dict[str, str]:
        columns = {"output0": FINAL_COLUMNS, "corners": ("x", "y")}
        layout = "output0: (1, detections, columns), best first; corners: (1, detections, 4, 2)"
        steps, units = f"cut into tiles of {self.model.tile} px" if self.model.tile else _LETTERBOX, _UNITS
        size = "any size"
        if self.calibration:
            columns["world"] = WORLD_COLUMNS
            layout += "; world: (1, detections, columns) float64"
            units += _WORLD_UNITS.format(unit=self.calibration.unit)
            size = "the calibrated camera's size"
        return {
            "outputs": ", ".join(self.final_outputs()),
            "layout": f"{layout}; others: (1, detections)",
            "columns": json.dumps(columns),
            "units": units,
            "preprocessing": f"images: (1, height, width, 3) uint8 RGB of {size}. In the graph it is {steps}.",
        }

    def _plain_interface(self) -> dict[str, str]:
        scores = [f"score of {name}" for name in self.model.names]
        front = ["cos heading", "sin heading"] if self.model.heading else []
        columns = {"output0": ["cx", "cy", "w", "h", *scores, "theta"], "orientation": ["strength", *front]}
        preprocessing = f"images: (batch, 3, height, width) float32 RGB from 0 to 1, {_LETTERBOX}."
        if self.model.tile:
            preprocessing += f" Cut larger images into tiles of {self.model.tile} px first."
        return {
            "outputs": ", ".join(PLAIN_OUTPUTS),
            "layout": "output0 and orientation: (batch, columns, anchors), before NMS",
            "columns": json.dumps(columns, ensure_ascii=False),
            "units": _UNITS,
            "preprocessing": preprocessing,
        }

    def _interface(self) -> dict[str, str]:
        texts = self._final_interface() if self.settings.nms else self._plain_interface()
        imagery = self.model.imagery
        if imagery.bands:
            texts["preprocessing"] += f" Its colours are bands {imagery.bands} of the file, counted from 1."
        if imagery.low:
            stretch = f"{imagery.low} is black and {imagery.high} white"
            texts["preprocessing"] += f" Stretch deep data first, so that {stretch}."
        return texts

    def to_properties(self) -> dict[str, str]:
        """Return the texts to store."""
        settings = asdict(self.settings)
        card = {"card": self.model.to_plain(), "size": self.shape, "settings": settings}
        if self.calibration:
            card["calibration"] = _calibration_to_plain(self.calibration)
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
            **self._interface(),
            CARD_KEY: json.dumps(card),
            REFINER_KEY: base64.b64encode(self.refiner_graph).decode(),
        }

    @classmethod
    def from_properties(cls, properties: Mapping[str, str], source: object) -> Self:
        """Read back what ``to_properties`` returned. ``source`` names the file in errors."""
        try:
            stored = json.loads(properties[CARD_KEY])
            height, width = stored["size"]
            exported = cls(
                model=ModelMetadata.from_plain(stored["card"], source),
                shape=(height, width),
                settings=GraphSettings(**stored["settings"]),
                refiner_graph=base64.b64decode(properties.get(REFINER_KEY, "")),
                calibration=_calibration_from_plain(stored["calibration"]) if "calibration" in stored else None,
            )
        except (KeyError, TypeError, ValueError):
            raise UserError(
                f"{source} was not exported by rstyolo, or has lost its metadata. Give the .pt that it came from as "
                "model=, or export that again"
            ) from None
        if exported.model.refiner and not exported.settings.nms and not exported.refiner_graph:
            raise UserError(f"{source} has lost its second stage: copy all of the export, or export again")
        return exported
