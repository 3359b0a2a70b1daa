"""From ``source=`` to a list of things to read, each with a name of its own for its outputs."""

import csv
import glob
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import unquote

import numpy as np
from PIL import Image

from rstyolo.data.discovery.listing import entries, images_among
from rstyolo.data.formats.documents import read_lines
from rstyolo.imagery.arrays import as_bgr8
from rstyolo.imagery.headers import later_pages, read_header
from rstyolo.imagery.rasters import read_image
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
_DOWNLOAD_SECONDS = 30
_DOWNLOAD_BYTES = 2**28


@dataclass(frozen=True)
class Source:
    """One image or video to read."""

    location: Path | str | int | None  # a file, an address or a camera's index; None for an image in memory
    stem: str  # names its output files
    is_video: bool = False
    image: np.ndarray | Image.Image | None = None

    @property
    def name(self) -> str:
        """As it is shown to people: never with a password."""
        return f"{self.stem}.jpg" if self.location is None else redact(str(self.location))

    @property
    def image_file(self) -> Path | None:
        """Its path, if it is an image file."""
        return self.location if isinstance(self.location, Path) and not self.is_video else None

    def read(self, imagery: Imagery) -> Frame:
        """Return the frame of a source that is no video."""
        if path := self.image_file:
            if path.suffix.lower() in (".tif", ".tiff") and (header := read_header(path)).pages > 1:
                console.warn(later_pages(path, header))
            return Frame.read(path, imagery, self.stem)
        pixels = _download_image(str(self.location), imagery) if self.image is None else as_bgr8(self.image, imagery)
        return Frame.of(pixels, self.name, stem=self.stem)


def _download_image(address: str, imagery: Imagery) -> np.ndarray:
    from http.client import HTTPException
    from urllib.request import urlopen

    try:
        with urlopen(address, timeout=_DOWNLOAD_SECONDS) as response:
            if response.headers.get_content_maintype() == "multipart":
                raise UserError(f"{address} is a stream with the name of an image: add #stream to the address")
            content = response.read(_DOWNLOAD_BYTES)
    except (OSError, ValueError, HTTPException) as error:
        raise UserError(f"{address} cannot be read: {error}") from None
    with TemporaryDirectory() as folder:
        path = Path(folder, "image")
        path.write_bytes(content)
        try:
            return read_image(path, imagery)
        except UserError as error:
            raise UserError(str(error).replace(str(path), address)) from None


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


def _media_among(files: list[Path]) -> list[Path]:
    """Return the images and videos. Images of a kind that is not read are among them, to be named as skipped."""
    images = set(images_among(files))
    return [file for file in files if file in images or file.suffix.lower() in VIDEO_SUFFIXES]


def _in_folder(folder: Path) -> list[Path]:
    """Return a folder's own images and videos or, if it has none, those of the folders in it."""
    names, folders = entries(folder)
    if files := _media_among([folder / name for name in names]):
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
        files = _media_among([file for file in found if file.is_file()])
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
