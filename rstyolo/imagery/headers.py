"""What an image file says about itself, read without decoding it."""

import os
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from PIL import ExifTags, Image

from rstyolo.utils.errors import UserError
from rstyolo.utils.limits import MAX_PIXELS, MAX_SCENE_PIXELS

IMAGE_SUFFIXES = frozenset(
    {".avif", ".bmp", ".jfif", ".jp2", ".jpeg", ".jpg", ".mpo", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
)

_GDAL_DRIVERS = {
    b"II*\0": "GTiff",
    b"MM\0*": "GTiff",
    b"II+\0": "GTiff",
    b"MM\0+": "GTiff",
    b"\0\0\0\x0c": "JP2OpenJPEG",
}
_GDAL_CACHE_BYTES = 256 * 2**20  # GDAL's own default is 5% of the machine's memory
_PILLOW_FORMATS = ("JPEG", "PNG", "BMP", "PPM", "WEBP", "AVIF")
_ENDINGS = {"JPEG": b"\xff\xd9", "PNG": b"IEND"}


@dataclass(frozen=True)
class Header:
    """The size and kind of an image."""

    width: int  # as the image is shown, after its EXIF rotation
    height: int
    orientation: int = 1  # the EXIF code, 1 to 8
    deep: bool = False  # more than 8 bits a band
    driver: str | None = None  # the GDAL driver that reads it window by window, if there is one
    ends_well: bool = True  # False if the format's closing mark is not at the end of the file

    @property
    def stored_size(self) -> tuple[int, int]:
        """The width and height before the EXIF rotation."""
        return (self.height, self.width) if self.orientation > 4 else (self.width, self.height)

    @property
    def _mirrored(self) -> tuple[bool, bool]:
        """Whether x and y run backwards, once the axes are swapped where they must be."""
        return self.orientation in (2, 3, 6, 7), self.orientation in (3, 4, 7, 8)

    def shown_pixels(self, pixels: np.ndarray) -> np.ndarray:
        """Apply the EXIF rotation to stored (H, W, ...) pixels."""
        if self.orientation > 4:
            pixels = pixels.swapaxes(0, 1)
        step_x, step_y = (-1 if mirrored else 1 for mirrored in self._mirrored)
        return np.ascontiguousarray(pixels[::step_y, ::step_x])

    def shown_points(self, points: np.ndarray) -> np.ndarray:
        """Apply the EXIF rotation to (..., 2) points in stored pixels."""
        if self.orientation > 4:
            points = points[..., ::-1]
        return np.where(self._mirrored, (self.width, self.height) - points, points)


def unreadable(path: Path, reason: object) -> UserError:
    """Return the error for an image that cannot be read."""
    return UserError(f"{path} cannot be read as an image: {reason}")


def check_pixels(path: Path, width: int, height: int, limit: int = MAX_PIXELS) -> None:
    """Refuse an image of more than ``limit`` pixels."""
    if width * height > limit:
        advice = ": save it as a TIFF and use tile=" if limit == MAX_PIXELS else ""
        raise UserError(f"{path} has {width}×{height} pixels, over the limit of {limit:,}{advice}")


@contextmanager
def open_with_gdal(path: Path, driver: str) -> Iterator[Any]:
    """Open a rasterio data set. Only the one driver is allowed, since others follow links to files and hosts."""
    import rasterio

    if "GDAL_CACHEMAX" not in os.environ:
        rasterio.env.set_gdal_config("GDAL_CACHEMAX", _GDAL_CACHE_BYTES)
    warnings.filterwarnings("ignore", category=rasterio.errors.NotGeoreferencedWarning)
    try:
        with rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="TRUE"):  # listing a large folder for each file is quadratic
            source = rasterio.open(path.absolute(), driver=driver)
    except (rasterio.errors.RasterioError, ValueError) as error:
        raise unreadable(path, error) from None
    with source:
        yield source


def _pillow_header(file: BinaryIO, start: bytes) -> Header:
    # The plug-ins are called directly: Image.open has a lower, process-wide limit on pixels, and Ultralytics wraps it.
    Image.preinit()
    for name in _PILLOW_FORMATS:
        if name not in Image.OPEN:
            Image.init()
        factory, accepts = Image.OPEN.get(name, (None, None))
        if factory and accepts and accepts(start) is True:
            break
    else:
        raise ValueError(
            "it is not a JPEG, PNG, TIFF, BMP, WebP, AVIF, PNM or JPEG 2000 file" if start else "it is empty"
        )
    file.seek(0)
    image = factory(file, "")
    orientation = 1
    if "exif" in image.info:
        exif = Image.Exif()
        try:
            exif.load(image.info["exif"])
            orientation = int(exif.get(ExifTags.Base.Orientation, 1))
        except (SyntaxError, ValueError, TypeError, struct.error):
            pass  # viewers show a photo with damaged EXIF data as it is stored
    orientation = orientation if 1 <= orientation <= 8 else 1
    width, height = image.size[::-1] if orientation > 4 else image.size
    deep = image.mode[0] in "IF" or any(";16B" in str(tile.args) for tile in image.tile)
    file.seek(max(file.seek(0, os.SEEK_END) - 32, 0))
    return Header(width, height, orientation, deep, ends_well=_ENDINGS.get(name, b"") in file.read())


def read_header(path: Path) -> Header:
    """Read an image's header. The kind of file is told from its content, whatever its suffix."""
    try:
        with path.open("rb") as file:
            start = file.read(16)
            if not (driver := _GDAL_DRIVERS.get(start[:4])):
                header = _pillow_header(file, start)
                check_pixels(path, header.width, header.height)
                return header
    except (OSError, SyntaxError, ValueError, EOFError, struct.error) as error:
        raise unreadable(path, getattr(error, "strerror", None) or error) from None
    with open_with_gdal(path, driver) as source:
        check_pixels(path, source.width, source.height, MAX_SCENE_PIXELS)
        return Header(source.width, source.height, deep=source.dtypes[0] != "uint8", driver=driver)
