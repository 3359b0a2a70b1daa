"""``rstyolo inspect``."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rstyolo.data.audit import THIN, all_upright, find_leaks, find_near_duplicates
from rstyolo.data.dataset import read_dataset
from rstyolo.data.problems import ProblemKind, Problems
from rstyolo.data.radiometry import fit_imagery
from rstyolo.data.records import Dataset, Sample
from rstyolo.evaluation.matching import GroundTruth
from rstyolo.geometry.boxes import from_corners
from rstyolo.imagery.writing import write_image
from rstyolo.options.inspect import InspectOptions
from rstyolo.utils import console
from rstyolo.utils.errors import UserError
from rstyolo.utils.files import new_run_folder, unique_names
from rstyolo.utils.sampling import evenly_spaced
from rstyolo.visualize.plots.labels import as_detections, draw_scaled, input_gains, plot_labels, shrunk_image
from rstyolo.visualize.sheets import sheet

_THIN_SHARE = 0.1  # a class with more of its boxes too thin is reported


@dataclass(frozen=True)
class InspectResult:
    """The run folder, and the content of its ``report.json``."""

    folder: Path
    report: dict[str, Any]
    skipped: tuple[Path, ...]


def _by_class(dataset: Dataset, gains: np.ndarray, problems: Problems) -> dict[str, dict[str, Any]]:
    truth = GroundTruth.gather([sample for samples in dataset.splits.values() for sample in samples])
    sides = from_corners(truth.corners)[:, 2:4] * gains[truth.image, None]
    splits = np.repeat(list(dataset.splits), list(map(len, dataset.splits.values())))[truth.image]
    labelled, classes = [split for split in dataset.splits if split in splits], {}
    for index, name in enumerate(dataset.names):
        counted = (truth.classes == index) & ~truth.ignored
        counts = {split: int((splits[counted] == split).sum()) for split in dataset.splits}
        own, thin = sides[counted], int((sides[counted, 1] < THIN).sum())
        classes[name] = {
            "labels": counts,
            "ignored": int(((truth.classes == index) & truth.ignored).sum()),
            "median_sides": np.median(own, 0).round(1).tolist() if len(own) else None,
            "thin": thin,
        }
        if thin > _THIN_SHARE * len(own):
            problems.add(ProblemKind.TINY, f"{name}: {thin} of {len(own)} boxes are under {THIN:g} px")
        if lacking := [split for split in labelled if not counts[split]]:
            problems.add(ProblemKind.UNSEEN, f"{name}: none in {' or '.join(lacking)}")
    return classes


def _draw_samples(folder: Path, dataset: Dataset, samples: list[Sample], options: InspectOptions) -> None:
    present = [sample for sample in samples if sample.image.is_file()]
    chosen = evenly_spaced([sample for sample in present if len(sample.labels)] or present, options.samples)
    imagery, pictures = fit_imagery(present, options.bands), []
    for sample, stem in zip(chosen, unique_names(sample.image.stem for sample in chosen), strict=True):
        image = shrunk_image(sample, imagery, int(np.clip(max(sample.width, sample.height), 640, 2048)))
        labels = as_detections(sample, dataset.headed and bool(dataset.headings))
        pictures.append(draw_scaled(image, sample.width, labels, dataset.names, show_conf=False))
        write_image(folder / f"samples/{stem}.jpg", pictures[-1])
        del pictures[16:]
    if pictures:
        write_image(folder / "samples.jpg", sheet(pictures, [sample.image.name for sample in chosen]))


def _print(report: dict[str, Any], problems: Problems) -> None:
    splits = report["images"]
    console.note("Images: " + ", ".join(f"{count} in {split}" for split, count in splits.items()))
    rows = [
        [
            name,
            *map(str, (*figures["labels"].values(), figures["ignored"])),
            "{:g} × {:g}".format(*figures["median_sides"]) if figures["median_sides"] else "-",
            str(figures["thin"]),
        ]
        for name, figures in report["classes"].items()
    ]
    console.table(["Class", *splits, "Ignored", f"Median px at imgsz={report['imgsz']}", f"Under {THIN:g} px"], rows)
    for kind in ProblemKind:
        if kind in problems.found and kind is not ProblemKind.FAULT:
            console.note("\n" + problems.summary(kind, 5))
    if not problems.found:
        console.note("\nFound no problems.")


def run(options: InspectOptions) -> InspectResult:
    """Report on a dataset. Faults that would stop training are raised once the report is written."""
    with console.verbosity(options.verbose):
        problems = Problems()
        dataset = read_dataset(options, problems)
        samples = [sample for own in dataset.splits.values() for sample in own]
        tile = options.tile or dataset.tile
        imgsz = options.imgsz or tile or 640
        gains = input_gains(samples, imgsz, tile)
        classes = _by_class(dataset, gains, problems)
        find_leaks(dataset, problems)
        find_near_duplicates(samples, dataset.names, problems)
        if all_upright(samples):
            problems.add(ProblemKind.UPRIGHT, options.data)
        report = {
            "images": {split: len(own) for split, own in dataset.splits.items()},
            "imgsz": imgsz,
            "classes": classes,
            "problems": {kind.name.lower(): list(dict.fromkeys(cases)) for kind, cases in problems.found.items()},
        }
        folder = new_run_folder(options.project, options.name or "inspect", options.exist_ok)
        (folder / "report.json").write_text(json.dumps(report, indent=2, ensure_ascii=False), "utf-8", "replace")
        _print(report, problems)
        if any(len(sample.labels) for sample in samples):
            plot_labels(folder / "labels.jpg", dataset, samples, gains)
        _draw_samples(folder, dataset, samples, options)
        console.note(f"\nThe pictures, and every case in report.json, are in {folder}")
    if ProblemKind.FAULT in problems.found:
        raise UserError(problems.summary(ProblemKind.FAULT, 20))
    return InspectResult(folder, report, dataset.skipped)
