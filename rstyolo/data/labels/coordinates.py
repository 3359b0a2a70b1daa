"""From what label files say to labels in the pixels of the image as it is shown."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rstyolo.data.formats.base import Annotation, locate
from rstyolo.data.problems import ProblemKind, Problems
from rstyolo.imagery.headers import Header
from rstyolo.utils.errors import UserError
from rstyolo.utils.limits import MAX_COORDINATE

_SIZE_TOLERANCE = 0.03


def _outside(corners: np.ndarray, size: Sequence[float]) -> np.ndarray:
    return (corners.mean(1) > size).any(1)


def _ignores_exif(record: Annotation, header: Header) -> int | None:
    """Return the label that shows that the file is in stored pixels, if anything does."""
    shown, stored = (header.width, header.height), header.stored_size
    if record.before_exif or (shown != stored and record.size == stored):
        return 0
    if record.size is None and not record.normalised and not _outside(record.corners, stored).any():
        astray = _outside(record.corners, shown)
        return int(astray.argmax()) if astray.any() else None
    return None


def in_pixels(record: Annotation, image: Path, header: Header, problems: Problems) -> np.ndarray:
    """Return a record's (N, 4, 2) corners in the image's pixels, after its EXIF rotation."""
    corners, size = record.corners, (header.width, header.height)
    if not len(corners):
        return corners
    if not abs(corners).max() <= MAX_COORDINATE:
        far = int((~(abs(corners) <= MAX_COORDINATE)).any((1, 2)).argmax())
        raise UserError(f"{locate(record.file, record.places[far])}: the box lies impossibly far from the image")
    if header.orientation != 1 and (row := _ignores_exif(record, header)) is not None:
        problems.add(ProblemKind.EXIF, f"{image} ({locate(record.file, record.places[row])})")
        return header.shown_points(corners * header.stored_size if record.normalised else corners)
    if record.size and record.size != size and min(record.size) > 0:  # some tools write 0 for "unknown"
        ratios = np.divide(record.size, size)
        if record.normalised:  # shares survive a resize, if the shape does
            ratios /= ratios[0]
        stated = f"{record.size[0]:g}×{record.size[1]:g}"
        news = f"{record.file} is for an image of {stated} pixels, but {image} has {header.width}×{header.height}"
        if abs(ratios - 1).max() > _SIZE_TOLERANCE:
            raise UserError(f"{news}: it was resized or turned after labelling, so use the original image")
        if not record.normalised:
            problems.add(ProblemKind.RESIZED, news)
    if record.normalised:
        return corners * size
    if abs(corners).max() < 1.5 and min(size) > 16 and np.ptp(corners):
        cause = "the corners look normalised, 0 to 1, but this format is in pixels"
        raise UserError(f"{locate(record.file, record.places[0])}: {cause}")
    return corners
