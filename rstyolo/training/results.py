"""The figures of each epoch: which epoch is best, ``results.csv``, and the line that is printed."""

import csv
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

from rstyolo.evaluation.metrics import Metrics
from rstyolo.evaluation.table import format_degrees, format_score
from rstyolo.utils.files import atomic_write

Row = dict[str, float | None]
FITNESS = "metrics/mAP50-95(B)"
HEADER = "    Epoch  box_loss  cls_loss  angle_loss   mAP50  mAP50-95   MAE_θ  RMSE_θ  Time left"
_COLUMNS = {
    "metrics/precision(B)": "precision",
    "metrics/recall(B)": "recall",
    "metrics/mAP50(B)": "map50",
    FITNESS: "map",
    "metrics/mae_theta": "mae_theta",
    "metrics/rmse_theta": "rmse_theta",
}


@dataclass
class History:
    """A row for each finished epoch, and the best score on the present validation set."""

    rows: list[Row] = field(default_factory=list)
    best_fitness: float = 0.0
    best_epoch: int = 0  # from 1; patience counts from here
    val_fingerprint: str = ""  # of the validation set that best_fitness was measured on

    def add(self, row: Row) -> bool:
        """Record an epoch, and tell whether it is the best. Ties go to the later epoch, which has learnt more."""
        self.rows.append(row)
        fitness = row[FITNESS] or 0.0
        if fitness < self.best_fitness:
            return False
        self.best_fitness = fitness
        self.best_epoch = len(self.rows)
        return True

    @property
    def epochs_since_best(self) -> int:
        """How long the score has not risen."""
        return len(self.rows) - self.best_epoch


def metric_columns(metrics: Metrics | None) -> Row:
    """Return the validation columns, empty for an epoch that was not validated. Angles are in radians."""
    values = {column: getattr(metrics, name, None) for column, name in _COLUMNS.items()}
    return {column: None if value is None else float(value) for column, value in values.items()}


def write_results(path: Path, rows: list[Row]) -> None:
    """Write the whole file anew, so that it never holds an epoch twice or a part of one."""
    with atomic_write(path) as scratch, scratch.open("w", newline="") as file:
        writer = csv.DictWriter(file, fieldnames=rows[0])
        writer.writeheader()
        for row in rows:
            writer.writerow({column: "" if value is None else f"{value:.6g}" for column, value in row.items()})


def format_epoch(label: str, row: Row, seconds_left: float) -> str:
    """Return an epoch's line under ``HEADER``."""
    losses = f"{row['train/box_loss']:10.3f}{row['train/cls_loss']:10.3f}{row['train/angle_loss']:12.3f}"
    scores = f"{format_score(row['metrics/mAP50(B)']):>8}{format_score(row[FITNESS]):>10}"
    angles = f"{format_degrees(row['metrics/mae_theta']):>8}{format_degrees(row['metrics/rmse_theta']):>8}"
    time_left = timedelta(seconds=round(max(0, seconds_left)))
    return f"{label:>9}{losses}{scores}{angles}{time_left!s:>11}"
