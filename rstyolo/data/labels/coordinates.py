"""From what label files say to labels in the pixels of the image as it is shown."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rstyolo.data.formats.base import Annotation
from rstyolo.data.problems import ProblemKind, Problems
from rstyolo.imagery.headers import Header
from rstyolo.utils.errors import UserError
from rstyolo.utils.limits import MAX_COORDINATE

_SIZE_TOLERANCE = 0.03


def _centres_outside(corners: np.ndarray, size: Sequence[float]) -> np.ndarray:
    return (corners.mean(1) > size).any(1)


def _row_that_ignores_exif(annotation: Annotation, header: Header) -> int | None:
    """Return a label that shows that the file is in stored pixels, if anything does."""
    shown = (header.width, header.height)
    stored = header.stored_size
    if annotation.before_exif or (shown != stored and annotation.size == stored):
        return 0
    if annotation.size or annotation.normalised or _centres_outside(annotation.corners, stored).any():
        return None
    outside = _centres_outside(annotation.corners, shown)
    return int(outside.argmax()) if outside.any() else None


def _check_stated_size(annotation: Annotation, image: Path, header: Header, problems: Problems) -> None:
    stated = annotation.size
    size = (header.width, header.height)
    if not stated or stated == size or min(stated) <= 0:
        return
    ratios = np.divide(stated, size)
    if annotation.normalised:  # fractions survive a resize, if the shape does
        ratios /= ratios[0]
    mismatch = (
        f"{annotation.file} is for an image of {stated[0]:g}×{stated[1]:g} pixels, but {image} has {size[0]}×{size[1]}"
    )
    if abs(ratios - 1).max() > _SIZE_TOLERANCE:
        raise UserError(f"{mismatch}: it was resized or turned after labelling, so use the original image")
    if not annotation.normalised:
        problems.add(ProblemKind.RESIZED, mismatch)


def in_pixels(annotation: Annotation, image: Path, header: Header, problems: Problems) -> np.ndarray:
    """Return an annotation's (N, 4, 2) corners in the image's pixels, after its EXIF rotation."""
    corners = annotation.corners
    if not len(corners):
        return corners
    is_near = abs(corners) <= MAX_COORDINATE  # false for NaN too
    if not is_near.all():
        far_row = int(is_near.all((1, 2)).argmin())
        raise UserError(f"{annotation.locate(far_row)}: the box lies impossibly far from the image")
    row = _row_that_ignores_exif(annotation, header) if header.orientation != 1 else None
    if row is not None:
        problems.add(ProblemKind.EXIF, f"{image} ({annotation.locate(row)})")
        return header.shown_points(corners * header.stored_size if annotation.normalised else corners)
    _check_stated_size(annotation, image, header, problems)
    size = (header.width, header.height)
    if annotation.normalised:
        return corners * size
    if abs(corners).max() < 1.5 and min(size) > 16 and np.ptp(corners):
        raise UserError(f"{annotation.locate(0)}: the corners look normalised, 0 to 1, but this format is in pixels")
    return corners
