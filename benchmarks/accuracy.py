"""Train rstyolo and stock YOLO26n-obb from random weights on the same data, size and epochs, and compare them."""

import math
from statistics import mean

from benchmarks.machine import markdown
from benchmarks.runs import Result, Run, make_missing
from rstyolo.metrics.table import degrees

BUDGETS = {"shapes": (160, 20), "hrsc": (256, 24), "ssdd": (256, 20), "planes": (256, 120), "hit-uav": (320, 20)}
"""Each set's imgsz and epochs."""

SEEDS = range(3)
RECIPE = {"batch": 8, "nbs": 8, "degrees": 180, "flipud": 0.5, "scale": 0.3, "mosaic": 0, "warmup_epochs": 1}
"""Our augmentation and batch, in the peer's keys."""

_SIDES = {"ours": {}, "peer-recipe": RECIPE, "peer-defaults": {}}
_VARIANTS = ({"vote": False}, {"augment": True})


def headline(data: str, side: str, seed: int) -> Run:
    """Return one run of the main comparison."""
    imgsz, epochs = BUDGETS[data]
    settings = {"imgsz": imgsz, "epochs": epochs, "seed": seed} | _SIDES[side]
    return Run(f"accuracy/{data}/{side}-{seed}", data, settings, variants=_VARIANTS)


FURTHER = [
    Run("accuracy/hrsc/fine-tuned-0", "hrsc", {"imgsz": 256, "epochs": 6}, headline("hrsc", "peer-recipe", 0).name),
    Run("accuracy/shapes/heading-0", "shapes", {"imgsz": 160, "epochs": 20, "heading": True}),
    Run("accuracy/ucas/heading-0", "ucas", {"imgsz": 512, "epochs": 60, "heading": True}),
    Run("accuracy/planes/resnet18-0", "planes", {"imgsz": 256, "epochs": 40, "model": "rst-resnet18.yaml"}),
    Run("accuracy/planes/resnet50-0", "planes", {"imgsz": 256, "epochs": 40, "model": "rst-resnet50.yaml"}),
    Run("accuracy/planes/bundled-0", "planes", {"imgsz": 256, "epochs": 120, "model": "rst26n-hrsc.pt"}),
]


def _stored(data: str, side: str) -> list[Result]:
    return [result for seed in SEEDS if (result := headline(data, side, seed).stored())]


def _figure(results: list[Result], name: str) -> float:
    return mean(result["metrics"][name] for result in results)


def _row(label: str, results: list[Result]) -> list[str]:
    scores = [f"{_figure(results, name):.3f}" for name in ("mAP50", "mAP75", "mAP50-95")]
    errors = [degrees(_figure(results, name)) for name in ("mae_theta", "rmse_theta", "median_theta")]
    return [label, str(len(results)), *scores, *errors, f"{mean(result['seconds'][-1] for result in results):.0f}"]


def _comparison(data: str, ours: list[Result], peers: list[Result]) -> list[str]:
    """``peers`` are the runs of the peer's better setting. Errors on common objects pair the seeds in order."""
    goal, reached, both = _figure(peers, "mAP50-95"), [], []
    for own, other in zip(ours, peers, strict=False):
        mine, theirs = own["errors_1e-4_rad"], other["errors_1e-4_rad"]
        both += [(mine[key] / 1e4, theirs[key] / 1e4) for key in mine.keys() & theirs.keys()]
        times = (seconds for seconds, score in zip(own["seconds"], own["curve"], strict=True) if score >= goal)
        reached.append(next(times, math.inf) / other["seconds"][-1])
    alike = len({result["processor"] for result in ours + peers}) == 1
    return [
        data,
        f"{_figure(ours, 'mAP50-95') - goal:+.3f}",
        f"{_figure(ours, 'mae_theta') / _figure(peers, 'mae_theta'):.2f}",
        f"{degrees(mean(x for x, _ in both))} against {degrees(mean(x for _, x in both))}, on {len(both)}",
        f"{mean(reached):.2f}" if alike else "timed on different processors",
    ]


def _report() -> str:
    rows, comparisons, shapes = [], [], []
    for data in BUDGETS:
        sides = {side: results for side in _SIDES if (results := _stored(data, side))}
        rows += [_row(f"{data}, {side}", results) for side, results in sides.items()]
        for side, results in sides.items() if data == "shapes" else ():
            classes = [result["metrics"]["classes"] for result in results]
            keys = {name: "mae_theta_square" if name == "square" else "mae_theta" for name in classes[0]}
            shapes.append([side, *(degrees(mean(each[name][key] for each in classes)) for name, key in keys.items())])
        if (ours := sides.pop("ours", None)) and sides:
            comparisons.append(_comparison(data, ours, max(sides.values(), key=lambda x: _figure(x, "mAP50-95"))))
    rows += [_row(", ".join(run.name[:-2].split("/")[1:]), [result]) for run in FURTHER if (result := run.stored())]
    header = ["", "mAP50-95, ours less theirs", "MAE_θ, ours over theirs", "MAE_θ on objects that both found"]
    return "\n".join(
        (
            markdown([*header, "Time to reach their mAP50-95, over theirs"], comparisons),
            markdown(["", "Seeds", "mAP50", "mAP75", "mAP50-95", "MAE_θ", "RMSE_θ", "Median", "Seconds"], rows),
            markdown(["MAE_θ on shapes", "Bars", "Needles", "Squares, modulo 90°", "Arrows"], shapes),
        )
    )


if __name__ == "__main__":
    make_missing(
        [headline(data, side, seed) for seed in SEEDS for data in BUDGETS for side in _SIDES] + FURTHER, __doc__
    )
    print(_report())
