"""``rstyolo convert``."""

import math
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from rstyolo.commands.convert_video import (
    has_track_ids,
    listed_frames,
    predictions_by_frame,
    take_frames,
    videos_without_labels,
    write_tracked_videos,
)
from rstyolo.data.dataset import read_dataset
from rstyolo.data.discovery.data_yaml import SETTINGS
from rstyolo.data.discovery.spec import find_spec
from rstyolo.data.discovery.videos import frame_name, video_frame
from rstyolo.data.formats.cvat_tracks import common_stride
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
    images = []
    for sample, stem in zip(samples, stems, strict=True):
        image = OutputImage(sample, stem + copy_suffix(sample.image))
        origin = video_frame(sample.image)
        images.append(replace(image, video=origin.video, frame=origin.number) if origin else image)
    return images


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


def _with_predictions(source: _Input, files: list[Path | None], folder: Path, conf: float) -> _Input:
    """Put predictions in place of the labels. ``files`` has one entry for each image."""
    names = prediction_names(folder) or source.names
    remaining = iter(files)
    splits = {
        name: [_predicted(image, next(remaining), names, conf) for image in images]
        for name, images in source.splits.items()
    }
    predicted = replace(source, splits=splits, names=names)
    if names:
        return predicted
    highest = max(image.sample.labels.classes.max(initial=0) for image in predicted.images)
    return replace(predicted, names=tuple(str(index) for index in range(highest + 1)))


def _read_videos(videos: list[Path], options: ConvertOptions, root: Path) -> _Input:
    """Take frames from videos into ``root``, with their predictions if there are any."""
    folder = Path(options.predictions).expanduser() if options.predictions else None
    images = []
    files = []
    damaged = []
    for video, stem in zip(videos, unique_names(video.stem for video in videos), strict=True):
        by_frame = predictions_by_frame(folder, stem) if folder else {}
        stride = math.lcm(options.vid_stride, common_stride(by_frame))  # frames between have not been looked at
        if has_track_ids(by_frame) and options.to == "cvat":
            frames = listed_frames(video, stem, [number for number in sorted(by_frame) if number % stride == 0])
        else:
            frames, is_damaged = take_frames(video, stem, stride, root / "images" / "train", options.images)
            if is_damaged:
                damaged.append(video)
        images += frames
        files += [by_frame.get(image.frame) for image in frames if image.frame is not None]
    source = _Input({"train": images}, (), skipped=tuple(damaged))
    if folder is None:
        return source
    if not any(files):
        example = frame_name(videos[0].stem, 0).replace(".jpg", ".txt")
        raise UserError(f"{folder} has no file such as {example} for these frames: run with save_txt save_conf")
    return _with_predictions(source, files, folder, options.conf)


def _read(options: ConvertOptions, root: Path) -> _Input:
    videos = videos_without_labels(options)
    if videos:
        return _read_videos(videos, options, root)
    source = _read_dataset(options)
    if not options.predictions:
        return source
    folder = Path(options.predictions).expanduser()
    files = prediction_files(folder, [image.sample for image in source.images])
    return _with_predictions(source, files, folder, options.conf)


def _copy_images(split: Split, wanted: bool) -> None:
    folder = split.root / "images" / split.name
    folder.mkdir(parents=True, exist_ok=True)
    for image in split.images:
        copy = folder / image.file_name
        if wanted and image.sample.image.is_file() and image.sample.image != copy:  # a video's frames are there already
            copy_image(image.sample.image, copy)


def _with_train_and_val(places: dict[str, str | list[str]]) -> dict[str, str | list[str]]:
    """Ultralytics refuses a YAML that lacks either, so a missing one repeats the other."""
    train = places.get("train") or next(iter(places.values()))
    if "train" not in places or "val" not in places:
        console.note("data.yaml names the same images as train and val. rstyolo splits them; Ultralytics does not")
    return {"train": train, "val": train} | places


def _write(source: _Input, root: Path, options: ConvertOptions) -> None:
    writer = format_named(options.to).writer
    assert writer
    image_places: dict[str, str | list[str]] = {}
    label_places = {}
    for name, images in source.splits.items():
        split = Split(root, name, images, source.names, source.crs)
        places = []
        if options.to == "cvat":
            split = replace(split, images=write_tracked_videos(split, options.images))
            if len(split.images) < len(images):
                places.append(f"videos/{name}")
        if split.images or not places:
            label_places[name] = writer(split)
            _copy_images(split, options.images)
            places.append(f"images/{name}")
        image_places[name] = places if len(places) > 1 else places[0]
    if options.to == "yolo":
        image_places = _with_train_and_val(image_places)
    keys = {
        "names": dict(enumerate(source.names)),
        "labels": options.to,
        "annotations": label_places,
        "crs": source.crs,
    }
    given = {key: value for key, value in keys.items() if value}
    write_yaml(root / "data.yaml", image_places | source.yaml_keys | given)


def run(options: ConvertOptions) -> ConvertResult:
    """Write a dataset, or predictions on its images, in another format. The folder appears whole or not at all."""
    out = Path(options.out).expanduser() if options.out else None
    if out and out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise UserError(f"out={out} already holds something, and nothing is overwritten: name a new folder")
    if options.conf and not options.predictions:
        raise UserError("conf= goes with predictions=")
    with console.verbosity(options.verbose):
        folder = out or new_run_folder(None, "convert", exist_ok=False)
        try:
            with atomic_folder(folder) as root:
                source = _read(options, root)
                _write(source, root, options)
        except BaseException:
            if out is None:
                folder.rmdir()
            raise
        count = sum(len(image.sample.labels) for image in source.images)
        console.note(f"Wrote {count} boxes on {len(source.images)} images as {options.to}, in {folder}")
    return ConvertResult(folder, source.skipped)
