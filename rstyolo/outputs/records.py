"""Detections as text: YOLO rows, JSON lines and CSV. Each frame is flushed, so an interrupted run keeps its work."""

import csv
import json
import math
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from rstyolo.data.formats.predictions import NAMES_FILE
from rstyolo.data.formats.yolo import yolo_rows
from rstyolo.geometry.world import World
from rstyolo.inference.frames import Frame
from rstyolo.outputs.placing import centres_lon_lat
from rstyolo.structures.detections import Detections

_BOX = ("cx", "cy", "w", "h")
_OPTIONAL = ("id", "heading", "theta_error", "theta_unwrapped")
_CORNERS = tuple(f"{axis}{number}" for number in range(1, 5) for axis in "xy")
_WORLD = ("x", "y", "length", "width", "theta", "heading", "speed")
_LATER = ("time", "heading_conf", "speed", "longitude", "latitude")
_HEADER = ("source", "frame", "class", "name", "conf", *_BOX, "theta", *_OPTIONAL, *_CORNERS, *_LATER)
"""New columns go at the end, since scripts may read them by position."""
_WORLD_HEADER = tuple(f"world_{name}" for name in _WORLD)


def _rows(columns: dict[str, np.ndarray | None]) -> list[dict[str, Any]]:
    """Turn columns into a dict for each row, without the columns that are None and the values that are NaN."""
    lists = {name: column.tolist() for name, column in columns.items() if column is not None}
    rows = (zip(lists, values, strict=True) for values in zip(*lists.values(), strict=True))
    return [{name: value for name, value in row if not (type(value) is float and math.isnan(value))} for row in rows]


def _rounded(values: np.ndarray | None, digits: int) -> np.ndarray | None:
    return None if values is None else values.astype(np.float64).round(digits)


def _world_rows(world: World) -> list[dict[str, Any]]:
    lengths = {name: _rounded(getattr(world, name), 9) for name in ("x", "y", "length", "width")}
    return _rows(lengths | {"theta": world.theta, "heading": world.heading, "speed": _rounded(world.speed, 9)})


def plain_detections(found: Detections, names: Sequence[str]) -> list[dict[str, Any]]:
    """Return each detection as plain data, without the values that it lacks."""
    rows = _rows(
        {
            "class": found.cls,
            "name": np.array(names, object)[found.cls],
            "conf": _rounded(found.conf, 5),
            **{name: _rounded(found.xywhr[:, index], 3) for index, name in enumerate(_BOX)},
            "theta": found.xywhr[:, 4],
            "corners": _rounded(found.corners, 3),
            **{name: getattr(found, name) for name in _OPTIONAL},
            "heading_conf": _rounded(found.heading_conf, 5),
            "speed": _rounded(found.speed, 3),
        }
    )
    if found.world is not None:
        for row, world in zip(rows, _world_rows(found.world), strict=True):
            row["world"] = world
    return rows


def as_text(cell: str) -> str:
    """Keep a spreadsheet from reading text as a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r")) else cell


def open_text(path: Path) -> TextIO:
    """Open a UTF-8 file for writing. File names that are not valid Unicode are escaped."""
    return path.open("w", encoding="utf-8", errors="backslashreplace", newline="")


def frame_fields(frame: Frame) -> dict[str, Any]:
    """Return a frame's ``source`` and ``frame`` and, in a video, its ``time``."""
    fields: dict[str, Any] = {"source": frame.source, "frame": frame.index or 0}
    if frame.time is not None:
        fields["time"] = round(frame.time, 6)
    return fields


class JsonLinesWriter:
    """Writes ``predictions.jsonl``."""

    def __init__(self, stack: ExitStack, folder: Path, names: Sequence[str]) -> None:
        self._file, self._names = stack.enter_context(open_text(folder / "predictions.jsonl")), names

    def __call__(self, frame: Frame, found: Detections) -> None:
        line = frame_fields(frame) | {"width": frame.width, "height": frame.height}
        if found.world is not None:
            line["unit"] = found.world.unit
        line["detections"] = plain_detections(found, self._names)
        self._file.write(json.dumps(line, ensure_ascii=False) + "\n")
        self._file.flush()


class CsvWriter:
    """Writes ``predictions.csv``. It has the ``world_`` columns if the run is ``calibrated``."""

    def __init__(
        self, stack: ExitStack, folder: Path, names: Sequence[str], calibrated: bool = False, crs: str | None = None
    ) -> None:
        self._crs = crs
        self._file = stack.enter_context(open_text(folder / "predictions.csv"))
        self._names = [as_text(name) for name in names]
        self._writer = csv.DictWriter(self._file, _HEADER + _WORLD_HEADER if calibrated else _HEADER)
        self._writer.writeheader()

    def __call__(self, frame: Frame, found: Detections) -> None:
        shared = frame_fields(frame) | {"source": as_text(frame.source)}
        longitude, latitude = centres_lon_lat(frame, found, self._crs).round(8).T
        places = _rows({"longitude": longitude, "latitude": latitude})
        for row, place in zip(plain_detections(found, self._names), places, strict=True):
            coordinates = (value for corner in row.pop("corners") for value in corner)
            row |= zip(_CORNERS, coordinates, strict=True)
            row |= {f"world_{name}": value for name, value in row.pop("world", {}).items()}
            self._writer.writerow(shared | row | place)
        self._file.flush()


class TxtWriter:
    """Writes ``labels/<stem>.txt`` for each frame with detections, and the class names beside that folder."""

    def __init__(self, folder: Path, names: Sequence[str], with_conf: bool) -> None:
        self._folder, self._with_conf = folder / "labels", with_conf
        self._folder.mkdir(exist_ok=True)
        (folder / NAMES_FILE).write_text("".join(" ".join(name.splitlines()) + "\n" for name in names), "utf-8")

    def __call__(self, frame: Frame, found: Detections) -> None:
        if not len(found):
            return
        extra = [found.conf] if self._with_conf else []
        if found.id is not None:
            extra.append(found.id)
        rows = yolo_rows(found.cls, found.corners, (frame.width, frame.height), extra)
        (self._folder / f"{frame.name}.txt").write_text(rows)
