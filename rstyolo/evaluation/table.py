"""Show metrics to people."""

import math
from collections.abc import Callable
from pathlib import Path

from rstyolo.evaluation.metrics import ClassMetrics, Metrics
from rstyolo.utils import console

_UNDEFINED = "-"
_NOTABLE_SHARE = 0.1  # of MAE_θ; if swapped near-squares make less of it, they need no remark
_MOST_NAMED = 3


def _format(value: float | None, template: str) -> str:
    return _UNDEFINED if value is None else template.format(value)


def format_score(value: float | None) -> str:
    """Format a figure between 0 and 1."""
    return _format(value, "{:.3f}")


def format_degrees(value: float | None) -> str:
    """Format an angle in radians as degrees."""
    return _UNDEFINED if value is None else f"{math.degrees(value):.2f}°"


def _both_units(value: float | None) -> str:
    return _UNDEFINED if value is None else f"{value:.4f} ({format_degrees(value)})"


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
    swapped = figures.swapped_squares
    return {
        "Matched": str(figures.matched),
        "Median θ": format_degrees(figures.median_theta),
        "95% θ": format_degrees(figures.p95_theta),
        "Swapped": str(swapped) if swapped else _UNDEFINED,
        "Folded θ": format_degrees(figures.mae_theta_folded if swapped else None),
        "Centre": _format(figures.centre_error, "{:.2f} px"),
        "95% centre": _format(figures.p95_centre_error, "{:.2f} px"),
        "Heading": format_degrees(figures.mae_heading),
        "Right front": _format(figures.heading_accuracy, "{:.1%}"),
    }


def _thresholds(figures: ClassMetrics) -> dict[str, str]:
    return {
        "conf": "not reached" if figures.conf_for_precision is None else str(figures.conf_for_precision),
        "R": format_score(figures.recall_at_precision),
    }


def _print_by_class(
    metrics: Metrics, title: str, cells: Callable[[ClassMetrics], dict[str, str]], hide_undefined: bool = False
) -> None:
    """Print a row for all classes together and, if there are several, one for each that has instances."""
    rows = [("all", cells(metrics))]
    if len(metrics.classes) > 1:
        rows += [(name, cells(figures)) for name, figures in metrics.classes.items() if figures.instances]
    columns = [column for column, text in cells(metrics).items() if text != _UNDEFINED or not hide_undefined]
    console.table([title, *columns], [[name, *(row[column] for column in columns)] for name, row in rows])


def _rules_note(metrics: Metrics) -> str:
    method = "the 11-point VOC07 figure" if metrics.ap == "voc07" else "the area under the curve"
    lines = [f"IoU is the polygons' true overlap; AP is {method}."]
    if metrics.conf == metrics.best_conf:
        lines.append(f"P and R are at conf={metrics.conf:.3f}, the best F1.")
    elif metrics.best_conf is None:
        lines.append(f"P and R are at conf={metrics.conf:g}.")
    else:
        lines.append(f"P and R are at conf={metrics.conf:g}; the best F1 is at conf={metrics.best_conf:.3f}.")
    if metrics.rules.protocol == "icdar":
        lines.append("As in ICDAR 2015, a detection that is more than half inside an ignored region does not count.")
    if metrics.symmetry:
        periods = ", ".join(f"{name} {360 / order:.4g}°" for name, order in metrics.symmetry.items())
        lines.append(f"Symmetric classes are scored modulo their turn: {periods}.")
    return "\n".join(lines)


def _swapped_note(metrics: Metrics) -> str | None:
    """Explain a MAE_θ that comes from near-square labels, whose long side is chance."""
    if not metrics.mae_theta or metrics.mae_theta_folded is None:
        return None
    share = 1 - metrics.mae_theta_folded / metrics.mae_theta
    if share < _NOTABLE_SHARE:
        return None
    worst = max(metrics.classes, key=lambda name: metrics.classes[name].swapped_squares)
    return (
        f"{share:.0%} of MAE_θ comes from near-square labels whose long and short side the model swaps "
        f"({metrics.swapped_squares} of {metrics.matched_angles} matches).\n"
        f"With near-square labels taken modulo 90°, MAE_θ is {format_degrees(metrics.mae_theta_folded)} (Folded θ).\n"
        f"Most swaps are in {worst}. If it has a front, train with heading=True.\n"
        "If it looks the same after a turn, list it under symmetry: or round: in the data YAML."
    )


def _empty_images_note(metrics: Metrics) -> str | None:
    empty_images = metrics.by_image.is_empty.sum()
    if not empty_images:
        return None
    counts = metrics.by_image.false_in_empty_images()
    text = f"False boxes in images without labels: {sum(counts.values())} in {empty_images} images"
    if not counts:
        return f"{text}."
    worst = ", ".join(f"{Path(image).name} ({count})" for image, count in list(counts.items())[:_MOST_NAMED])
    return f"{text}, {metrics.false_per_empty_image:.3g} for each. Most are in {worst}."


def print_table(metrics: Metrics) -> None:
    """Print the scores, the finer errors that are defined, and what is needed to read them."""
    _print_by_class(metrics, "Class", _scores)
    if metrics.matched:
        console.note("")
        _print_by_class(metrics, "Errors", _errors, hide_undefined=True)
    notes = _rules_note(metrics), _empty_images_note(metrics), _swapped_note(metrics)
    console.note("\n".join(["", *filter(None, notes)]))


def print_thresholds(metrics: Metrics) -> None:
    """Print the score thresholds that reach the wanted precision, and the recall that is left at them."""
    console.note("")
    _print_by_class(metrics, f"For P ≥ {metrics.wanted_precision:g}", _thresholds)
