"""``rstyolo inspect``."""

import json
import re
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from rstyolo.data.areas import grey_outside_area
from rstyolo.data.audit import THIN, all_upright, find_leaks, find_near_duplicates
from rstyolo.data.dataset import read_dataset
from rstyolo.data.problems import ProblemKind, Problems
from rstyolo.data.radiometry import fit_imagery
from rstyolo.data.records import Dataset, Sample, has_objects
from rstyolo.data.scale import choose_scale
from rstyolo.data.suggestions import CHANCE_RATIO, Suggestions, suggest
from rstyolo.evaluation.matching import GroundTruth
from rstyolo.imagery.writing import write_image
from rstyolo.options.inspect import InspectOptions
from rstyolo.structures.imagery import Imagery
from rstyolo.utils import console
from rstyolo.utils.errors import UserError
from rstyolo.utils.files import unique_names
from rstyolo.utils.run_folder import run_folder
from rstyolo.utils.sampling import evenly_spaced
from rstyolo.visualize.plots.labels import input_gains, plot_labels
from rstyolo.visualize.samples import as_detections, draw_scaled, shrunk_image
from rstyolo.visualize.sheets import sheet

_THIN_SHARE = 0.1  # a class with more of its boxes too thin is reported
_ON_THE_SHEET = 16
_WRITES = ("report.json", "labels.jpg", "samples.jpg", "samples/*.jpg")


@dataclass(frozen=True)
class InspectResult:
    """The run folder, and the content of its ``report.json``."""

    folder: Path
    report: dict[str, Any]
    skipped: tuple[Path, ...]


def _by_class(dataset: Dataset, gains: np.ndarray, problems: Problems) -> dict[str, dict[str, Any]]:
    truth = GroundTruth.gather([sample for samples in dataset.splits.values() for sample in samples])
    sides = truth.boxes[:, 2:4] * gains[truth.image, None]
    split_of_image = np.repeat(list(dataset.splits), [len(samples) for samples in dataset.splits.values()])
    split_of_label = split_of_image[truth.image]
    labelled_splits = [split for split in dataset.splits if split in split_of_label]
    classes = {}
    for index, name in enumerate(dataset.names):
        of_class = truth.classes == index
        counted = of_class & ~truth.ignored
        counts = {split: int((split_of_label[counted] == split).sum()) for split in dataset.splits}
        own_sides = sides[counted]
        thin = int((own_sides[:, 1] < THIN).sum())
        classes[name] = {
            "labels": counts,
            "ignored": int((of_class & truth.ignored).sum()),
            "median_sides": np.median(own_sides, 0).round(1).tolist() if len(own_sides) else None,
            "thin": thin,
        }
        if thin > _THIN_SHARE * len(own_sides):
            problems.add(ProblemKind.TINY, f"{name}: {thin} of {len(own_sides)} boxes are under {THIN:g} px")
        if lacking := [split for split in labelled_splits if not counts[split]]:
            problems.add(ProblemKind.UNSEEN, f"{name}: none in {' or '.join(lacking)}")
    return classes


def _picture(sample: Sample, dataset: Dataset, imagery: Imagery) -> np.ndarray:
    """Draw an image's labels, with an arrow on those that have a front."""
    side = int(np.clip(max(sample.width, sample.height), 640, 2048))
    labels = as_detections(sample, dataset.headed)
    if labels.heading is not None:
        has_front = np.array([name in dataset.headings and name not in dataset.round for name in dataset.names], bool)
        labels = replace(labels, heading=np.where(has_front[labels.cls], labels.heading, np.nan))
    image = grey_outside_area(shrunk_image(sample, imagery, side), sample)
    return draw_scaled(image, sample.width, labels, dataset.names, show_conf=False)


def _draw_samples(folder: Path, dataset: Dataset, samples: list[Sample], imagery: Imagery, count: int) -> None:
    labelled = [sample for sample in samples if len(sample.labels)]
    chosen = evenly_spaced(labelled or samples, count)
    on_the_sheet: list[np.ndarray] = []
    for sample, stem in zip(chosen, unique_names(sample.image.stem for sample in chosen), strict=True):
        picture = _picture(sample, dataset, imagery)
        write_image(folder / f"samples/{stem}.jpg", picture)
        if len(on_the_sheet) < _ON_THE_SHEET:
            on_the_sheet.append(picture)
    if on_the_sheet:
        write_image(folder / "samples.jpg", sheet(on_the_sheet, [sample.image.name for sample in chosen]))


def _print_counts(report: dict[str, Any]) -> None:
    splits = report["images"]
    console.note("Images: " + ", ".join(f"{count} in {split}" for split, count in splits.items()))
    rows = []
    for name, figures in report["classes"].items():
        counts = [str(count) for count in figures["labels"].values()]
        sides = "{:g} × {:g}".format(*figures["median_sides"]) if figures["median_sides"] else "-"
        rows.append([name, *counts, str(figures["ignored"]), sides, str(figures["thin"])])
    console.table(["Class", *splits, "Ignored", f"Median px at imgsz={report['imgsz']}", f"Under {THIN:g} px"], rows)


def _print_problems(problems: Problems) -> None:
    for kind in ProblemKind:
        if kind in problems.found and kind is not ProblemKind.FAULT:
            console.note("\n" + problems.summary(kind, 5))
    if not problems.found:
        console.note("\nFound no problems.")


def _yaml_line(key: str, value: object) -> str:
    """Return a line that reads back as these names: quotes are left out only round plain words."""
    return f"{key}: " + re.sub(r'"(\w[\w-]*)"(?=[],:])', r"\1", json.dumps(value, ensure_ascii=False))


def _print_suggestions(found: Suggestions, dataset: Dataset) -> None:
    if found.round:
        line = _yaml_line("round", [*dataset.round, *found.round])
        console.note(f"\nSome classes look the same at every angle. Write in the data YAML:\n  {line}")
    if found.symmetry:
        line = _yaml_line("symmetry", dataset.symmetry | found.symmetry)
        console.note(f"\nSome classes look the same several times in a turn. Write in the data YAML:\n  {line}")
    if found.handed:
        console.note(
            f"\nClasses unlike their mirror image, for which train switches mirrors off: {', '.join(found.handed)}"
        )
    if found.chance_long_side:
        shares = ", ".join(f"{name} {share:.0%}" for name, share in found.chance_long_side.items())
        console.note(
            f"\nLabels whose sides are within {CHANCE_RATIO - 1:.0%} of each other: {shares}.\n"
            "Their long side is chance, which can put the angle 90° off. Read val's angle error modulo 90° for them."
        )


def _training_scale(options: InspectOptions, dataset: Dataset, samples: list[Sample]) -> tuple[int, int | None]:
    """Return the imgsz and the tile with which ``train`` would run on a CPU."""
    tile = options.tile or dataset.tile
    if imgsz := options.imgsz or tile:
        return imgsz, tile
    if isinstance(in_yaml := dataset.train_defaults.get("imgsz"), int):
        return in_yaml, None
    if not any(map(has_objects, samples)):
        return 640, None
    scale = choose_scale(samples, on_cpu=True, crs=options.crs)
    return scale.imgsz, scale.tile


def run(options: InspectOptions) -> InspectResult:
    """Report on a dataset. Faults that would stop training are raised once the report is written."""
    with console.verbosity(options.verbose):
        problems = Problems()
        dataset = read_dataset(options, problems)
        samples = [sample for own in dataset.splits.values() for sample in own]
        with_images = [sample for sample in samples if sample.image.is_file()]
        imgsz, tile = _training_scale(options, dataset, samples)
        gains = input_gains(samples, imgsz, tile)
        imagery = fit_imagery(with_images, options.bands)
        classes = _by_class(dataset, gains, problems) if samples else {}
        find_leaks(dataset, problems)
        find_near_duplicates(samples, dataset.names, problems)
        if all_upright(samples):
            problems.add(ProblemKind.UPRIGHT, options.data)
        suggestions = suggest(dataset, with_images, imagery)
        report = {
            "images": {split: len(own) for split, own in dataset.splits.items()},
            "imgsz": imgsz,
            "classes": classes,
            "problems": {kind.name.lower(): list(dict.fromkeys(cases)) for kind, cases in problems.found.items()},
            "suggestions": asdict(suggestions),
        }
        _print_counts(report)
        _print_problems(problems)
        _print_suggestions(suggestions, dataset)
        with run_folder(options.project, options.name or "inspect", options.exist_ok, writes=_WRITES) as folder:
            (folder / "report.json").write_text(json.dumps(report, indent=2, ensure_ascii=False), "utf-8", "replace")
            if any(len(sample.labels) for sample in samples):
                plot_labels(folder / "labels.jpg", dataset, samples, gains)
            _draw_samples(folder, dataset, with_images, imagery, options.samples)
        console.note(f"\nThe pictures, and every case in report.json, are in {folder}")
    if problems.has_faults:
        raise UserError(problems.summary(ProblemKind.FAULT, 20))
    return InspectResult(folder, report, dataset.skipped)
