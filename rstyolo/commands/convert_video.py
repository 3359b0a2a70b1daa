"""The part of ``rstyolo convert`` that takes frames from videos, and writes their tracks for CVAT."""

import math
import re
import shutil
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from rstyolo.data.discovery.listing import images_under
from rstyolo.data.discovery.videos import encode_frame, frame_name, label_file_of, videos_at
from rstyolo.data.formats import cvat_tracks
from rstyolo.data.formats.base import NO_TRACK
from rstyolo.data.formats.predictions import files_by_stem, read_rows
from rstyolo.data.formats.writing import OutputImage, Split
from rstyolo.data.records import Labels, Sample
from rstyolo.imagery.video.reader import open_video
from rstyolo.options.convert import ConvertOptions
from rstyolo.utils import console
from rstyolo.utils.errors import UserError
from rstyolo.utils.files import normalize_name, unique_names
from rstyolo.utils.run_folder import RECORD


def videos_without_labels(options: ConvertOptions) -> list[Path]:
    """Return the videos that ``data=`` names, if it names nothing else and no labels of theirs are to be read."""
    if not options.data:
        return []
    data = Path(options.data).expanduser()
    videos = videos_at(data)
    if not videos or (data.is_dir() and images_under(data)):
        return []
    if options.predictions or not any(map(label_file_of, videos)):
        return videos
    return []


def predictions_by_frame(folder: Path, video_stem: str) -> dict[int, Path]:
    """Return a video's files of predictions by frame, from 0."""
    pattern = re.compile(re.escape(normalize_name(video_stem)) + r"_(\d+)")
    matches = {path: pattern.fullmatch(stem) for stem, path in files_by_stem(folder).items()}
    files = {int(match[1]): path for path, match in matches.items() if match}
    is_our_run = (folder / RECORD).exists() or (folder.absolute().parent / RECORD).exists()
    if is_our_run or not files or 0 in files:
        return files
    console.note(f"{folder} is not a run folder of this rstyolo, so its frames are counted from 1, as in Ultralytics")
    return {number - 1: path for number, path in files.items()}


def has_track_ids(files: dict[int, Path]) -> bool:
    """Tell the predictions of ``track`` from those of ``predict``."""
    rows = [read_rows(path, (1, 1), None) for path in files.values()]
    if any((each.track_ids != NO_TRACK).any() for each in rows):
        return True
    if files and all((each.scores == 1).all() for each in rows):
        folder = next(iter(files.values())).parent
        raise UserError(f"the rows in {folder} end in 1, which may be a score or a track id: track with save_conf")
    return False


def _output_frame(video: Path, number: int, path: Path, pixels: np.ndarray) -> OutputImage:
    height, width = pixels.shape[:2]
    return OutputImage(Sample(path, width, height, Labels.empty()), path.name, video=video, frame=number)


def listed_frames(video: Path, stem: str, numbers: list[int]) -> list[OutputImage]:
    """Return some frames of a video without taking their pixels, for a tool that opens the video itself."""
    with open_video(video) as opened:
        first = next(opened.frames())
    return [_output_frame(video, number, Path(frame_name(stem, number)), first.pixels) for number in numbers]


def take_frames(video: Path, stem: str, stride: int, folder: Path, save: bool) -> tuple[list[OutputImage], bool]:
    """Write every ``stride``-th frame into a folder. Returns them, and whether any were lost to damage."""
    folder.mkdir(parents=True, exist_ok=True)
    frames = []
    with open_video(video) as opened:
        total = math.ceil(opened.count / stride) if opened.count else None
        with console.progress(f"Taking frames from {video.name}", total) as advance:
            for frame in opened.frames(stride):
                path = folder / frame_name(stem, frame.index)
                if save:
                    path.write_bytes(encode_frame(frame.pixels))
                frames.append(_output_frame(video, frame.index, path, frame.pixels))
                advance()
    for loss in opened.losses:
        console.warn(loss)
    return frames, bool(opened.losses)


def _is_tracked(image: OutputImage) -> bool:
    track_ids = image.sample.labels.track_ids
    return track_ids is not None and bool((track_ids != NO_TRACK).any())


def _frame_count(video: Path) -> int:
    with open_video(video) as opened:
        return opened.count or 1 + max(frame.index for frame in opened.frames())


def write_tracked_videos(split: Split, copy_videos: bool) -> list[OutputImage]:
    """Write each video that has tracks to ``videos/<split>``, with CVAT's XML beside it. Returns the other images."""
    tracked = {image.video for image in split.images if image.video and _is_tracked(image)}
    frames: dict[Path, list[OutputImage]] = defaultdict(list)
    for image in split.images:
        if image.video in tracked:
            frames[image.video].append(image)
    for video, stem in zip(frames, unique_names(video.stem for video in frames), strict=True):
        place = f"videos/{split.name}/{stem}"
        cvat_tracks.write(
            replace(split, images=frames[video]), f"{place}.xml", stem + video.suffix, _frame_count(video)
        )
        if copy_videos:
            shutil.copyfile(video, split.root / f"{place}{video.suffix}")
    return [image for image in split.images if image.video not in tracked]
