"""A window of an image as a file of its own, with all its bands and its place on the map."""

from pathlib import Path

import cv2
import numpy as np

from rstyolo.imagery.gdal import open_with_gdal
from rstyolo.imagery.georeference import find_georeference
from rstyolo.imagery.headers import read_header
from rstyolo.imagery.rasters import decode
from rstyolo.utils.files import atomic_write


def save_cutout(image: Path, window: np.ndarray, stem: Path) -> Path:
    """Save an x0, y0, x1, y1 window at ``stem``, unless it is there: a VRT for a scene, and a PNG for a photograph."""
    header = read_header(image)
    as_vrt = bool(header.driver or find_georeference(image))
    path = stem.with_name(stem.name + (".vrt" if as_vrt else ".png"))
    if path.exists():
        return path
    x0, y0, x1, y1 = window.tolist()
    with atomic_write(path) as scratch:
        if as_vrt:
            import rasterio.shutil

            with open_with_gdal(image, header.file_type):  # checks its links, and keeps GDAL off the internet
                rasterio.shutil.copy(f"vrt://{image.resolve()}?srcwin={x0},{y0},{x1 - x0},{y1 - y0}", scratch, "VRT")
        else:
            _, encoded = cv2.imencode(".png", decode(image, header, all_bands=True)[y0:y1, x0:x1])
            scratch.write_bytes(encoded.data)
    return path
