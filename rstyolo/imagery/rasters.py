"""Images read window by window. TIFF and JPEG 2000 scenes are never held whole; other files are decoded once."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from rstyolo.imagery.headers import Header, check_pixels, open_with_gdal, read_header, unreadable
from rstyolo.imagery.stretch import band_numbers, colours_to_bgr8, with_range
from rstyolo.structures.imagery import Imagery

WindowLike = Sequence[int] | np.ndarray
"""x0, y0, x1, y1 in pixels, inside the image."""

_PATCH, _PATCHES_A_SIDE = 128, 8


class Raster(ABC):
    """An open image. One thread at a time may read it."""

    windowed = False  # whether it is read from the file a window at a time
    transform: Any = None  # the affine map from pixels to the map, if it is georeferenced
    crs: Any = None

    def __init__(self, path: Path, header: Header, imagery: Imagery) -> None:
        self.path, self.width, self.height, self.deep = path, header.width, header.height, header.deep
        self._imagery = imagery

    @abstractmethod
    def colours(self, window: WindowLike) -> np.ndarray:
        """Return the chosen bands as (H, W, 1 or 3), unstretched: 8-bit, or floats with NaN where there is no data."""

    def scattered_values(self) -> np.ndarray:
        """Return (N, bands) values from patches spread over the image."""
        xs, ys = (range(0, side, max(_PATCH, -(-side // _PATCHES_A_SIDE))) for side in (self.width, self.height))
        windows = [(x, y, min(x + _PATCH, self.width), min(y + _PATCH, self.height)) for y in ys for x in xs]
        return np.concatenate([patch.reshape(-1, patch.shape[2]) for patch in map(self.colours, windows)])

    @cached_property
    def imagery(self) -> Imagery:
        """The stretch in use: the one given or, for a deep image without one, its own, the same for every window."""
        if self.deep and self._imagery.low is None:
            return with_range(self._imagery, self.scattered_values())
        return self._imagery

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


class _Decoded(Raster):
    def __init__(self, path: Path, header: Header, imagery: Imagery) -> None:
        super().__init__(path, header, imagery)
        self._ready = not header.deep and imagery.bands is None
        flags = cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION if self._ready else cv2.IMREAD_UNCHANGED
        try:
            pixels = cv2.imdecode(np.fromfile(path, np.uint8), flags)
        except (OSError, cv2.error) as error:
            raise unreadable(path, error) from None
        if pixels is None or pixels.shape[1::-1] != header.stored_size:
            raise unreadable(path, "it is damaged or cut short")
        self._pixels = np.atleast_3d(header.shown_pixels(pixels))
        self.deep, count = pixels.dtype != np.uint8, self._pixels.shape[2]
        order = (2, 1, 0, 3) if count >= 3 else (0, 1)  # OpenCV puts blue first
        self._channels = [order[band - 1] for band in band_numbers(count, imagery.bands, path)]

    def colours(self, window: WindowLike) -> np.ndarray:
        x0, y0, x1, y1 = window
        colours = self._pixels[y0:y1, x0:x1, self._channels]
        return colours.astype(np.float32) if self.deep else colours

    def read(self, window: WindowLike) -> np.ndarray:
        x0, y0, x1, y1 = window
        return self._pixels[y0:y1, x0:x1] if self._ready else super().read(window)


class _Windowed(Raster):
    windowed = True

    def __init__(self, path: Path, header: Header, imagery: Imagery, source: Any) -> None:
        super().__init__(path, header, imagery)
        self._source, self.crs = source, source.crs
        self.transform = None if source.transform.is_identity else source.transform
        meanings = [meaning.name for meaning in source.colorinterp]
        own = [meanings.index(colour) + 1 for colour in ("red", "green", "blue") if colour in meanings]
        self._bands = band_numbers(source.count, imagery.bands or (own if len(own) == 3 else None), path)
        self._masked = any(source.mask_flag_enums[band - 1][0].name != "all_valid" for band in self._bands)
        self._palette = None
        if meanings[0] == "palette" and not header.deep:
            entries = source.colormap(1)
            self._palette = np.array([entries.get(index, (0, 0, 0))[:3] for index in range(256)], np.uint8)

    def _fetch(self, method: Any, window: WindowLike) -> np.ndarray:
        x0, y0, x1, y1 = map(int, window)
        try:
            return np.moveaxis(method(self._bands, window=((y0, y1), (x0, x1))), 0, -1)
        except OSError:
            raise unreadable(self.path, "it is damaged or cut short") from None

    def colours(self, window: WindowLike) -> np.ndarray:
        values = self._fetch(self._source.read, window)
        if self._palette is not None:
            return self._palette[values[..., 0]]
        if not self.deep:
            return values
        if self._masked:
            values = np.where(self._fetch(self._source.read_masks, window), values, np.float32("nan"))
        return (abs(values) if np.iscomplexobj(values) else values).astype(np.float32, copy=False)

    def is_blank(self, window: WindowLike) -> bool:
        return self._masked and not self._fetch(self._source.read_masks, window).any()


@contextmanager
def open_raster(path: Path, imagery: Imagery | None = None) -> Iterator[Raster]:
    """Open any image, turned as its EXIF data says. Raises ``UserError``, naming it, if it cannot be read."""
    header, imagery = read_header(path), imagery or Imagery()
    if header.driver is None:
        yield _Decoded(path, header, imagery)
    else:
        with open_with_gdal(path, header.driver) as source:
            yield _Windowed(path, header, imagery, source)


def read_image(path: Path, imagery: Imagery | None = None) -> np.ndarray:
    """Read an image as (H, W, 3) 8-bit BGR, turned as its EXIF data says. Raises ``UserError`` if it is unreadable."""
    with open_raster(Path(path), imagery) as raster:
        return raster.read_whole()
