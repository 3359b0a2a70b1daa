"""Train on the labels' upright envelopes alone, and compare with full supervision at the same size."""

from benchmarks.accuracy import headline
from benchmarks.machine import markdown
from benchmarks.runs import Run, make_missing
from rstyolo.evaluation.table import format_degrees

_EPOCHS = {"shapes": 20, "hrsc": 36}


def _pair(data: str) -> tuple[Run, Run]:
    full = headline(data, "ours", 0)
    return full, Run(f"upright/{data}", data, full.settings | {"epochs": _EPOCHS[data], "supervision": "hbb"})


def _rows(data: str) -> list[list[str]]:
    full, upright = (run.stored() for run in _pair(data))
    if not (full and upright):
        return []
    rows = []
    for name, own in upright["metrics"]["classes"].items():
        other = full["metrics"]["classes"][name]
        cells = [f"{each[key]:.3f}" for key in ("mAP50", "mAP50-95") for each in (other, own)]
        cells += [format_degrees(each["mae_theta"]) for each in (other, own)]
        rows.append([f"{data}: {name}", f"{full['settings']['epochs']}; {_EPOCHS[data]}", *cells])
    return rows


if __name__ == "__main__":
    make_missing([run for data in _EPOCHS for run in _pair(data)], __doc__)
    header = [f"{name}, {labels}" for name in ("mAP50", "mAP50-95", "MAE_θ") for labels in ("rotated", "upright")]
    print(markdown(["", "Epochs", *header], [row for data in _EPOCHS for row in _rows(data)]))
