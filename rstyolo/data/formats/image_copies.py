"""Copying an image into a converted dataset, with the files that it needs."""

import shutil
from pathlib import Path

from rstyolo.imagery.filetypes import world_file_endings
from rstyolo.imagery.gdal import open_with_gdal


def copy_suffix(image: Path) -> str:
    """Return the suffix of an image's copy. A VRT only points to other files, so its pixels go into a GeoTIFF."""
    return ".tif" if image.suffix.lower() == ".vrt" else image.suffix


def _sidecar_endings(suffix: str) -> set[str]:
    """Return what follows the stem in the names of an image's world file, CRS, header and mask."""
    endings = (*world_file_endings(suffix), ".prj", ".hdr", f"{suffix}.hdr", f"{suffix}.aux.xml", f"{suffix}.msk")
    return {spelling for ending in endings for spelling in (ending, ending.lower(), ending.upper())}


def copy_image(image: Path, copy: Path) -> None:
    """Copy an image to a path that has its ``copy_suffix``."""
    if image.suffix.lower() == ".vrt":
        import rasterio.shutil

        with open_with_gdal(image, "VRT") as source:
            rasterio.shutil.copy(source, copy, driver="GTiff", tiled=True, compress="deflate", bigtiff="if_safer")
        return
    shutil.copyfile(image, copy)
    for ending in _sidecar_endings(image.suffix):
        sidecar = image.with_name(image.stem + ending)
        if sidecar.is_file():
            shutil.copyfile(sidecar, copy.with_name(copy.stem + ending))
