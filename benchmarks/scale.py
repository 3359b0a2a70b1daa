"""Score default keys on photographs laid side by side and on enlarged ones, against the same photographs alone."""

import argparse
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from benchmarks.machine import RESULTS, markdown
from rstyolo.backends.base import Backend
from rstyolo.data.dataset import load_dataset
from rstyolo.data.records import Dataset, Labels, Sample
from rstyolo.evaluation.metrics import evaluate
from rstyolo.imagery.rasters import read_image
from rstyolo.imagery.resize import PAD_VALUE
from rstyolo.inference.frames import Frame
from rstyolo.inference.pipeline import Pipeline
from rstyolo.inference.scale_choice import Choice
from rstyolo.loading import load_backend
from rstyolo.options.detect import DetectOptions
from rstyolo.options.val import LOWEST_CONF, ValOptions
from rstyolo.structures.network_output import NetworkOutput
from rstyolo.utils.sampling import evenly_spaced

Case = tuple[np.ndarray, Sample, list[Sample]]
"""An image, its labels, and the photographs that it was made from."""


class _Counted:
    """A back end that counts the images that it is given."""

    def __init__(self, backend: Backend) -> None:
        self._backend, self.runs = backend, 0

    def __getattr__(self, name: str) -> Any:
        return getattr(self._backend, name)

    def __call__(self, images: np.ndarray) -> NetworkOutput:
        self.runs += len(images)
        return self._backend(images)


class _Watched(Pipeline):
    """A pipeline for one image, which notes the gain that it chose and the tiles that this needs."""

    def layout_for(self, frame: Frame) -> Choice:
        choice = super().layout_for(frame)
        self.gain = choice.layout.gain_for(frame.width, frame.height)
        self.tiles = len(choice.layout.regions(frame.width, frame.height))
        return choice


def _scene(placed: Sequence[tuple[Sample, int, int]]) -> Case:
    width = max(x + sample.width for sample, x, _ in placed)
    height = max(y + sample.height for sample, _, y in placed)
    pixels = np.full((height, width, 3), PAD_VALUE, np.uint8)
    for sample, x, y in placed:
        pixels[y : y + sample.height, x : x + sample.width] = read_image(sample.image)
    photographs = [sample for sample, _, _ in placed]
    labels = Labels(
        corners=np.concatenate([sample.labels.corners + np.array((x, y)) for sample, x, y in placed]),
        classes=np.concatenate([sample.labels.classes for sample in photographs]),
        ignored=np.concatenate([sample.labels.ignored for sample in photographs]),
    )
    return pixels, Sample(photographs[0].image, width, height, labels), photographs


def side_by_side(samples: Sequence[Sample], side: int) -> Iterator[Case]:
    """Lay the photographs in rows, into scenes of at most this side."""
    placed: list[tuple[Sample, int, int]] = []
    x = y = bottom = 0
    for sample in samples:
        if x + sample.width > side:
            x, y = 0, bottom
        if y + sample.height > side:
            yield _scene(placed)
            placed, x, y, bottom = [], 0, 0, 0
        placed.append((sample, x, y))
        x, bottom = x + sample.width, max(bottom, y + sample.height)
    yield _scene(placed)


def enlarged(samples: Sequence[Sample], times: int) -> Iterator[Case]:
    """Enlarge each photograph."""
    for sample in samples:
        pixels = cv2.resize(read_image(sample.image), None, fx=times, fy=times, interpolation=cv2.INTER_CUBIC)
        labels = replace(sample.labels, corners=sample.labels.corners * times)
        yield pixels, Sample(sample.image, pixels.shape[1], pixels.shape[0], labels), [sample]


def _cases(name: str, samples: Sequence[Sample], count: int) -> Iterator[Case]:
    """``4000px`` lays photographs side by side, ``4x`` enlarges them, and ``2000px2x`` does both."""
    side, _, times = name.rpartition("px")
    if not times:
        return side_by_side(evenly_spaced(samples, max(count, (int(side) // 400) ** 2)), int(side))
    if not side:
        return enlarged(evenly_spaced(samples, count), int(times[:-1]))
    factor = int(times[:-1])
    return (
        (
            cv2.resize(pixels, None, fx=factor, fy=factor, interpolation=cv2.INTER_CUBIC),
            replace(scene, labels=replace(scene.labels, corners=scene.labels.corners * factor)),
            photographs,
        )
        for pixels, scene, photographs in side_by_side(evenly_spaced(samples, count), int(side))
    )


def measure(backend: Backend, dataset: Dataset, names: Sequence[str], count: int) -> dict[str, Any]:
    """Score each case. Every image is searched by itself, with no help from the ones before it."""
    options = DetectOptions(conf=LOWEST_CONF)
    plain = Pipeline(backend, replace(options, tile=False), quiet=True)
    alone, results = {}, {}
    for name in names:
        scenes, found, used, gains, runs, tiles = [], [], [], [], 0, 0
        for pixels, scene, photographs in _cases(name, dataset.splits["val"], count):
            counted = _Counted(backend)
            pipeline = _Watched(counted, options, quiet=True)
            found.append(pipeline.detect(Frame.of(pixels)))
            scenes.append(scene)
            used += photographs
            gains.append(f"{pipeline.gain:.2g}")
            runs += counted.runs
            tiles += pipeline.tiles
        for sample in used:
            if sample.image not in alone:
                alone[sample.image] = plain.detect(Frame.read(sample.image, plain.imagery))
        results[name] = {
            "photographs": len(used),
            "alone": evaluate(dataset, used, [alone[sample.image] for sample in used]).map50,
            "mAP50": evaluate(dataset, scenes, found).map50,
            "search_share": runs / tiles - 1,
            "gains": Counter(gains),
        }
    return results


def main() -> None:
    """Measure one model if one is named, and print the stored results."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="weights that were not trained on the data's val split")
    parser.add_argument("--data", help="a data YAML")
    parser.add_argument("--name", help="under which the result is stored")
    parser.add_argument("--cases", nargs="+", default=["1024px", "2048px", "4096px", "8000px", "2x", "4x", "8x"])
    parser.add_argument("--count", type=int, default=60, help="the least number of photographs in a case")
    parser.add_argument("--results", type=Path, default=RESULTS / "scale")
    asked = parser.parse_args()
    if asked.model:
        dataset = load_dataset(ValOptions(data=asked.data), ("val",))
        backend = load_backend(asked.model, DetectOptions(), many=False)
        asked.results.mkdir(exist_ok=True)
        file = asked.results / f"{asked.name}.json"
        cases = json.loads(file.read_text())["cases"] if file.exists() else {}
        cases |= measure(backend, dataset, asked.cases, asked.count)
        file.write_text(json.dumps({"refine": bool(backend.refiner), "cases": cases}) + "\n")
    rows = [
        [file.stem, name, f"{case['alone']:.3f}", f"{case['mAP50']:.3f}", f"{case['search_share']:.0%}"]
        for file in sorted(asked.results.glob("*.json"))
        for name, case in json.loads(file.read_text())["cases"].items()
    ]
    print(markdown(["Model", "Case", "mAP50 alone", "mAP50", "The search adds"], rows))


if __name__ == "__main__":
    main()
