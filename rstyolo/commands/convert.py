"""``rstyolo convert``."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from rstyolo.data.dataset import read_dataset
from rstyolo.data.discovery.data_yaml import SETTINGS
from rstyolo.data.discovery.spec import find_spec
from rstyolo.data.formats.image_copies import copy_image, copy_suffix
from rstyolo.data.formats.predictions import prediction_files, prediction_names, read_rows
from rstyolo.data.formats.registry import format_named
from rstyolo.data.formats.writing import OutputImage, Split
from rstyolo.data.problems import ProblemKind, Problems
from rstyolo.data.records import Dataset, Labels, Sample
from rstyolo.geometry.boxes import to_corners
from rstyolo.options.convert import ConvertOptions
from rstyolo.utils import console
from rstyolo.utils.errors import UserError
from rstyolo.utils.files import atomic_folder, new_run_folder, unique_names
from rstyolo.utils.yaml_io import write_yaml


@dataclass(frozen=True)
class ConvertResult:
    """Where the labels went."""

    folder: Path
    skipped: tuple[Path, ...]


@dataclass(frozen=True)
class _Input:
    """What is to be written."""

    splits: dict[str, list[OutputImage]]
    names: tuple[str, ...]
    yaml_keys: dict[str, object] = field(default_factory=dict)
    crs: str | None = None
    skipped: tuple[Path, ...] = ()

    @property
    def images(self) -> list[OutputImage]:
        return [image for images in self.splits.values() for image in images]


def _output_images(samples: list[Sample]) -> list[OutputImage]:
    stems = unique_names(sample.image.stem for sample in samples)
    return [OutputImage(sample, stem + copy_suffix(sample.image)) for sample, stem in zip(samples, stems, strict=True)]


def _changed_settings(dataset: Dataset) -> dict[str, object]:
    """Return the settings of the dataset's YAML that are not the defaults."""
    defaults = Dataset(dataset.names, {}, headings=dataset.names)
    keys = {key: getattr(dataset, key) for key in SETTINGS if getattr(dataset, key) != getattr(defaults, key)}
    if not dataset.headed:
        keys["headings"] = []
    return keys


def _read_dataset(options: ConvertOptions) -> _Input:
    problems = Problems()
    dataset = read_dataset(options, problems, labelled=not options.predictions)
    if options.predictions:
        problems.found.pop(ProblemKind.NO_LABELS, None)
    problems.report()
    splits = {name: _output_images(samples) for name, samples in dataset.splits.items()}
    spec = find_spec(options)
    keys = {} if options.predictions else _changed_settings(dataset)
    if spec.aoi:  # without it, the unlabelled rest would become background
        keys["aoi"] = str(spec.aoi)
    return _Input(splits, dataset.names, keys, spec.crs, dataset.skipped)


def _predicted(image: OutputImage, file: Path | None, names: tuple[str, ...], conf: float) -> OutputImage:
    rows = read_rows(file, image.size, names or None)
    kept = rows.scores >= conf
    labels = Labels(rows.corners[kept], rows.classes[kept], np.zeros(kept.sum(), bool), track_ids=rows.track_ids[kept])
    labels = replace(labels, corners=to_corners(labels.boxes, labels.headings))  # true rectangles, despite rounding
    return replace(image, sample=replace(image.sample, labels=labels), scores=rows.scores[kept])


def _with_predictions(source: _Input, folder: Path, conf: float) -> _Input:
    """Put predictions in place of the labels."""
    names = prediction_names(folder) or source.names
    files = iter(prediction_files(folder, [image.sample for image in source.images]))
    splits = {
        name: [_predicted(image, next(files), names, conf) for image in images]
        for name, images in source.splits.items()
    }
    predicted = replace(source, splits=splits, names=names)
    if names:
        return predicted
    highest = max(image.sample.labels.classes.max(initial=0) for image in predicted.images)
    return replace(predicted, names=tuple(str(index) for index in range(highest + 1)))


def _copy_images(split: Split, wanted: bool) -> None:
    folder = split.root / "images" / split.name
    folder.mkdir(parents=True, exist_ok=True)
    for image in split.images:
        if wanted and image.sample.image.is_file():
            copy_image(image.sample.image, folder / image.file_name)


def _with_train_and_val(places: dict[str, str]) -> dict[str, str]:
    """Ultralytics refuses a YAML that lacks either, so a missing one repeats the other."""
    train = places.get("train") or next(iter(places.values()))
    if "train" not in places or "val" not in places:
        console.note("data.yaml names the same images as train and val. rstyolo splits them; Ultralytics does not")
    return {"train": train, "val": train} | places


def _write(source: _Input, root: Path, options: ConvertOptions) -> None:
    writer = format_named(options.to).writer
    assert writer
    image_places = {}
    label_places = {}
    for name, images in source.splits.items():
        split = Split(root, name, images, source.names, source.crs)
        label_places[name] = writer(split)
        _copy_images(split, options.images)
        image_places[name] = f"images/{name}"
    if options.to == "yolo":
        image_places = _with_train_and_val(image_places)
    keys = image_places | source.yaml_keys | {"names": dict(enumerate(source.names))}
    keys |= {"labels": options.to, "annotations": label_places}
    if source.crs:
        keys["crs"] = source.crs
    write_yaml(root / "data.yaml", keys)


def run(options: ConvertOptions) -> ConvertResult:
    """Write a dataset, or predictions on its images, in another format. The folder appears whole or not at all."""
    out = Path(options.out).expanduser() if options.out else None
    if out and out.exists() and not (out.is_dir() and not any(out.iterdir())):
        raise UserError(f"out={out} already holds something, and nothing is overwritten: name a new folder")
    if options.conf and not options.predictions:
        raise UserError("conf= goes with predictions=")
    with console.verbosity(options.verbose):
        source = _read_dataset(options)
        if options.predictions:
            source = _with_predictions(source, Path(options.predictions).expanduser(), options.conf)
        folder = out or new_run_folder(None, "convert", False)
        try:
            with atomic_folder(folder) as root:
                _write(source, root, options)
        except BaseException:
            if out is None:
                folder.rmdir()
            raise
        count = sum(len(image.sample.labels) for image in source.images)
        console.note(f"Wrote {count} boxes on {len(source.images)} images as {options.to}, in {folder}")
    return ConvertResult(folder, source.skipped)
