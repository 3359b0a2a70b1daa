"""From ``source=`` to a list of things to read, each with a name of its own for its outputs."""

import csv
import glob
import io
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
from PIL import Image, ImageOps

from rstyolo.data.discovery.listing import entries
from rstyolo.data.formats.documents import read_lines
from rstyolo.imagery.headers import IMAGE_SUFFIXES
from rstyolo.imagery.stretch import to_bgr8
from rstyolo.imagery.video.base import VIDEO_SUFFIXES
from rstyolo.inference.frames import Frame
from rstyolo.structures.imagery import Imagery
from rstyolo.utils import console
from rstyolo.utils.errors import UserError, redact
from rstyolo.utils.files import normalize_name, safe_names, unique_names

_ADDRESS = re.compile(r"(rtsps?|rtmps?|https?|tcp|udp|srt)://", re.IGNORECASE)
_WEB_IMAGE = re.compile(r"https?://[^/@?]+/(?:[^?#]*/)?([^/?#]+)\.(?:jpe?g|png|bmp|webp)(?:[?#]|$)", re.IGNORECASE)
_YOUTUBE = re.compile(r"https?://([\w-]+\.)*(youtube\.com|youtu\.be)/", re.IGNORECASE)
_LIST_SUFFIXES = (".txt", ".csv", ".streams")
_UNREAD_SUFFIXES = frozenset({".heic", ".heif", ".avif", ".dng", ".jxl", ".raw", ".cr2", ".nef", ".arw"})
_MEDIA_SUFFIXES = IMAGE_SUFFIXES | VIDEO_SUFFIXES | _UNREAD_SUFFIXES  # the last are listed to be named as skipped
_DOWNLOAD_SECONDS = 30
_DOWNLOAD_BYTES = 2**28


@dataclass(frozen=True)
class Source:
    """One image or video to read."""

    location: Path | str | int | None  # a file, an address or a camera's index; None for an image in memory
    stem: str  # names its output files
    is_video: bool = False
    image: np.ndarray | Image.Image | None = None

    def read(self, imagery: Imagery) -> Frame:
        """Return the frame of a source that is no video."""
        if isinstance(self.location, Path):
            return Frame.read(self.location, imagery, self.stem)
        if isinstance(self.location, str):
            return Frame.of(as_bgr8(_download_image(self.location), imagery), redact(self.location), stem=self.stem)
        return Frame.of(as_bgr8(self.image, imagery), f"{self.stem}.jpg", stem=self.stem)


def _download_image(address: str) -> Image.Image:
    from http.client import HTTPException
    from urllib.request import urlopen

    try:
        with urlopen(address, timeout=_DOWNLOAD_SECONDS) as response:
            if response.headers.get_content_maintype() == "multipart":
                raise UserError(f"{address} is a stream with the name of an image: add #stream to the address")
            image = Image.open(io.BytesIO(response.read(_DOWNLOAD_BYTES)))
        image.load()
    except (OSError, ValueError, HTTPException, Image.DecompressionBombError) as error:
        reason = "it is not an image" if isinstance(error, Image.UnidentifiedImageError) else error
        raise UserError(f"{address} cannot be read: {reason}") from None
    return image


def _tensor_images(tensor: Any) -> np.ndarray:
    """Return a torch tensor, (B, C, H, W) or (C, H, W), RGB from 0 to 1, as (B, H, W, 3) 8-bit BGR."""
    values = tensor.detach().cpu().float().numpy()
    if values.ndim not in (3, 4) or values.shape[-3] not in (1, 3) or not values.size:
        raise UserError(f"a tensor must be (B, 3, H, W) or (3, H, W), RGB from 0 to 1, not {values.shape}")
    if tensor.is_floating_point() and values.max() < 2:  # with higher values, it is 0 to 255 already
        values = values * 255
    rgb = values.reshape(-1, *values.shape[-3:]).transpose(0, 2, 3, 1)
    bgr = np.broadcast_to(rgb[..., ::-1], (*rgb.shape[:3], 3))
    return np.nan_to_num(bgr).round().clip(0, 255).astype(np.uint8, order="C")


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
    return path.suffix.lower() in _MEDIA_SUFFIXES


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


def _address_source(address: str) -> Source:
    if _YOUTUBE.match(address):
        raise UserError("YouTube pages cannot be read: download the video, and give the file as source=")
    if (image := _WEB_IMAGE.match(address)) and not address.endswith("#stream"):
        return Source(address, safe_names([unquote(image[1])])[0])
    return Source(address, "stream", is_video=True)


def _listed(path: Path) -> list[str]:
    """Return the entries of a list file: one a line or, in a CSV, one a cell."""
    lines = read_lines(path)
    cells = [cell for row in csv.reader(lines) for cell in row] if path.suffix.lower() == ".csv" else lines
    return [cell.strip() for cell in cells if cell.strip()]


def _expand(source: Any, list_folder: Path | None = None) -> list[Source]:
    if hasattr(source, "detach"):
        source = _tensor_images(source)
    if isinstance(source, list | tuple) or getattr(source, "ndim", 0) == 4:
        return [each for item in source for each in _expand(item, list_folder)]
    if isinstance(source, np.ndarray | Image.Image):
        return [Source(None, "image", image=source)]
    if not isinstance(source, str | int | os.PathLike):
        raise UserError("source= is needed: an image, folder, glob, list file, video, camera index or stream URL")
    text = str(source)
    if _ADDRESS.match(text):
        return [_address_source(text)]
    if text.isdecimal() and not Path(text).exists():
        return [Source(int(text), f"camera{text}", is_video=True)]
    if text.partition(" ")[0] == "screen" and not Path(text).exists():
        raise UserError("source=screen is not supported: record the screen to a file, or send it as a stream")
    if list_folder is None and text.lower().endswith(_LIST_SUFFIXES) and Path(text).is_file():
        return _expand(_listed(Path(text)), Path(text).parent)
    files = _files(text, list_folder or Path())
    return [Source(file, file.stem, is_video=file.suffix.lower() in VIDEO_SUFFIXES) for file in files]


def find_sources(source: Any) -> list[Source]:
    """List what ``source`` names, in order, with stems that give no two outputs the same name."""
    sources = _expand(source)
    if not sources:
        raise UserError("source= names nothing")
    # The labels of frame 7 of a.mp4 would have the name of those of a_7.jpg.
    image_stems = (each.stem for each in sources if not each.is_video)
    numbered = {normalize_name(match[1]) for stem in image_stems if (match := re.fullmatch(r"(.*)_\d+", stem))}
    stems = [f"{s.stem}-video" if s.is_video and normalize_name(s.stem) in numbered else s.stem for s in sources]
    return [replace(each, stem=stem) for each, stem in zip(sources, unique_names(stems), strict=True)]
