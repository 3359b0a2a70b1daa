"""Finding damage anywhere in an image file, as fast as its format allows."""

import hashlib
from contextlib import suppress
from pathlib import Path

from PIL import PngImagePlugin

from rstyolo.geometry.tiles import tile_windows
from rstyolo.imagery.gdal import vrt_sources
from rstyolo.imagery.headers import Header, read_header
from rstyolo.imagery.jpeg import decode_jpeg
from rstyolo.imagery.rasters import open_raster

_BLOCK = 2048


def file_state(path: Path, header: Header) -> str:
    """Return a text that changes whenever an image's pixels may have."""
    sources = vrt_sources(path) if header.file_type == "VRT" else []
    states = [file.stat() for file in (path, *sources)]
    return " ".join(f"{state.st_size}:{state.st_mtime_ns}:{state.st_ctime_ns}" for state in states)


def cache_key(path: Path, *settings: object) -> str:
    """Return a name for what is made from an image, as it is now, with these settings."""
    facts = (str(path.resolve()), file_state(path, read_header(path)), settings)
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:24]


def _checksums_hold(png: Path) -> bool:
    with suppress(OSError, SyntaxError, ValueError), PngImagePlugin.PngImageFile(png) as image:
        image.verify()
        return True
    return False


def check_image(path: Path, header: Header) -> None:
    """Raise ``UserError`` unless all of an image can be read."""
    if header.file_type == "PNG" and _checksums_hold(path):
        return
    if header.file_type == "JPEG" and decode_jpeg(path, path.read_bytes(), least_side=1) is not None:
        return
    with open_raster(path) as raster:
        raster.thorough = True
        for window in tile_windows(raster.width, raster.height, _BLOCK, 0):
            raster.colours(window)
