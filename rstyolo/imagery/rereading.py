"""Reading an image that has passed ``check_image``, by the fastest way that its format has."""

from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
from PIL import PngImagePlugin

from rstyolo.imagery.headers import Header, read_header
from rstyolo.imagery.jpeg import decode_jpeg
from rstyolo.imagery.rasters import read_image
from rstyolo.structures.imagery import Imagery


def _shrinkage(header: Header, least_size: tuple[int, int]) -> int:
    """Return by how much libjpeg may shrink. It rounds sizes up, which would shift the labels, so sides must divide."""
    for factor in (8, 4, 2):
        divides = header.width % factor == 0 and header.height % factor == 0
        if divides and header.width >= factor * least_size[0] and header.height >= factor * least_size[1]:
            return factor
    return 1


def _shrunk_jpeg(path: Path, header: Header, factor: int) -> np.ndarray | None:
    width, height = (side // factor for side in header.stored_size)
    pixels = decode_jpeg(path, path.read_bytes(), least_side=min(width, height))
    return pixels if pixels is not None and pixels.shape[:2] == (height, width) else None


def _colour_png(path: Path) -> np.ndarray | None:
    """Pillow is a fifth faster than OpenCV, but does not compare the checksums of the pixels."""
    with PngImagePlugin.PngImageFile(path) as image:
        return cv2.cvtColor(np.asarray(image), cv2.COLOR_RGB2BGR) if image.mode == "RGB" else None


def _stored_pixels(path: Path, header: Header, least_size: tuple[int, int]) -> np.ndarray | None:
    """Return BGR pixels before the EXIF rotation, or None to leave the file, and its errors, to ``read_image``."""
    with suppress(OSError, SyntaxError, ValueError):
        if header.file_type == "PNG":
            return _colour_png(path)
        if header.file_type == "JPEG" and (factor := _shrinkage(header, least_size)) > 1:
            return _shrunk_jpeg(path, header, factor)
    return None


def reread_image(path: Path, imagery: Imagery | None = None, least_size: tuple[int, int] | None = None) -> np.ndarray:
    """Like ``read_image``, but the image may come shrunk, to no less than a width and height of ``least_size``."""
    header = read_header(path)
    if header.deep or (imagery and imagery.bands):
        return read_image(path, imagery)
    pixels = _stored_pixels(path, header, least_size or (header.width, header.height))
    return read_image(path, imagery) if pixels is None else header.shown_pixels(pixels)
