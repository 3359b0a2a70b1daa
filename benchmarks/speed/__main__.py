"""Time rstyolo beside its peers, with the two networks that ``benchmarks.accuracy`` trains on hrsc."""

import argparse
import json
import tempfile
from pathlib import Path

from benchmarks.accuracy import headline
from benchmarks.machine import RESULTS, ROOT, markdown, processor
from benchmarks.speed import commands, features, files, kernels, scenes
from benchmarks.speed.bench import Bench

_GROUPS = {
    "predict": commands.predict,
    "val": commands.val,
    "detector": commands.detector,
    "train": commands.train,
    "scenes": scenes.slicers,
    "geotiff": scenes.geotiff,
    "loss": kernels.loss,
    "geometry": kernels.geometry,
    "labels": files.labels,
    "tiling": files.tiling,
    "features": features.features,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder of the data sets; without it, stored results are printed")
    parser.add_argument("--work", type=Path, default=ROOT / "runs/benchmarks", help="where the accuracy runs are")
    parser.add_argument("--only", nargs="+", choices=list(_GROUPS), help="measure these, even if they are stored")
    asked = parser.parse_args()
    weights = [
        asked.work / headline("hrsc", side, 0).name / "train/weights/best.pt" for side in ("ours", "peer-recipe")
    ]
    rows, processors = [], set()
    for name, measure in _GROUPS.items():
        path = RESULTS / f"speed/{name}.json"
        if asked.data and (name in asked.only if asked.only else not path.exists()):
            if not all(file.exists() for file in weights):
                parser.error("first run benchmarks.accuracy with --again --only '*/hrsc/ours-0' '*/hrsc/peer-recipe-0'")
            with tempfile.TemporaryDirectory() as scratch:
                measured = list(measure(Bench(asked.data.resolve(), Path(scratch), *weights)))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps({"processor": processor(), "rows": measured}, indent=1) + "\n")
        if path.exists():
            stored = json.loads(path.read_text())
            processors.add(stored["processor"])
            for job, peer, theirs, ours, unit in stored["rows"]:
                ratio = f"{theirs / ours:.2f}×" if theirs and unit in ("s", "ms", "MB") else ""
                figures = (f"{x:.{3 if x < 1000 else 5}g} {unit}" if x is not None else "" for x in (theirs, ours))
                rows.append([job, peer, *figures, ratio])
    print(markdown(["Job", "Peer", "Theirs", "Ours", "Ratio"], rows), *sorted(processors), sep="\n")


main()
