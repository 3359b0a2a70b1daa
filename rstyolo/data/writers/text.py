"""YOLO-OBB and DOTA rows."""

import re
from collections.abc import Sequence

import numpy as np

from rstyolo.data.formats.yolo import IGNORED_SUFFIX
from rstyolo.data.writers.base import Split


def yolo_rows(classes: np.ndarray, corners: np.ndarray, size: tuple[int, int], extra: Sequence[np.ndarray] = ()) -> str:
    """Return rows of a class, four normalised corners, and any further columns."""
    rows = np.column_stack((classes, (corners / size).reshape(-1, 8), *extra))
    return "".join(" ".join([f"{value:.8g}" for value in row]) + "\n" for row in rows.tolist())


def dota_name(name: str) -> str:
    """Return a class name as one word."""
    return re.sub(r"\s+", "-", name)


def write_yolo(split: Split) -> str:
    """Write ``labels/<split>/<stem>.txt``; ignored labels go beside it, where Ultralytics does not look."""
    for page in split.pages:
        labels, size = page.sample.labels, (page.sample.width, page.sample.height)
        for suffix, chosen in ((".txt", ~labels.ignored), (IGNORED_SUFFIX, labels.ignored)):
            if suffix == ".txt" or chosen.any():
                rows = yolo_rows(labels.classes[chosen], labels.corners[chosen], size)
                split.write(f"labels/{split.name}/{page.stem}{suffix}", rows)
    return f"labels/{split.name}"


def write_dota(split: Split) -> str:
    """Write ``labelTxt/<split>/<stem>.txt``."""
    for page in split.pages:
        rows = (
            f"{' '.join(f'{x:.10g}' for x in label.corners.round(4).flat)} {dota_name(label.name)} {label.ignored:d}\n"
            for label in split.labels(page)
        )
        split.write(f"labelTxt/{split.name}/{page.stem}.txt", "".join(rows))
    return f"labelTxt/{split.name}"
