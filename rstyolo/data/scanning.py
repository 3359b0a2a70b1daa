"""Reads the images' headers and labels into samples, gathering every problem on the way."""

import bisect
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rstyolo.data.discovery.pairing import LabelIndex
from rstyolo.data.discovery.spec import DatasetSpec
from rstyolo.data.formats.base import Annotation
from rstyolo.data.labels.classes import ClassIndex, names_from_labels
from rstyolo.data.labels.cleaning import clean
from rstyolo.data.labels.coordinates import in_pixels
from rstyolo.data.problems import ProblemKind, Problems
from rstyolo.data.records import Labels, Sample
from rstyolo.data.verdicts import SoundImages
from rstyolo.imagery.headers import Header, later_pages
from rstyolo.utils import console
from rstyolo.utils.errors import UserError
from rstyolo.utils.threads import parallel_map

_LABELS_AT_ONCE = 8192  # enough to spread NumPy's overhead, few enough to stay in the CPU's cache
_IMAGES_AT_ONCE = 32  # checked by one thread before it takes more


@dataclass(frozen=True)
class Scan:
    """What was read."""

    samples: dict[Path, Sample]
    names: tuple[str, ...]
    described: set[Path]  # the images that some label file speaks of
    skipped: tuple[Path, ...]
    headed: bool
    format: str | None
    first_file: Path | None  # of those with labels
    has_boxes: bool  # in any split, wanted or not


@dataclass(frozen=True)
class _Entry:
    """An image, and what the label files say about it."""

    image: Path
    header: Header
    annotations: list[Annotation]


def _sound_headers(images: Sequence[Path], problems: Problems) -> dict[Path, Header]:
    """Return the header of each image that can be read from end to end."""
    sound = SoundImages(images)

    def check(image: Path) -> Header | UserError:
        try:
            return sound.checked_header(image)
        except UserError as error:
            return error

    batches = [images[start : start + _IMAGES_AT_ONCE] for start in range(0, len(images), _IMAGES_AT_ONCE)]
    verdicts = itertools.chain.from_iterable(parallel_map(lambda batch: list(map(check, batch)), batches))
    headers = {}
    with console.progress("Checking images", len(images)) as advance:
        for image, verdict in zip(images, verdicts, strict=True):
            advance()
            if isinstance(verdict, UserError):
                problems.add(ProblemKind.UNREADABLE, verdict)
                continue
            headers[image] = verdict
            if verdict.pages > 1:
                problems.add(ProblemKind.PAGES, later_pages(image, verdict))
    sound.save()
    return headers


def _batches(entries: Iterable[_Entry]) -> Iterator[list[_Entry]]:
    batch, count = [], 0
    for entry in entries:
        batch.append(entry)
        count += sum(len(annotation.corners) for annotation in entry.annotations)
        if count >= _LABELS_AT_ONCE:
            yield batch
            batch, count = [], 0
    yield batch


def _samples(entries: list[_Entry], class_index: ClassIndex, problems: Problems) -> Iterator[Sample]:
    """Turn annotations into samples. The labels of many images are cleaned at once, for speed."""
    annotations, parts, entry_numbers = [], [], []
    for number, entry in enumerate(entries):
        for annotation in entry.annotations:
            for remark in annotation.remarks:
                problems.add(ProblemKind.REMARK, remark)
            try:
                corners = in_pixels(annotation, entry.image, entry.header, problems)
                parts.append(Labels(corners, class_index.indices(annotation), annotation.ignored, annotation.track_ids))
            except UserError as error:
                problems.add(ProblemKind.FAULT, error)
                continue
            annotations.append(annotation)
            entry_numbers.append(number)
    counts = [len(part) for part in parts]
    first_rows = [0, *itertools.accumulate(counts)]

    def report(kind: ProblemKind, row: int) -> None:
        number = bisect.bisect(first_rows, row) - 1
        problems.add(kind, annotations[number].locate(row - first_rows[number]))

    labels = Labels.concatenate(parts)
    entry_of_label = np.repeat(np.array(entry_numbers, int), counts)
    sizes = np.array([(entry.header.width, entry.header.height) for entry in entries]).reshape(-1, 2)
    keep = clean(labels.corners, labels.classes, labels.ignored, entry_of_label, sizes[entry_of_label], report)
    labels = labels[keep]
    starts = np.searchsorted(entry_of_label[keep], np.arange(len(entries) + 1))
    for entry, (start, end) in zip(entries, itertools.pairwise(starts), strict=True):
        yield Sample(entry.image, entry.header.width, entry.header.height, labels[start:end])


def _without_images(spec: DatasetSpec, annotations: Sequence[Annotation]) -> Iterator[_Entry]:
    for annotation in annotations:
        if annotation.size and min(annotation.size) >= 1:
            width, height = annotation.size
            yield _Entry(spec.root / annotation.image_name, Header(round(width), round(height)), [annotation])


def _has_boxes(annotations: Iterable[Annotation]) -> bool:
    return any(len(annotation.corners) for annotation in annotations)


def scan(spec: DatasetSpec, splits: dict[str, list[Path]], wanted: Sequence[str], problems: Problems) -> Scan:
    """Read the wanted splits. With no images at all, labels that state their images' sizes are read alone."""
    label_index = LabelIndex(spec, splits, problems)
    images = list(dict.fromkeys(image for split in wanted for image in splits[split]))
    headers = _sound_headers(images, problems)
    entries = [] if splits else list(_without_images(spec, label_index.unmatched))
    described = {entry.image for entry in entries}
    with console.progress("Reading labels", len(headers)) as advance:
        for image, header in headers.items():
            own = label_index.annotations(image)
            if own is not None:
                described.add(image)
            entries.append(_Entry(image, header, own or []))
            advance()
    for annotation in label_index.unmatched:
        if splits and len(annotation.corners):
            problems.add(ProblemKind.NO_IMAGE, f"{annotation.file}: {annotation.image}")

    annotations = [annotation for entry in entries for annotation in entry.annotations]
    other_annotations: list[Annotation] = []
    if spec.names is None or not _has_boxes(annotations):
        others = {image for members in splits.values() for image in members} - set(images)
        for image in sorted(others):
            other_annotations += label_index.annotations(image) or []
    names, name_file = spec.names, None
    if names is None:  # from every split, so that each gets the same indices whichever is asked for
        name_file = label_index.name_file()
        by_file = sorted(annotations + other_annotations, key=lambda annotation: str(annotation.file))
        names = names_from_labels(by_file, name_file)
    class_index = ClassIndex(names, name_file or spec.source)
    headed = [annotation.headed for annotation in annotations if len(annotation.corners)]
    samples = [sample for batch in _batches(entries) for sample in _samples(batch, class_index, problems)]
    return Scan(
        samples={sample.image: sample for sample in samples},
        names=names,
        described=described,
        skipped=tuple(image for image in images if image not in headers),
        headed=2 * sum(headed) >= len(headed),
        format=label_index.format.name if label_index.format else None,
        first_file=annotations[0].file if annotations else None,
        has_boxes=_has_boxes(annotations + other_annotations),
    )
