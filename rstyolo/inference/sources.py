"""From ``source=`` to a list of things to read, each with a name of its own for its outputs."""

import glob
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from rstyolo.data.discovery.listing import entries
from rstyolo.data.formats.documents import read_lines
from rstyolo.imagery.headers import IMAGE_SUFFIXES
from rstyolo.imagery.stretch import to_bgr8
from rstyolo.inference.frames import Frame
from rstyolo.structures.imagery import Imagery
from rstyolo.utils import console
from rstyolo.utils.errors import UserError
from rstyolo.utils.files import unique_names

VIDEO_SUFFIXES = frozenset(
    {".asf", ".avi", ".gif", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".ts", ".webm", ".wmv"}
)
_STREAM = re.compile(r"(rtsps?|rtmps?|https?|tcp|udp|srt)://", re.IGNORECASE)


@dataclass(frozen=True)
class Source:
    """An image file or pixels in memory; or a video file, a camera's index or a stream's URL."""

    what: Any
    stem: str
    video: bool = False

    def read(self, imagery: Imagery) -> Frame:
        """Return the frame of a source that is no video."""
        if isinstance(self.what, Path):
            return Frame.read(self.what, imagery, self.stem)
        return Frame.of(as_bgr8(self.what, imagery), f"{self.stem}.jpg", stem=self.stem)


def as_bgr8(image: Any, imagery: Imagery) -> np.ndarray:
    """Return a PIL image, or an array in OpenCV's channel order, as the network sees it."""
    if isinstance(image, Image.Image):
        image = ImageOps.exif_transpose(image)
        return to_bgr8(np.asarray(image if image.mode[0] in "IF" else image.convert("RGB")), imagery)
    if image.ndim not in (2, 3) or not image.size or image.dtype.kind not in "uif" or image.shape[2:] > (64,):
        raise UserError(f"an image must be an (H, W) or (H, W, channels) array, not {image.dtype} {image.shape}")
    if image.dtype == np.uint8 and image.shape[2:] == (3,) and imagery.bands is None:
        return image
    if image.dtype != np.uint8 and imagery.low is None and image.min() >= 0 and 1 < image.max() <= 255:
        image = image.round().astype(np.uint8)  # an 8-bit picture in a wider type
    if image.shape[2:] in ((3,), (4,)):
        image = image[..., (2, 1, 0, 3)[: image.shape[2]]]
    return to_bgr8(image, imagery)


def _is_media(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES | VIDEO_SUFFIXES


def _in_folder(folder: Path) -> list[Path]:
    """Return a folder's own images and videos or, if it has none, those of the folders in it."""
    names, folders = entries(folder)
    if files := [folder / name for name in names if _is_media(Path(name))]:
        return files
    return [file for name in folders if not (folder / name).is_symlink() for file in _in_folder(folder / name)]


def _files(text: str, base: Path) -> list[Path]:
    path = Path(os.path.expanduser(text))  # noqa: PTH111  # never raises
    path = base / path if (base / path).exists() else path
    if path.is_dir():
        files = _in_folder(path)
        if files and files[0].parent == path and any(_in_folder(path / name) for name in entries(path)[1]):
            console.note(f"The folders inside {path} are left out; source='{path}/**/*' takes them too")
    elif path.exists():
        files = [path]
    elif glob.has_magic(text):
        found = map(Path, sorted(glob.glob(str(path), recursive=True)))  # noqa: PTH207  # the pattern may be absolute
        files = [file for file in found if _is_media(file) and file.is_file()]
    else:
        raise UserError(f"source={text} does not exist")
    if not files:
        raise UserError(f"source={text} holds no images or videos")
    return files


def _expanded(source: Any, base: Path | None = None) -> list[Source]:
    if isinstance(source, list | tuple) or getattr(source, "ndim", 0) == 4:
        return [each for item in source for each in _expanded(item, base)]
    if isinstance(source, np.ndarray | Image.Image):
        return [Source(source, "image")]
    if not isinstance(source, str | int | os.PathLike):
        raise UserError("source= is needed: an image, folder, glob, list file, video, camera index or stream URL")
    text = str(source)
    if text.isdecimal() and not Path(text).exists():
        return [Source(int(text), f"camera{text}", video=True)]
    if _STREAM.match(text):
        return [Source(text, "stream", video=True)]
    if base is None and text.lower().endswith(".txt") and Path(text).is_file():
        return _expanded(list(filter(None, map(str.strip, read_lines(Path(text))))), Path(text).parent)
    return [Source(file, file.stem, file.suffix.lower() in VIDEO_SUFFIXES) for file in _files(text, base or Path())]


def find_sources(source: Any) -> list[Source]:
    """List what ``source`` names, in order."""
    found = _expanded(source)
    if not found:
        raise UserError("source= names nothing")
    return [replace(each, stem=stem) for each, stem in zip(found, unique_names(s.stem for s in found), strict=True)]
