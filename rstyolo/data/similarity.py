"""Images that are copies of one another, or nearly alike."""

import filecmp
import zlib
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from rstyolo.data.discovery.videos import video_frame
from rstyolo.data.tile_names import original_stem, scene_name
from rstyolo.imagery.headers import read_header
from rstyolo.imagery.jpeg import decode_jpeg
from rstyolo.imagery.rasters import open_raster
from rstyolo.imagery.stretch import colours_to_bgr8
from rstyolo.imagery.windows import PREVIEW_SIDE
from rstyolo.utils import console
from rstyolo.utils.errors import UserError
from rstyolo.utils.files import normalize_name
from rstyolo.utils.threads import parallel_map

_THUMBNAIL = 64
_SIGNATURE = 16  # cells a side: coarse, so that a camera may move a little between two frames
_SAME_PICTURE = 3  # grey levels by which saving a picture again can change a thumbnail's pixel
_ROWS_AT_ONCE = 512
_MOST_NAMESAKES = 8  # folders of frames all have a 0001.jpg, and each comparison decodes two images


def _thumbnail(image: Path) -> np.ndarray:
    pixels = None
    if read_header(image).file_type == "JPEG":
        pixels = decode_jpeg(image, image.read_bytes(), least_side=2 * _THUMBNAIL)
    if pixels is None:
        with open_raster(image) as raster:
            is_huge = raster.width * raster.height > PREVIEW_SIDE**2
            pixels = colours_to_bgr8(raster.mosaic(), raster.imagery) if is_huge else raster.read_whole()
    grey = cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY)
    return cv2.resize(grey, (_THUMBNAIL, _THUMBNAIL), interpolation=cv2.INTER_AREA).astype(np.float32)


def _signature(image: Path) -> np.ndarray:
    """Return a unit vector whose product with another's is the pictures' correlation; zeros for a blank picture."""
    cells = cv2.resize(_thumbnail(image), (_SIGNATURE, _SIGNATURE), interpolation=cv2.INTER_AREA).ravel()
    cells -= cells.mean()
    return cells / np.linalg.norm(cells) if cells.std() > 0.5 else np.zeros_like(cells)


def _scenes(images: Sequence[Path]) -> np.ndarray:
    """Number the images by the video or scene that they come from. Whole images may share a name by chance."""
    names = [normalize_name(scene_name(image.stem)) for image in images]
    cut_up = {name for name, image in zip(names, images, strict=True) if name != normalize_name(image.stem)}
    sources = []
    for name, image in zip(names, images, strict=True):
        if frame := video_frame(image):
            sources.append(str(frame.video))
        else:
            sources.append(name if name in cut_up else str(image))
    return np.unique(sources, return_inverse=True)[1]


def alike_groups(images: Sequence[Path], correlation: float) -> np.ndarray:
    """Return a group's number for each image.

    Images share one if they come from one scene or video, or their pictures correlate this well, also through others.
    """
    signatures = np.zeros((len(images), _SIGNATURE**2), np.float32)
    with console.progress("Comparing images", len(images)) as advance:
        for row, signature in enumerate(parallel_map(_signature, images)):
            signatures[row] = signature
            advance()
    groups = _scenes(images)
    for start in range(0, len(images), _ROWS_AT_ONCE):
        alike = signatures[start : start + _ROWS_AT_ONCE] @ signatures.T > correlation
        for row in alike[alike.sum(1) > 1]:
            joined = np.unique(groups[row])
            if len(joined) > 1:
                groups[np.isin(groups, joined)] = joined[0]
    return groups


def _middle_checksum(image: Path) -> int:
    """Tell apart most files of one size, as uncompressed images are, without reading them whole."""
    with image.open("rb") as file:
        file.seek(image.stat().st_size // 2)
        return zlib.crc32(file.read(2**14))


def _is_same_picture(image: Path, other: Path) -> bool:
    with suppress(UserError):
        thumbnail = _thumbnail(image)
        return bool(np.ptp(thumbnail) > 4 * _SAME_PICTURE and abs(thumbnail - _thumbnail(other)).max() <= _SAME_PICTURE)
    return False


def find_copies(images: Sequence[Path], originals: Sequence[Path]) -> dict[Path, Path]:
    """Return the original of each image that has one: the same bytes, or the same picture under the same stem."""
    sizes = {image: image.stat().st_size for image in images if image.is_file()}
    wanted_sizes = set(sizes.values())
    by_content: dict[tuple[int, int], list[Path]] = defaultdict(list)
    by_stem: dict[str, list[Path]] = defaultdict(list)
    for original in filter(Path.is_file, originals):
        by_stem[original_stem(original.stem)].append(original)
        if (size := original.stat().st_size) in wanted_sizes:
            by_content[size, _middle_checksum(original)].append(original)
    copies = {}
    for image, size in sizes.items():
        for original in by_content.get((size, _middle_checksum(image)), ()):
            if image == original or filecmp.cmp(image, original, shallow=False):
                copies[image] = original
                break
        for namesake in by_stem.get(original_stem(image.stem), [])[:_MOST_NAMESAKES]:
            if image not in copies and _is_same_picture(image, namesake):
                copies[image] = namesake
    return copies
