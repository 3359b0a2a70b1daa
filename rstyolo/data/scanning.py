"""Reads the images' headers and labels into samples, gathering every problem on the way."""

import bisect
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np

from rstyolo.data.discovery.pairing import Pairing
from rstyolo.data.discovery.spec import DatasetSpec
from rstyolo.data.formats.base import Annotation, locate
from rstyolo.data.labels.classes import ClassIndex, names_from_labels
from rstyolo.data.labels.cleaning import clean
from rstyolo.data.labels.coordinates import in_pixels
from rstyolo.data.problems import ProblemKind, Problems
from rstyolo.data.records import Labels, Sample
from rstyolo.imagery.headers import Header, read_header
from rstyolo.imagery.rasters import read_image
from rstyolo.utils import console
from rstyolo.utils.errors import UserError

_LABELS_AT_ONCE = 8192  # enough to spread NumPy's overhead, few enough to stay in the processor's cache


@dataclass(frozen=True)
class Scan:
    """What was read."""

    samples: dict[Path, Sample]
    names: tuple[str, ...]
    described: set[Path]  # the images that some label file speaks of
    skipped: tuple[Path, ...]
    headed: bool
    format: str | None


_Entry = tuple[Path, Header, list[Annotation]]


def checked_header(image: Path) -> Header:
    """Read a header, and make sure that a file which looks cut short can be decoded."""
    header = read_header(image)
    if not header.ends_well:
        read_image(image)
    return header


def _batches(entries: Iterable[_Entry]) -> Iterator[list[_Entry]]:
    batch, count = [], 0
    for entry in entries:
        batch.append(entry)
        if (count := count + sum(len(record.corners) for record in entry[2])) >= _LABELS_AT_ONCE:
            yield batch
            batch, count = [], 0
    yield batch


def _samples(entries: list[_Entry], index: ClassIndex, problems: Problems) -> Iterator[Sample]:
    records, owners = [], []
    columns = [(np.zeros((0, 4, 2)), np.zeros(0, np.int64), np.zeros(0, bool))]
    for number, (image, header, own) in enumerate(entries):
        for record in own:
            for remark in record.remarks:
                problems.add(ProblemKind.REMARK, remark)
            try:
                columns.append((in_pixels(record, image, header, problems), index.indices(record), record.ignored))
            except UserError as error:
                problems.add(ProblemKind.FAULT, error)
                continue
            records.append(record)
            owners.append(number)
    counts = [len(record.corners) for record in records]
    starts = [0, *itertools.accumulate(counts)]

    def report(kind: ProblemKind, row: int) -> None:
        number = bisect.bisect(starts, row) - 1
        problems.add(kind, locate(records[number].file, records[number].places[row - starts[number]]))

    corners, classes, ignored = map(np.concatenate, zip(*columns, strict=True))
    images = np.repeat(np.array(owners, int), counts)
    sizes = np.array([(header.width, header.height) for _, header, _ in entries]).reshape(-1, 2)
    keep = clean(corners, classes, ignored, images, sizes[images], report)
    corners, classes, ignored = corners[keep], classes[keep], ignored[keep]
    bounds = itertools.pairwise(np.searchsorted(images[keep], np.arange(len(entries) + 1)))
    for (image, header, _), (start, end) in zip(entries, bounds, strict=True):
        yield Sample(
            image, header.width, header.height, Labels(corners[start:end], classes[start:end], ignored[start:end])
        )


def _without_images(spec: DatasetSpec, records: Sequence[Annotation]) -> Iterator[_Entry]:
    for record in records:
        if record.size and min(record.size) >= 1:
            name = PurePosixPath(str(record.image).replace("\\", "/").split("?d=")[-1].split("?")[0]).name
            yield spec.root / name, Header(round(record.size[0]), round(record.size[1])), [record]


def scan(spec: DatasetSpec, splits: dict[str, list[Path]], wanted: Sequence[str], problems: Problems) -> Scan:
    """Read the wanted splits. With no images at all, labels that state their images' sizes are read alone."""
    pairing = Pairing(spec, splits, problems)
    images = list(dict.fromkeys(image for split in wanted for image in splits[split]))
    entries: list[_Entry] = [] if splits else list(_without_images(spec, pairing.homeless))
    described, skipped = {image for image, _, _ in entries}, []
    with console.progress("Reading labels", len(images)) as advance:
        for image in images:
            try:
                header = checked_header(image)
            except UserError as error:
                problems.add(ProblemKind.UNREADABLE, error)
                skipped.append(image)
            else:
                if (own := pairing.annotations(image)) is not None:
                    described.add(image)
                entries.append((image, header, own or []))
            advance()
    for record in pairing.homeless if splits else ():
        if len(record.corners):
            problems.add(ProblemKind.NO_IMAGE, f"{record.file}: {record.image}")
    records = [record for _, _, own in entries for record in own]
    names, source = spec.names, spec.source
    if names is None:  # from every split, so that each gets the same indices whichever is asked for
        others = {image for members in splits.values() for image in members} - set(images)
        every = records + [record for image in sorted(others) for record in pairing.annotations(image) or ()]
        name_file = pairing.name_file()
        names, source = (
            names_from_labels(sorted(every, key=lambda record: str(record.file)), name_file),
            name_file or source,
        )
    index = ClassIndex(names, source)
    samples = {sample.image: sample for batch in _batches(entries) for sample in _samples(batch, index, problems)}
    fronts = [record.headed for record in records if len(record.corners)]
    return Scan(
        samples,
        names,
        described,
        tuple(skipped),
        2 * sum(fronts) >= len(fronts),
        pairing.format.name if pairing.format else None,
    )
