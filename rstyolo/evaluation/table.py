"""Show metrics to people."""

import math

from rstyolo.evaluation.metrics import ClassMetrics, Metrics
from rstyolo.utils import console


def format_score(value: float | None) -> str:
    """Format a figure between 0 and 1."""
    return "-" if value is None else f"{value:.3f}"


def format_degrees(value: float | None) -> str:
    """Format an angle in radians as degrees."""
    return "-" if value is None else f"{math.degrees(value):.2f}°"


def _both_units(value: float | None) -> str:
    return "-" if value is None else f"{value:.4f} ({format_degrees(value)})"


def _scores(figures: ClassMetrics) -> dict[str, str]:
    return {
        "Images": str(figures.images),
        "Instances": str(figures.instances),
        "P": format_score(figures.precision),
        "R": format_score(figures.recall),
        "mAP50": format_score(figures.map50),
        "mAP75": format_score(figures.map75),
        "mAP50-95": format_score(figures.map),
        "MAE_θ": _both_units(figures.mae_theta),
        "RMSE_θ": _both_units(figures.rmse_theta),
    }


def _errors(figures: ClassMetrics) -> dict[str, str]:
    return {
        "Matched": str(figures.matched),
        "Median θ": format_degrees(figures.median_theta),
        "95% θ": format_degrees(figures.p95_theta),
        "Squares mod 90°": format_degrees(figures.mae_theta_square),
        "Centre": "-" if figures.centre_error is None else f"{figures.centre_error:.2f} px",
        "Heading": format_degrees(figures.mae_heading),
        "Right front": "-" if figures.heading_accuracy is None else f"{figures.heading_accuracy:.1%}",
    }


def print_table(metrics: Metrics) -> None:
    """Print the scores of all classes and of each that has instances, then the finer errors that are defined."""
    shown: list[tuple[str, ClassMetrics]] = [("all", metrics)]
    if len(metrics.classes) > 1:
        shown += [(name, figures) for name, figures in metrics.classes.items() if figures.instances]
    console.table(["Class", *_scores(metrics)], [[name, *_scores(figures).values()] for name, figures in shown])
    if metrics.matched:
        header = [column for column, text in _errors(metrics).items() if text != "-"]
        console.note("")
        console.table(
            ["Errors", *header], [[name, *map(_errors(figures).__getitem__, header)] for name, figures in shown]
        )
    method = "the 11-point VOC07 figure" if metrics.ap == "voc07" else "the area under the curve"
    threshold = "" if metrics.best_conf is None else f"; P and R are at conf={metrics.best_conf:.3f}, the best F1"
    console.note(f"\nIoU is the polygons' true overlap; AP is {method}{threshold}.")
