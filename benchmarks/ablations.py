"""Try the papers' methods, and each of our additions, at equal budget."""

import numpy as np

from benchmarks.machine import ROOT, markdown
from benchmarks.runs import RANDOM_START, Result, Run, make_missing
from benchmarks.turning import ANGLES
from rstyolo.evaluation.table import format_degrees

BUDGETS = {"hrsc": {"imgsz": 160, "epochs": 12}, "shapes": {"imgsz": 128, "epochs": 8}}
CODERS = ("raw", "csl", "psc")
_LOSSES = ("probiou", "smoothl1")
_DETECTOR_ALONE = RANDOM_START | {"refine": False, "val": False}
_UPRIGHT = {"supervision": "hbb"}
_CHANGES: dict[str, list[dict]] = {
    "hrsc": [{}, {"seed": 1}, *({"angle_coder": x} for x in CODERS), *({"box_loss": x} for x in _LOSSES), _UPRIGHT],
    "shapes": [{}, {"squares": False}, {"optimizer": "adamw"}],
}


def _label(change: dict) -> str:
    return " ".join(f"{key}={value}" for key, value in change.items()) or "default"


def ablation(data: str, change: dict) -> Run:
    """Return the run that differs from the defaults by ``change``."""
    name = f"ablations/{data}/{_label(change).replace(' ', '-').replace('=', '-')}"
    return Run(name, data, _DETECTOR_ALONE | BUDGETS[data] | change, variants=() if change else ({"vote": False},))


def _row(change: dict, metrics: Result, with_squares: bool) -> list[str]:
    scores = [f"{metrics[name]:.3f}" for name in ("mAP50", "mAP75", "mAP50-95")]
    angles = [metrics["mae_theta"], metrics["rmse_theta"]]
    if with_squares:
        angles.append(metrics["mae_theta_square"])
    return [f"`{_label(change)}`", *scores, *map(format_degrees, angles)]


def _table(data: str) -> str:
    with_squares = data == "shapes"
    rows = []
    for change in _CHANGES[data]:
        if result := ablation(data, change).stored():
            rows.append(_row(change, result["metrics"], with_squares))
            rows += [_row(variant["keys"], variant["metrics"], with_squares) for variant in result["variants"]]
    header = [data, "mAP50", "mAP75", "mAP50-95", "MAE_θ", "RMSE_θ"]
    if with_squares:
        header.append("Squares")
    return markdown(header, rows)


def _cost_table() -> str:
    """Only the angle coder changes the network."""
    rows = []
    for change in ({}, *({"angle_coder": coder} for coder in CODERS)):
        if result := ablation("hrsc", change).stored():
            parameters, gflops = result["parameters"] / 1e6, result["flops_at_640"] / 1e9
            rows.append([f"`{_label(change)}`", f"{parameters:.2f}", f"{gflops:.2f}", f"{result['seconds'][-1]:.0f}"])
    return markdown(["hrsc", "Parameters, M", "GFLOPs", "Seconds"], rows)


def _plot_turning() -> None:
    from matplotlib.figure import Figure

    figure = Figure((11, 2.6), 100, layout="constrained")
    changes = {"rst": {}, **{coder: {"angle_coder": coder} for coder in CODERS}}
    for axes, (name, change) in zip(figure.subplots(1, len(changes), sharey=True), changes.items(), strict=True):
        if result := ablation("hrsc", change).stored():
            errors = np.array(result["turning"], float)
            axes.plot(ANGLES, errors)
            axes.set(title=f"{name}: mean {np.nanmean(errors):.1f}°", xticks=range(-90, 91, 45))
    figure.supxlabel("true angle, degrees")
    figure.supylabel("error, degrees")
    figure.savefig(ROOT / "docs/pictures/turning.png")


if __name__ == "__main__":
    runs = [ablation(data, change) for data, changes in _CHANGES.items() for change in changes]
    if make_missing(runs, __doc__):
        _plot_turning()
    print(*map(_table, _CHANGES), _cost_table(), sep="\n")
