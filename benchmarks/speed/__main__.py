"""Time rstyolo beside the baselines, with two models that know HRSC2016's ships at 256 px."""

import argparse
import json
import os
import tempfile
from pathlib import Path

from benchmarks.machine import RESULTS, ROOT, markdown, processor
from benchmarks.speed import (
    commands,
    features,
    files,
    kernels,
    loader,
    operations,
    scenes,
    second_stage,
    shortcuts,
    tradeoff,
)
from benchmarks.speed.bench import Bench, Row

_GROUPS = {
    "predict": commands.predict,
    "val": commands.val,
    "tradeoff": tradeoff.tradeoff,
    "shortcuts": shortcuts.shortcuts,
    "second_stage": second_stage.second_stage,
    "train": commands.train,
    "loader": loader.loader,
    "operations": operations.operations,
    "scenes": scenes.slicers,
    "geotiff": scenes.geotiff,
    "loss": kernels.loss,
    "geometry": kernels.geometry,
    "labels": files.labels,
    "tiling": files.tiling,
    "features": features.features,
}
_AVX2 = "-avx2"
_GROUPS |= {group + _AVX2: _GROUPS[group] for group in ("predict", "tradeoff", "train")}  # these time only commands
_NEED_STOCK_WEIGHTS = {"predict", "tradeoff", "val", "scenes"}
_NEED_STOCK_WEIGHTS |= {group + _AVX2 for group in _NEED_STOCK_WEIGHTS}


def _path(group: str) -> Path:
    return RESULTS / f"speed/{group}.json"


def _measure(group: str, arguments: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["RSTYOLO_CACHE"] = f"{scratch}/cache"  # every group starts from an empty cache
        weights = arguments.ours, arguments.baseline
        bench = Bench(arguments.data.resolve(), Path(scratch), *weights, arguments.work, arguments.fraction)
        machine = processor()
        if group.endswith(_AVX2):
            bench.hide_wide_instructions()
            machine += ", with all beyond AVX2 hidden"
        rows = list(_GROUPS[group](bench))
    _path(group).parent.mkdir(parents=True, exist_ok=True)
    _path(group).write_text(json.dumps({"processor": machine, "rows": rows}, indent=1) + "\n")
    if group == "tradeoff":
        tradeoff.plot(rows)


def _figure(value: float | None, unit: str) -> str:
    if value is None:
        return ""
    digits = 3 if value < 1000 else 5
    return f"{value:.{digits}g} {unit}"


def _cells(row: Row) -> list[str]:
    ratio = f"{row.theirs / row.ours:.2f}×" if row.theirs and row.unit in ("s", "ms", "MB") else ""
    return [row.job, row.baseline, _figure(row.theirs, row.unit), _figure(row.ours, row.unit), ratio]


def _report() -> str:
    """Return the stored results, as one table for each CPU."""
    tables: dict[str, list[list[str]]] = {}
    for path in filter(Path.exists, map(_path, _GROUPS)):
        stored = json.loads(path.read_text())
        tables.setdefault(stored["processor"], []).extend(_cells(Row(*row)) for row in stored["rows"])
    header = ["Job", "Baseline", "Theirs", "Ours", "Ratio"]
    return "\n".join(f"{cpu}\n\n{markdown(header, rows)}" for cpu, rows in tables.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder of the datasets; without it, stored results are printed")
    parser.add_argument("--only", nargs="+", choices=list(_GROUPS), help="measure these, even if they are stored")
    parser.add_argument("--work", type=Path, default=ROOT / "runs/benchmarks", help="that of benchmarks.accuracy")
    parser.add_argument("--ours", type=Path, help="our .pt; else the one that benchmarks.accuracy trained at 256 px")
    parser.add_argument("--baseline", type=Path, help="a stock YOLO26n-obb .pt, such as benchmarks.accuracy trains")
    parser.add_argument("--fraction", type=float, default=1.0, help="use this share of each job's images and frames")
    arguments = parser.parse_args()
    arguments.ours = arguments.ours or arguments.work / "accuracy/hrsc-base/256/train/weights/best.pt"
    if arguments.data:
        groups = arguments.only or [group for group in _GROUPS if not _path(group).exists()]
        if not arguments.baseline and (needing := _NEED_STOCK_WEIGHTS.intersection(groups)):
            parser.error(f"give --baseline, a stock .pt, to measure {', '.join(sorted(needing))}")
        for weights in filter(None, (arguments.ours, arguments.baseline)):
            if not weights.is_file():
                parser.error(f"{weights} is not a file")
        for group in groups:
            _measure(group, arguments)
    print(_report())


main()
