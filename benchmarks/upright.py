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
    epochs = f"{full['settings']['epochs']} / {_EPOCHS[data]}"
    for name in upright["metrics"]["classes"]:
        both = [result["metrics"]["classes"][name] for result in (full, upright)]
        scores = [" / ".join(f"{figures[key]:.3f}" for figures in both) for key in ("mAP50", "mAP50-95")]
        angles = " / ".join(format_degrees(figures["mae_theta"]) for figures in both)
        rows.append([f"{data}: {name}", epochs, *scores, angles])
    return rows


if __name__ == "__main__":
    make_missing([run for data in _EPOCHS for run in _pair(data)], __doc__)
    print("Each cell: rotated labels / upright labels\n")
    print(markdown(["Class", "Epochs", "mAP50", "mAP50-95", "MAE_θ"], [row for data in _EPOCHS for row in _rows(data)]))
