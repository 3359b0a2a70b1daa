"""Detections as text: YOLO rows, JSON lines and CSV. Each frame is flushed, so an interrupted run keeps its work."""

import csv
import json
import math
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TextIO

from rstyolo.data.formats.predictions import NAMES_FILE
from rstyolo.data.formats.yolo import yolo_rows
from rstyolo.inference.frames import Frame
from rstyolo.structures.detections import Detections

_OPTIONAL = ("id", "heading", "theta_error", "theta_unwrapped")
_CORNERS = tuple(f"{axis}{number}" for number in range(1, 5) for axis in "xy")
CSV_COLUMNS = ("source", "frame", "class", "name", "conf", "cx", "cy", "w", "h", "theta", *_OPTIONAL, *_CORNERS)


def plain_detections(found: Detections, names: Sequence[str]) -> list[dict[str, Any]]:
    """Return each detection as plain data, without the values that it lacks."""
    columns = {"class": found.cls.tolist(), "name": [names[index] for index in found.cls]}
    columns["conf"] = found.conf.round(5).tolist()
    columns |= dict(zip(("cx", "cy", "w", "h"), found.xywhr[:, :4].round(3).T.tolist(), strict=True))
    columns |= {"theta": found.xywhr[:, 4].tolist(), "corners": found.corners.round(3).tolist()}
    columns |= {name: values.tolist() for name in _OPTIONAL if (values := getattr(found, name)) is not None}
    rows = (zip(columns, row, strict=True) for row in zip(*columns.values(), strict=True))
    return [{name: value for name, value in row if not (type(value) is float and math.isnan(value))} for row in rows]


def as_text(cell: str) -> str:
    """Keep a spreadsheet from reading text as a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r")) else cell


def _opened(stack: ExitStack, path: Path, encoding: str = "utf-8") -> TextIO:
    return stack.enter_context(path.open("w", encoding=encoding, errors="backslashreplace", newline=""))


class JsonLinesWriter:
    """Writes ``predictions.jsonl``."""

    def __init__(self, stack: ExitStack, folder: Path, names: Sequence[str]) -> None:
        self._file, self._names = _opened(stack, folder / "predictions.jsonl"), names

    def __call__(self, frame: Frame, found: Detections) -> None:
        line = {"source": frame.source, "frame": frame.index or 0, "width": frame.width, "height": frame.height}
        self._file.write(json.dumps(line | {"detections": plain_detections(found, self._names)}, ensure_ascii=False))
        self._file.write("\n")
        self._file.flush()


class CsvWriter:
    """Writes ``predictions.csv``."""

    def __init__(self, stack: ExitStack, folder: Path, names: Sequence[str]) -> None:
        self._file, self._names = _opened(stack, folder / "predictions.csv"), list(map(as_text, names))
        self._writer = csv.writer(self._file)
        self._writer.writerow(CSV_COLUMNS)

    def __call__(self, frame: Frame, found: Detections) -> None:
        for row in plain_detections(found, self._names):
            values = (row.get(column, "") for column in CSV_COLUMNS[2:-8])
            corners = (value for corner in row["corners"] for value in corner)
            self._writer.writerow((as_text(frame.source), frame.index or 0, *values, *corners))
        self._file.flush()


class TxtWriter:
    """Writes ``labels/<stem>.txt`` for each frame with detections, and the class names beside that folder."""

    def __init__(self, folder: Path, names: Sequence[str], with_conf: bool) -> None:
        self._folder, self._with_conf = folder / "labels", with_conf
        self._folder.mkdir(exist_ok=True)
        (folder / NAMES_FILE).write_text("".join(" ".join(name.splitlines()) + "\n" for name in names), "utf-8")

    def __call__(self, frame: Frame, found: Detections) -> None:
        path = self._folder / f"{frame.name}.txt"
        extra = [column for column in (found.conf if self._with_conf else None, found.id) if column is not None]
        if len(found):
            path.write_text(yolo_rows(found.cls, found.corners, (frame.width, frame.height), extra))
        else:
            path.unlink(missing_ok=True)  # an earlier run's, in a reused folder
