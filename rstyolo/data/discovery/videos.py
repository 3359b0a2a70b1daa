"""Videos with CVAT's XML beside them. Their labelled frames are cached as images, outside the user's folder."""

import hashlib
import math
import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from rstyolo.data.discovery.image_names import image_stems
from rstyolo.data.discovery.listing import entries, stem_and_suffix
from rstyolo.data.formats import cvat
from rstyolo.data.formats.base import Annotation, LabelFile
from rstyolo.data.formats.documents import read_content
from rstyolo.data.formats.registry import format_named
from rstyolo.imagery.video.base import VIDEO_SUFFIXES
from rstyolo.imagery.video.reader import open_video
from rstyolo.utils import console
from rstyolo.utils.errors import UserError
from rstyolo.utils.files import atomic_write, cache_folder, normalize_name

_CACHE = "frames"
_VIDEO_NOTE = "video.path"  # in a folder of frames: where they came from
_JPEG_QUALITY = 95


class FrameOrigin(NamedTuple):
    """The video and the frame that a cached image shows."""

    video: Path
    number: int  # from 0


def is_video(path: Path) -> bool:
    """Tell a video by its suffix."""
    return path.suffix.lower() in VIDEO_SUFFIXES


def videos_at(place: Path, visited: frozenset[Path] = frozenset()) -> list[Path]:
    """Return a video itself, or the videos in a folder and below it. Links are followed, but not in circles."""
    if not place.is_dir():
        return [place] if is_video(place) and place.is_file() else []
    if place.resolve() in visited:
        return []
    files, folders = entries(place)
    videos = [place / name for name in files if stem_and_suffix(name)[1] in VIDEO_SUFFIXES]
    for name in folders:
        videos += videos_at(place / name, visited | {place.resolve()})
    return videos


def frame_name(video_stem: str, number: int) -> str:
    """Return the file name of a frame. Its stem is that of the frame's file in ``predict``'s ``labels``."""
    return f"{video_stem}_{number}.jpg"


def _starts_as_cvat(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return b"<annotations" in file.read(1024)
    return False


def label_file_of(video: Path) -> Path | None:
    """Return the CVAT XML beside a video: the one named after it, the one that names it, or the only one of each."""
    beside = [video.with_name(name) for name in entries(video.parent)[0]]
    files = [path for path in beside if path.suffix.lower() == ".xml" and _starts_as_cvat(path)]
    own_names = {normalize_name(video.stem), normalize_name(video.name)}
    named = [path for path in files if own_names.intersection(image_stems(path.stem))]
    if named:
        return named[0]
    is_only_video = sum(map(is_video, beside)) == 1
    fitting = []
    for path in files:
        root = read_content(path)
        source = (root.findtext("meta//source") or "").strip()
        image_frames = {cvat.frame_number(image) for image in root.findall("image")} - {None}
        has_frames = root.find("track") is not None or bool(image_frames)
        if has_frames and (is_only_video or normalize_name(source) == normalize_name(video.name)):
            fitting.append(path)
    if len(fitting) > 1:
        raise UserError(f"{fitting[0]} and {fitting[1]} may both describe {video.name}: name one {video.stem}.xml")
    return fitting[0] if fitting else None


def read_video_labels(label_file: Path, labels: str | None) -> dict[int, Annotation]:
    """Return the annotation of each frame that has a box, by the frame's number. ``labels`` may name a convention."""
    reader = format_named(labels if labels and labels.startswith("cvat") else "cvat")
    annotations = reader.read(LabelFile(label_file, read_content(label_file)))
    return {each.frame: each for each in annotations if each.frame is not None and len(each.corners)}


def encode_frame(pixels: np.ndarray) -> bytes:
    """Return (H, W, 3) BGR pixels as a JPEG file."""
    return cv2.imencode(".jpg", pixels, (cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY))[1].tobytes()


def _cache_of(video: Path) -> Path:
    """Return the folder of a video's frames. A video that changes gets a new one."""
    status = video.stat()
    identity = os.fsencode(f"{video} {status.st_size} {status.st_mtime_ns}")
    folder = cache_folder(_CACHE) / hashlib.sha256(identity).hexdigest()[:16]
    if not (folder / _VIDEO_NOTE).is_file():
        with atomic_write(folder / _VIDEO_NOTE) as scratch:
            scratch.write_bytes(os.fsencode(video))
    return folder


def _cached_frames(video: Path, numbers: list[int]) -> list[Path]:
    """Return the files of some frames. One that cannot be decoded has no file, and is reported as unreadable later."""
    folder = _cache_of(video)
    paths = {number: folder / frame_name(video.stem, number) for number in numbers}
    missing = {number for number, path in paths.items() if not path.is_file()}
    if missing:
        last = max(missing)
        with open_video(video) as opened, console.progress(f"Taking frames from {video.name}", len(missing)) as advance:
            for frame in opened.frames(math.gcd(*missing) or 1):
                if frame.index in missing:
                    with atomic_write(paths[frame.index]) as scratch:
                        scratch.write_bytes(encode_frame(frame.pixels))
                    missing.remove(frame.index)
                    advance()
                if frame.index >= last:
                    break
    if missing:
        console.warn(
            f"{video} is damaged, or shorter than its labels: {len(missing)} frames are missing, from {min(missing)}"
        )
    return list(paths.values())


def _has_exported_frames(folder: Path) -> bool:
    """Tell whether CVAT's export came with the frames as images. Those are read then, and not the video."""
    places = [place for place in (folder, folder / "images") if place.is_dir()]
    return any(cvat.FRAME_NAME.fullmatch(name) for place in places for name in entries(place)[0])


def labelled_frames(place: Path, stride: int = 1) -> list[Path]:
    """Return as images the labelled frames of a video, or of a folder's videos, whose numbers ``stride`` divides."""
    frames = []
    for video in videos_at(place):
        label_file = label_file_of(video)
        if label_file is None and place == video:
            raise UserError(f"{video} has no labels: export them from CVAT, and put {video.stem}.xml beside it")
        if label_file is None or (place != video and _has_exported_frames(video.parent)):
            continue
        # Only the frames' numbers are needed here, and no convention changes those.
        numbers = sorted(read_video_labels(label_file, "cvat-upright"))
        chosen = [number for number in numbers if number % stride == 0]
        if not chosen:
            which = f" whose number is a multiple of vid_stride={stride}" if numbers else ""
            raise UserError(f"{label_file} has no box on any frame of {video.name}{which}")
        console.note(f"{video}: {len(numbers)} frames have boxes, and {len(chosen)} are used")
        frames += _cached_frames(video, chosen)
    return frames


@cache
def _video_of(folder: Path) -> Path | None:
    note = folder / _VIDEO_NOTE
    return Path(os.fsdecode(note.read_bytes())) if note.is_file() else None


def video_frame(image: Path) -> FrameOrigin | None:
    """Return where an image from ``labelled_frames`` came from; None for any other image."""
    if image.parent.parent.name != _CACHE:
        return None
    video = _video_of(image.parent)
    return FrameOrigin(video, int(image.stem.rpartition("_")[2])) if video else None
