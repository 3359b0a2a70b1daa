"""``rstyolo convert``."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from rstyolo.data.dataset import read_dataset, write_yaml
from rstyolo.data.discovery.spec import SETTINGS
from rstyolo.data.formats.coco import write_coco
from rstyolo.data.formats.cvat import write_cvat
from rstyolo.data.formats.dota import write_dota
from rstyolo.data.formats.label_studio import write_label_studio
from rstyolo.data.formats.labelme import write_x_anylabeling
from rstyolo.data.formats.predictions import prediction_files, prediction_names, read_rows
from rstyolo.data.formats.writing import Page, Split
from rstyolo.data.formats.yolo import write_yolo
from rstyolo.data.problems import ProblemKind, Problems
from rstyolo.data.records import Dataset, Labels, Sample
from rstyolo.geometry.boxes import to_corners
from rstyolo.options.convert import ConvertOptions
from rstyolo.utils import console
from rstyolo.utils.errors import UserError
from rstyolo.utils.files import atomic_folder, new_run_folder, unique_names

WRITERS = {
    "yolo": write_yolo,
    "dota": write_dota,
    "coco": write_coco,
    "cvat": write_cvat,
    "label-studio": write_label_studio,
    "x-anylabeling": write_x_anylabeling,
}


@dataclass(frozen=True)
class ConvertResult:
    """Where the labels went."""

    folder: Path
    skipped: tuple[Path, ...]


def _pages(samples: list[Sample]) -> list[Page]:
    stems = unique_names(sample.image.stem for sample in samples)
    return [Page(sample, stem + sample.image.suffix) for sample, stem in zip(samples, stems, strict=True)]


def _predicted(page: Page, file: Path | None, names: tuple[str, ...] | None, conf: float) -> Page:
    corners, classes, scores = np.zeros((0, 4, 2)), np.zeros(0, np.int64), np.zeros(0)
    if file:
        corners, classes, scores = read_rows(file, page.sample, names)
    kept = scores >= conf
    labels = Labels(corners[kept], classes[kept], np.zeros(kept.sum(), bool))
    labels = replace(labels, corners=to_corners(labels.boxes, labels.headings))  # true rectangles, despite rounding
    return Page(replace(page.sample, labels=labels), page.file_name, scores[kept])


def _with_predictions(
    pages: dict[str, list[Page]], dataset: Dataset, options: ConvertOptions
) -> tuple[dict[str, list[Page]], tuple[str, ...]]:
    folder = Path(options.predictions or "").expanduser()
    names = prediction_names(folder) or dataset.names or None
    files = iter(prediction_files(folder, [page.sample for members in pages.values() for page in members]))
    pages = {
        split: [_predicted(page, next(files), names, options.conf) for page in own] for split, own in pages.items()
    }
    highest = max(page.sample.labels.classes.max(initial=0) for members in pages.values() for page in members)
    return pages, names or tuple(map(str, range(highest + 1)))


def _carried_keys(dataset: Dataset) -> dict[str, object]:
    """Return the YAML's settings that are not the defaults."""
    plain, keys = Dataset(dataset.names, {}, headings=dataset.names), {}
    for name in SETTINGS:
        if (value := getattr(dataset, name)) != getattr(plain, name):
            keys[name] = value
    return keys if dataset.headed else keys | {"headings": []}


def run(options: ConvertOptions) -> ConvertResult:
    """Write a data set, or predictions on its images, in another format. The folder appears whole or not at all."""
    out = Path(options.out).expanduser() if options.out else None
    if out and out.exists() and not (out.is_dir() and not any(out.iterdir())):
        raise UserError(f"out={out} already holds something, and nothing is overwritten: name a new folder")
    if options.conf and not options.predictions:
        raise UserError("conf= goes with predictions=")
    with console.verbosity(options.verbose):
        problems = Problems()
        dataset = read_dataset(options, problems, labelled=not options.predictions)
        if options.predictions:
            problems.found.pop(ProblemKind.NO_LABELS, None)
        problems.report()
        pages, names, keys = {split: _pages(own) for split, own in dataset.splits.items()}, dataset.names, {}
        if options.predictions:
            pages, names = _with_predictions(pages, dataset, options)
        else:
            keys = _carried_keys(dataset)
        out = out or new_run_folder(None, "convert", False)
        with atomic_folder(out) as root:
            places = {split: WRITERS[options.to](Split(root, split, own, names)) for split, own in pages.items()}
            for split, own in pages.items():
                (root / "images" / split).mkdir(parents=True, exist_ok=True)
                for page in own:
                    if options.images and page.sample.image.is_file():
                        shutil.copyfile(page.sample.image, root / "images" / split / page.file_name)
            keys |= {"names": dict(enumerate(names)), "labels": options.to, "annotations": places}
            write_yaml(root / "data.yaml", {split: f"images/{split}" for split in pages} | keys)
        everything = [page.sample for own in pages.values() for page in own]
        count = sum(len(sample.labels) for sample in everything)
        console.note(f"Wrote {count} boxes on {len(everything)} images as {options.to}, in {out}")
    return ConvertResult(out, dataset.skipped)
