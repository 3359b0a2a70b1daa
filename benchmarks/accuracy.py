"""Train rstyolo and stock YOLO26n-obb from random weights on the same data, size and epochs, and compare them."""

import math
from collections.abc import Callable
from statistics import mean, stdev

from benchmarks.machine import markdown
from benchmarks.runs import Result, Run, make_missing
from rstyolo.evaluation.table import format_degrees, format_score

BUDGETS = {
    "shapes": (160, 20),
    "hrsc": (256, 24),
    "ssdd": (256, 20),
    "planes": (256, 120),
    "hit-uav": (320, 20),
    "hrsc-long": (384, 48),
}
"""Each set's imgsz and epochs. "-long" marks a second, larger budget for a set."""

SEEDS = range(3)
RECIPE = {"batch": 8, "nbs": 8, "degrees": 180, "flipud": 0.5, "scale": 0.3, "mosaic": 0, "warmup_epochs": 1}
"""Our augmentation and batch, in the peer's keys."""

_SIDES = {"ours": {}, "peer-recipe": RECIPE, "peer-defaults": {}}
_VARIANTS = ({"vote": False}, {"augment": True})


def headline(data: str, side: str, seed: int) -> Run:
    """Return one run of the main comparison."""
    imgsz, epochs = BUDGETS[data]
    settings = {"imgsz": imgsz, "epochs": epochs, "seed": seed} | _SIDES[side]
    return Run(f"accuracy/{data}/{side}-{seed}", data.removesuffix("-long"), settings, variants=_VARIANTS)


FURTHER = [
    Run("accuracy/hrsc/fine-tuned-1", "hrsc", {"imgsz": 256, "epochs": 6}, headline("hrsc", "peer-recipe", 1).name),
    Run("accuracy/shapes/heading-0", "shapes", {"imgsz": 160, "epochs": 20, "heading": True}),
    Run("accuracy/ucas/heading-0", "ucas", {"imgsz": 384, "epochs": 110, "batch": 4, "heading": True}),
    Run("accuracy/planes/resnet18-0", "planes", {"imgsz": 256, "epochs": 40, "model": "rst-resnet18.yaml"}),
    Run("accuracy/planes/resnet50-0", "planes", {"imgsz": 256, "epochs": 20, "model": "rst-resnet50.yaml"}),
    Run("accuracy/planes/bundled-0", "planes", {"imgsz": 256, "epochs": 120, "model": "rst26n-hrsc.pt"}),
]


def _stored(data: str, side: str) -> list[Result]:
    return [result for seed in SEEDS if (result := headline(data, side, seed).stored())]


def _figure(results: list[Result], name: str) -> float:
    return mean(result["metrics"][name] for result in results)


def _with_spread(results: list[Result], name: str, written: Callable[[float], str]) -> str:
    """The mean over the seeds and, if there are several, their standard deviation."""
    values = [result["metrics"][name] for result in results]
    return written(mean(values)) + (f" ± {written(stdev(values))}" if len(values) > 1 else "")


def _row(label: str, results: list[Result]) -> list[str]:
    scores = [_with_spread(results, name, format_score) for name in ("mAP50", "mAP50-95")]
    errors = [format_degrees(_figure(results, name)) for name in ("rmse_theta", "median_theta")]
    return [label, str(len(results)), *scores, _with_spread(results, "mae_theta", format_degrees), *errors]


def _common_errors(ours: list[Result], peers: list[Result]) -> str:
    """The mean angle errors on objects that both sides found, pairing the seeds in order."""
    both = []
    for own, other in zip(ours, peers, strict=False):
        mine, theirs = own["errors_1e-4_rad"], other["errors_1e-4_rad"]
        both += [(mine[key] / 1e4, theirs[key] / 1e4) for key in mine.keys() & theirs.keys()]
    return (
        f"{format_degrees(mean(x for x, _ in both))} against {format_degrees(mean(x for _, x in both))}, on {len(both)}"
    )


def _time_shares(ours: list[Result], peers: list[Result], goal: float) -> list[str]:
    """Our time to reach ``goal``, and to finish, over the peer's shortest run on the same processor."""
    shares = []
    for own in ours:
        if alike := [other["seconds"][-1] for other in peers if other["processor"] == own["processor"]]:
            times = (seconds for seconds, score in zip(own["seconds"], own["curve"], strict=True) if score >= goal)
            shares.append((next(times, math.inf) / min(alike), own["seconds"][-1] / min(alike)))
    return [f"{mean(column):.2f}" for column in zip(*shares, strict=True)] or ["-", "-"]


def _comparison(data: str, ours: list[Result], peers: list[list[Result]]) -> list[str]:
    """Each figure is set against whichever of the peer's settings does better in it."""
    best = {name: max(_figure(results, name) for results in peers) for name in ("mAP50", "mAP50-95")}
    sharpest = min(peers, key=lambda results: _figure(results, "mae_theta"))
    return [
        data,
        *(f"{_figure(ours, name) - score:+.3f}" for name, score in best.items()),
        f"{_figure(ours, 'mae_theta') / _figure(sharpest, 'mae_theta'):.2f}",
        _common_errors(ours, sharpest),
        *_time_shares(ours, [result for results in peers for result in results], best["mAP50-95"]),
    ]


def _shape_errors(results: list[Result]) -> list[str]:
    classes = [result["metrics"]["classes"] for result in results]
    keys = {name: "mae_theta_square" if name == "square" else "mae_theta" for name in classes[0]}
    return [format_degrees(mean(each[name][key] for each in classes)) for name, key in keys.items()]


def _report() -> str:
    rows, comparisons = [], []
    for data in BUDGETS:
        sides = {side: results for side in _SIDES if (results := _stored(data, side))}
        rows += [_row(f"{data}, {side}", results) for side, results in sides.items()]
        if (ours := sides.pop("ours", None)) and sides:
            comparisons.append(_comparison(data, ours, list(sides.values())))
    rows += [_row(", ".join(run.name[:-2].split("/")[1:]), [result]) for run in FURTHER if (result := run.stored())]
    shapes = [[side, *_shape_errors(results)] for side in _SIDES if (results := _stored("shapes", side))]
    header = ["Ours against the peer", "mAP50", "mAP50-95", "MAE_θ, ratio", "MAE_θ on objects that both found"]
    return "\n".join(
        (
            markdown([*header, "Time to reach its mAP50-95, ratio", "Time for all epochs, ratio"], comparisons),
            markdown(["", "Seeds", "mAP50", "mAP50-95", "MAE_θ", "RMSE_θ", "Median"], rows),
            markdown(["MAE_θ on shapes", "Bars", "Needles", "Squares, modulo 90°", "Arrows"], shapes),
        )
    )


if __name__ == "__main__":
    make_missing(
        [headline(data, side, seed) for seed in SEEDS for data in BUDGETS for side in _SIDES] + FURTHER, __doc__
    )
    print(_report())
