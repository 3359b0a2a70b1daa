"""Images read window by window. Scenes that GDAL reads are never held whole; other files are decoded once."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from rstyolo.imagery.filetypes import unreadable
from rstyolo.imagery.gdal import gdal_settings, open_source
from rstyolo.imagery.headers import Header, check_pixels, read_header
from rstyolo.imagery.jpeg import decode_jpeg
from rstyolo.imagery.stretch import band_numbers, choose_stretch, colours_to_bgr8, suits
from rstyolo.imagery.tiff_damage import check_deflate_blocks, damage_as_error
from rstyolo.structures.imagery import Imagery

WindowLike = Sequence[int] | np.ndarray
"""x0, y0, x1, y1 in pixels, inside the image."""

_PATCH, _PATCHES_A_SIDE = 128, 8
_CACHED_BYTES = 256 * 2**20  # of one scene's decoded blocks; GDAL's own limit is 5% of the machine's memory


def _patch_spans(side: int) -> list[tuple[int, int]]:
    step = max(_PATCH, -(-side // _PATCHES_A_SIDE))
    return [(start, min(start + _PATCH, side)) for start in range(0, side, step)]


class Raster(ABC):
    """An open image. One thread at a time may read it."""

    windowed = False  # whether it is read from the file a window at a time
    thorough = False  # whether reading also makes the slower checks for damage

    def __init__(self, path: Path | str, header: Header, imagery: Imagery) -> None:
        self.path, self.header = path, header
        self.width, self.height, self.deep = header.width, header.height, header.deep
        self._imagery = imagery

    @abstractmethod
    def colours(self, window: WindowLike) -> np.ndarray:
        """Return the chosen bands as (H, W, 1 or 3), unstretched: 8-bit, or floats with NaN where there is no data."""

    def mosaic(self) -> np.ndarray:
        """Return the ``colours`` of patches spread over the image, joined in their order: at most 1024 px a side."""
        rows = []
        for y0, y1 in _patch_spans(self.height):
            rows.append(np.hstack([self.colours((x0, y0, x1, y1)) for x0, x1 in _patch_spans(self.width)]))
        return np.vstack(rows)

    @cached_property
    def imagery(self) -> Imagery:
        """The bands and the stretch in use, the same for every window."""
        if not self.deep:
            return self._imagery
        x, y = self.width // 2, self.height // 2
        glimpse = self.colours((x, y, min(x + _PATCH, self.width), min(y + _PATCH, self.height)))
        if suits(self._imagery, glimpse):  # the usual case, told without reading the mosaic
            return self._imagery
        return choose_stretch(self._imagery, self.mosaic())

    def read(self, window: WindowLike) -> np.ndarray:
        """Return a window as (H, W, 3) 8-bit BGR, which may be a view of the whole image."""
        return colours_to_bgr8(self.colours(window), self.imagery)

    def read_whole(self) -> np.ndarray:
        """Return the image as (H, W, 3) 8-bit BGR."""
        check_pixels(self.path, self.width, self.height)
        return self.read((0, 0, self.width, self.height))

    def is_blank(self, window: WindowLike) -> bool:
        """Tell whether the file marks all of a window as having no data."""
        return False


class ArrayRaster(Raster):
    """Pixels in memory. With ``blue_first``, three or four channels are in OpenCV's order."""

    def __init__(self, path: Path | str, header: Header, imagery: Imagery, pixels: np.ndarray, blue_first: bool):
        super().__init__(path, header, imagery)
        self.pixels = np.atleast_3d(pixels)
        self.deep = pixels.dtype != np.uint8
        count = self.pixels.shape[2]
        order = (2, 1, 0, 3) if blue_first and count in (3, 4) else range(count)
        self._channels = [order[band - 1] for band in band_numbers(count, imagery.bands, path)]
        self._is_bgr8 = not self.deep and count == 3 and self._channels == [2, 1, 0]

    def colours(self, window: WindowLike) -> np.ndarray:
        x0, y0, x1, y1 = window
        colours = self.pixels[y0:y1, x0:x1, self._channels]
        return colours.astype(np.float32) if self.deep else colours

    def read(self, window: WindowLike) -> np.ndarray:
        x0, y0, x1, y1 = window
        return self.pixels[y0:y1, x0:x1] if self._is_bgr8 else super().read(window)


def decode(path: Path, header: Header, all_bands: bool) -> np.ndarray:
    """Decode a file whole, in OpenCV's order and turned as its EXIF data says: as 8-bit BGR, or with ``all_bands``."""
    flags = cv2.IMREAD_UNCHANGED if all_bands else cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION
    try:
        content = path.read_bytes()
        pixels = decode_jpeg(path, content) if header.file_type == "JPEG" else None
        if pixels is None or all_bands:
            pixels = cv2.imdecode(np.frombuffer(content, np.uint8), flags)
    except (OSError, cv2.error) as error:
        raise unreadable(path, error) from None
    if pixels is None or pixels.shape[1::-1] != header.stored_size:
        raise unreadable(path, "it is damaged or cut short")
    return header.shown_pixels(pixels)


class _GdalRaster(Raster):
    windowed = True

    def __init__(self, path: Path, header: Header, imagery: Imagery) -> None:
        super().__init__(path, header, imagery)
        self._file = path
        self._source = source = open_source(path, header.file_type)
        self._cached_blocks: set[tuple[int, int]] = set()
        with gdal_settings():
            meanings = [meaning.name for meaning in source.colorinterp]
            mask_kinds = [flags[0].name for flags in source.mask_flag_enums]
        own = [meanings.index(colour) + 1 for colour in ("red", "green", "blue") if colour in meanings]
        self._bands = band_numbers(source.count, imagery.bands or (own if len(own) == 3 else None), path)
        self._masked = any(mask_kinds[band - 1] != "all_valid" for band in self._bands)
        self._palette = None
        if meanings[0] == "palette" and not header.deep:
            entries = source.colormap(1)
            self._palette = np.array([entries.get(index, (0, 0, 0))[:3] for index in range(256)], np.uint8)

    def _load_blocks(self, window: WindowLike) -> None:
        """Check the blocks that a window adds, and open the file again once GDAL holds too many.

        That keeps memory flat without setting GDAL's own limit, which is one for the whole process.
        """
        x0, y0, x1, y1 = map(int, window)
        block_height, block_width = self._source.block_shapes[0]
        columns = range(x0 // block_width, (x1 - 1) // block_width + 1)
        rows = range(y0 // block_height, (y1 - 1) // block_height + 1)
        needed = set(itertools.product(columns, rows))
        if needed <= self._cached_blocks:
            return
        check_deflate_blocks(self._file, self._source, needed - self._cached_blocks, self.thorough)
        block_bytes = block_width * block_height * self._source.count * (4 if self.deep else 1)
        if len(self._cached_blocks) * block_bytes > _CACHED_BYTES:
            self.close()
            self._source = open_source(self._file, self.header.file_type)
            self._cached_blocks.clear()
        self._cached_blocks |= needed

    def _fetch(self, window: WindowLike, masks: bool = False) -> np.ndarray:
        x0, y0, x1, y1 = map(int, window)
        with gdal_settings(), damage_as_error(self._file):
            self._load_blocks(window)
            read = self._source.read_masks if masks else self._source.read
            bands = read(self._bands, window=((y0, y1), (x0, x1)))
        return np.moveaxis(bands, 0, -1)

    def colours(self, window: WindowLike) -> np.ndarray:
        values = self._fetch(window)
        if self._palette is not None:
            return self._palette[values[..., 0]]
        if not self.deep:
            return values
        if np.iscomplexobj(values):
            values = abs(values)
        if self._masked:
            values = np.where(self._fetch(window, masks=True), values, np.float32("nan"))
        return values.astype(np.float32, copy=False)

    def is_blank(self, window: WindowLike) -> bool:
        return self._masked and not self._fetch(window, masks=True).any()

    def close(self) -> None:
        self._source.close()


@contextmanager
def open_raster(path: Path, imagery: Imagery | None = None) -> Iterator[Raster]:
    """Open any image, turned as its EXIF data says. Raises ``UserError``, naming it, if it cannot be read."""
    header, imagery = read_header(path), imagery or Imagery()
    if header.driver:
        with closing(_GdalRaster(path, header, imagery)) as raster:
            yield raster
    else:
        pixels = decode(path, header, all_bands=header.deep or imagery.bands is not None)
        yield ArrayRaster(path, header, imagery, pixels, blue_first=True)


def read_image(path: Path, imagery: Imagery | None = None) -> np.ndarray:
    """Read an image as (H, W, 3) 8-bit BGR, turned as its EXIF data says. Raises ``UserError`` if it is unreadable."""
    with open_raster(Path(path), imagery) as raster:
        return raster.read_whole()
