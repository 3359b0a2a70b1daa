"""What an image file says about itself, read without decoding it."""

import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageFile

from rstyolo.imagery.filetypes import RAW_SUFFIXES, WINDOWED_TYPES, file_type, unreadable
from rstyolo.imagery.gdal import open_with_gdal
from rstyolo.utils.errors import UserError
from rstyolo.utils.limits import MAX_PIXELS, MAX_SCENE_PIXELS

UNREAD_SUFFIXES = frozenset({".dng", ".heic", ".heif", ".jxl"})
"""Of images that are not read. They are listed with the others, so that each is named as skipped."""

IMAGE_SUFFIXES = UNREAD_SUFFIXES | {
    *(".avif", ".bmp", ".jfif", ".jpeg", ".jpg", ".mpo", ".pgm", ".png", ".ppm", ".webp"),
    *(".j2k", ".jp2", ".nitf", ".ntf", ".tif", ".tiff", ".vrt", *RAW_SUFFIXES),
}


@dataclass(frozen=True)
class Header:
    """The size and kind of an image."""

    width: int  # as the image is shown, after its EXIF rotation
    height: int
    orientation: int = 1  # the EXIF code, 1 to 8
    deep: bool = False  # more than 8 bits a band
    file_type: str = ""  # as GDAL names it
    pages: int = 1  # only the first is read

    @property
    def driver(self) -> str | None:
        """The GDAL driver that reads it window by window, if there is one."""
        return self.file_type if self.file_type in WINDOWED_TYPES else None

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


def later_pages(path: Path, header: Header) -> str:
    """Return the warning for a file of several pages."""
    return f"{path} has {header.pages} pages, and only the first is read: save the others as files of their own"


def check_pixels(path: Path | str, width: int, height: int, limit: int = MAX_PIXELS) -> None:
    """Refuse an image of more than ``limit`` pixels."""
    if width * height > limit:
        advice = ": save it as a TIFF and use tile=" if limit == MAX_PIXELS else ""
        raise UserError(f"{path} has {width}×{height} pixels, over the limit of {limit:,}{advice}")


def _exif_orientation(image: ImageFile.ImageFile) -> int:
    exif = Image.Exif()
    try:
        exif.load(image.info.get("exif", b""))
        orientation = int(exif.get(ExifTags.Base.Orientation, 1))
    except (SyntaxError, ValueError, TypeError, struct.error):
        return 1  # viewers show a photo with damaged EXIF data as it is stored
    return orientation if 1 <= orientation <= 8 else 1


def _pillow_header(path: Path, kind: str) -> Header:
    # The plug-in is called directly: Image.open has a lower, process-wide limit on pixels, and Ultralytics wraps it.
    plugin = "PPM" if kind == "PNM" else kind
    Image.preinit()
    if plugin not in Image.OPEN:
        Image.init()
    if plugin not in Image.OPEN:
        raise unreadable(path, f"this Pillow cannot read {kind}: upgrade it")
    factory, _ = Image.OPEN[plugin]
    with path.open("rb") as file:
        image = factory(file, "")
        pages = 1 if kind == "JPEG" else getattr(image, "n_frames", 1)  # a JPEG's further pictures are previews
    orientation = _exif_orientation(image)
    width, height = image.size[::-1] if orientation > 4 else image.size
    deep = image.mode[0] in "IF" or any(";16B" in str(tile.args) for tile in image.tile)
    return Header(width, height, orientation, deep, kind, pages)


def _gdal_header(path: Path, driver: str) -> Header:
    with open_with_gdal(path, driver) as source:
        if not source.count:
            raise unreadable(path, "it has no bands")
        pages = max(len(source.subdatasets), 1)
        return Header(source.width, source.height, deep=source.dtypes[0] != "uint8", file_type=driver, pages=pages)


def read_header(path: Path) -> Header:
    """Read an image's header. Raises ``UserError``, naming the file, if it cannot be read or is too large."""
    kind = file_type(path)
    if path.suffix.lower() == ".dng":  # a TIFF whose first page is only a preview
        raise unreadable(path, "camera raw files are not read: save it as TIFF, PNG or JPEG")
    if kind in WINDOWED_TYPES:
        header = _gdal_header(path, kind)
        check_pixels(path, header.width, header.height, MAX_SCENE_PIXELS)
        return header
    try:
        header = _pillow_header(path, kind)
    except (OSError, SyntaxError, ValueError, EOFError, struct.error) as error:
        raise unreadable(path, error) from None
    check_pixels(path, header.width, header.height)
    return header
