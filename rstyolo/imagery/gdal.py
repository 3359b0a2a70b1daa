"""Opening rasters with GDAL, which would follow links in them to other hosts if it were let."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from rstyolo.imagery.filetypes import file_type, unreadable
from rstyolo.utils.limits import MAX_VRT_DEPTH

_SETTINGS = {
    "GDAL_DISABLE_READDIR_ON_OPEN": "TRUE",  # listing a large folder for each file is quadratic
    "GDAL_ERROR_ON_LIBJPEG_WARNING": "TRUE",
    "GDAL_VRT_ENABLE_PYTHON": "NO",
    # Links are checked before a file is opened. These stop any request that the check does not foresee.
    "CPL_VSIL_CURL_ALLOWED_FILENAME": "none",
    "GDAL_HTTP_PROXY": "none://",
    "GDAL_HTTPS_PROXY": "none://",
}
_LINK_NAMES = ("sourcefilename", "sourcedataset", "dempath")
_OPENING = threading.Lock()  # warning filters are shared by all threads


def gdal_settings() -> AbstractContextManager[Any]:
    """Return the context in which GDAL must open and read files."""
    import rasterio

    return rasterio.Env(**_SETTINGS)


def _local_file(owner: Path, name: str) -> Path:
    """Return the file that a link in ``owner`` names: relative to ``owner``, or else to the working folder."""
    on_share = name.startswith(("//", "\\\\")) and Path(name).drive != owner.absolute().drive
    if on_share or "://" in name or name.startswith("/vsi"):
        raise unreadable(owner, f"it links to {name}, and only local files are read: copy that file here")
    for path in (owner.parent / name, Path(name)):
        if path.is_file():
            return path
    raise unreadable(owner, f"it links to {name}, which is not a file here")


def vrt_sources(vrt: Path) -> list[Path]:
    """Return the rasters that a VRT is made of. Raises ``UserError`` unless all its links are to local files."""
    try:
        root = ElementTree.parse(vrt).getroot()
    except (ElementTree.ParseError, OSError) as error:
        raise unreadable(vrt, error) from None
    sources = []
    for element in root.iter():
        # GDAL takes a setting from a child or from an attribute, in any case.
        settings = [(child.tag.rpartition("}")[2], child.text or "") for child in element] + list(element.items())
        files = [_local_file(vrt, value.strip()) for key, value in settings if key.lower() in _LINK_NAMES]
        if element.get("subClass") != "VRTRawRasterBand":  # whose file is bare pixels
            sources += files
    return list(dict.fromkeys(sources))


def _open(path: Path, driver: str) -> Any:
    import rasterio

    try:
        with _OPENING, gdal_settings(), warnings.catch_warnings():
            warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
            return rasterio.open(path.absolute(), driver=driver)
    except (rasterio.errors.RasterioError, ValueError) as error:
        raise unreadable(path, error) from None


def _companions(path: Path, source: Any) -> list[Path]:
    """Return a raster's masks and overviews in other files. GDAL opens those with any driver."""
    beside = [path.with_name(path.name + suffix) for suffix in (".msk", ".MSK", ".ovr", ".OVR")]
    found = [file for file in beside if file.is_file()]
    for key, name in source.tags(ns="OVERVIEWS").items():
        if key.upper() == "OVERVIEW_FILE":
            found.append(_local_file(path, name.removeprefix(":::BASE:::")))
    return found


@lru_cache(maxsize=4096)
def _check_linked(path: Path, modified: int, depth: int) -> None:
    """Check a file that another links to, once for each time that it was ``modified``."""
    if depth > MAX_VRT_DEPTH:
        raise unreadable(path, "it links to itself, or through too many other files")
    open_source(path, file_type(path), depth).close()


def open_source(path: Path, driver: str, depth: int = 0) -> Any:
    """Open a rasterio dataset with this driver alone, if all the files that it links to are local rasters."""
    for linked in vrt_sources(path) if driver == "VRT" else ():
        _check_linked(linked.absolute(), linked.stat().st_mtime_ns, depth + 1)
    source = _open(path, driver)
    try:
        for linked in _companions(path, source):
            _check_linked(linked.absolute(), linked.stat().st_mtime_ns, depth + 1)
    except BaseException:
        source.close()
        raise
    return source


@contextmanager
def open_with_gdal(path: Path, driver: str) -> Iterator[Any]:
    """Open a rasterio dataset for a block of code that runs under ``gdal_settings``."""
    with gdal_settings(), open_source(path, driver) as source:
        yield source
