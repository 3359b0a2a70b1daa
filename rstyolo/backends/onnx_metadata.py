"""What an ONNX file says about itself: Ultralytics' keys, our card, and in words its input and outputs."""

import json
from collections.abc import Mapping
from typing import Any

from rstyolo import __version__
from rstyolo.backends.base import STRIDE
from rstyolo.imagery.resize import PAD_VALUE
from rstyolo.structures.metadata import ModelMetadata
from rstyolo.utils.errors import UserError

_UNITS = (
    "cx, cy, w, h and corners: pixels of the input, origin at its top-left corner, y down, w >= h. theta: radians from "
    "the x axis to side w, clockwise on screen, in [-pi/2, pi/2). heading: the same axis and direction, in [0, 2 pi)."
    " The classes under card.frontless have no heading."
)
_LETTERBOX = f"scaled to fit imgsz with its shape kept, then centred on grey {PAD_VALUE}"


def describe(
    meta: ModelMetadata, size: tuple[int, int], settings: dict[str, Any], outputs: list[str]
) -> dict[str, str]:
    """Return the metadata of a graph for images of this height and width, exported with these settings."""
    if settings["nms"]:
        columns = {"output0": ["cx", "cy", "w", "h", "conf", "class", "theta"], "corners": ["x", "y"]}
        layout = (
            "output0: (1, detections, columns), best first; corners: (1, detections, 4, 2); others: (1, detections)"
        )
        preprocessing = f"images: (1, height, width, 3) uint8 RGB of any size. In the graph it is {_LETTERBOX}."
    else:
        columns = {"output0": ["cx", "cy", "w", "h", *(f"score of {name}" for name in meta.names), "theta"]}
        columns["orientation"] = ["strength", *["cos heading", "sin heading"] * meta.heading]
        layout = "output0 and orientation: (batch, columns, anchors), before NMS"
        preprocessing = f"images: (batch, 3, height, width) float32 RGB from 0 to 1, {_LETTERBOX}."
    if meta.imagery.bands:
        preprocessing += f" Its colours are bands {meta.imagery.bands} of the file, counted from 1."
    if meta.imagery.low:
        preprocessing += f" Stretch deep data first, so that {meta.imagery.low} is black and {meta.imagery.high} white."
    return {
        "description": f"rstyolo {__version__}",
        "license": "AGPL-3.0",
        "task": "obb",
        "stride": str(STRIDE),
        "batch": str(settings["batch"]),
        "channels": "3",
        "imgsz": str(list(size)),
        "names": repr(dict(enumerate(meta.names))),
        "args": repr(settings),
        "outputs": ", ".join(outputs),
        "layout": layout,
        "columns": json.dumps(columns, ensure_ascii=False),
        "units": _UNITS,
        "preprocessing": preprocessing,
        "rstyolo": json.dumps({"card": meta.to_plain(), "size": size, "settings": settings}),
    }


def read_back(metadata: Mapping[str, str], source: object) -> tuple[ModelMetadata, tuple[int, int], dict[str, Any]]:
    """Return the card, the height and width, and the settings that ``describe`` was given."""
    try:
        stored = json.loads(metadata["rstyolo"])
        return (
            ModelMetadata.from_plain(stored["card"], source),
            (stored["size"][0], stored["size"][1]),
            stored["settings"],
        )
    except (KeyError, TypeError, ValueError):
        raise UserError(
            f"{source} was not exported by rstyolo, or has lost its metadata. To score another detector, save its "
            "predictions with save_txt save_conf, and give them as predictions="
        ) from None
