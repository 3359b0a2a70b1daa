"""Train rstyolo and stock YOLO26n-obb from random weights, on the same data, size and epochs."""

from collections.abc import Callable
from statistics import mean, stdev

from benchmarks.machine import markdown
from benchmarks.runs import RANDOM_START, Result, Run, make_missing
from rstyolo.evaluation.table import format_degrees, format_score

BUDGETS = {
    "shapes": (160, 20),
    "hrsc": (256, 24),
    "ssdd": (256, 20),
    "planes": (256, 120),
    "hit-uav": (320, 20),
    "hrsc-long": (384, 48),
}
"""Each dataset's imgsz and epochs. "-long" marks a second, larger budget for a dataset."""

SEEDS = range(3)
RECIPE = {"batch": 8, "nbs": 8, "degrees": 180, "flipud": 0.5, "scale": 0.3, "mosaic": 0, "warmup_epochs": 1}
"""Our augmentation and batch, in the baseline's keys."""

_SIDES = {"ours": RANDOM_START | {"val": False}, "peer-recipe": RECIPE, "peer-defaults": {}}
_LABELS = {"ours": "ours", "peer-recipe": "baseline with our recipe", "peer-defaults": "baseline"}
_VARIANTS = ({"refine": False},)


def headline(data: str, side: str, seed: int) -> Run:
    """Return one run of the main comparison."""
    imgsz, epochs = BUDGETS[data]
    settings = {"imgsz": imgsz, "epochs": epochs, "seed": seed} | _SIDES[side]
    return Run(f"accuracy/{data}/{side}-{seed}", data.removesuffix("-long"), settings, variants=_VARIANTS)


DEFAULT_RUNS = [
    Run(f"accuracy/hrsc-base/{imgsz}", "hrsc", {"imgsz": imgsz, "epochs": 24, "val": False})
    for imgsz in (128, 160, 256)
]
"""From the base weights, as users train. The speed benchmark times them."""

SMALL_RUN = Run("accuracy/hrsc-small/160", "hrsc", _SIDES["ours"] | {"imgsz": 160, "epochs": BUDGETS["hrsc-long"][1]})
"""With the start and the epochs of the baseline's long run, but on fewer pixels. It is timed too."""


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


def _common_errors(ours: list[Result], baselines: list[Result]) -> str:
    """The mean angle errors on objects that both sides found, pairing the seeds in order."""
    our_errors, their_errors = [], []
    for own, other in zip(ours, baselines, strict=False):
        own_by_object, other_by_object = own["errors_1e-4_rad"], other["errors_1e-4_rad"]
        for key in own_by_object.keys() & other_by_object.keys():
            our_errors.append(own_by_object[key] / 1e4)
            their_errors.append(other_by_object[key] / 1e4)
    return f"{format_degrees(mean(our_errors))} against {format_degrees(mean(their_errors))}, on {len(our_errors)}"


def _comparison(data: str, ours: list[Result], baselines: list[list[Result]]) -> list[str]:
    """Each figure is set against whichever of the baseline's settings does better in it."""
    best = {name: max(_figure(results, name) for results in baselines) for name in ("mAP50", "mAP50-95")}
    sharpest = min(baselines, key=lambda results: _figure(results, "mae_theta"))
    return [
        data,
        *(f"{_figure(ours, name) - score:+.3f}" for name, score in best.items()),
        f"{_figure(ours, 'mae_theta') / _figure(sharpest, 'mae_theta'):.2f}",
        _common_errors(ours, sharpest),
    ]


def _shape_errors(results: list[Result]) -> list[str]:
    classes = [result["metrics"]["classes"] for result in results]
    keys = {name: "mae_theta_square" if name == "square" else "mae_theta" for name in classes[0]}
    return [format_degrees(mean(each[name][key] for each in classes)) for name, key in keys.items()]


def _report() -> str:
    rows, comparisons = [], []
    for data in BUDGETS:
        sides = {side: results for side in _SIDES if (results := _stored(data, side))}
        rows += [_row(f"{data}, {_LABELS[side]}", results) for side, results in sides.items()]
        if (ours := sides.pop("ours", None)) and sides:
            rows.append(_row(f"{data}, ours, `refine=False`", [result["variants"][0] for result in ours]))
            comparisons.append(_comparison(data, ours, list(sides.values())))
    rows += [_row(run.name, [run.stored()]) for run in (*DEFAULT_RUNS, SMALL_RUN) if run.stored()]
    shapes = [[_LABELS[side], *_shape_errors(results)] for side in _SIDES if (results := _stored("shapes", side))]
    header = ["Ours against the baseline", "mAP50", "mAP50-95", "MAE_θ, ratio", "MAE_θ on objects that both found"]
    return "\n".join(
        (
            markdown(header, comparisons),
            markdown(["", "Seeds", "mAP50", "mAP50-95", "MAE_θ", "RMSE_θ", "Median"], rows),
            markdown(["MAE_θ on shapes", "Bars", "Needles", "Squares, modulo 90°", "Arrows"], shapes),
        )
    )


if __name__ == "__main__":
    headlines = [headline(data, side, seed) for seed in SEEDS for data in BUDGETS for side in _SIDES]
    make_missing([*headlines, *DEFAULT_RUNS, SMALL_RUN], __doc__)
    print(_report())
