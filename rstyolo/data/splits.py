"""Which images belong to which split, as a YAML or the folders' names say."""

from functools import cache
from pathlib import Path, PurePosixPath

from rstyolo.data.discovery.listing import SPLITS, images_under, split_word
from rstyolo.data.discovery.spec import DatasetSpec, absolute, exists
from rstyolo.data.discovery.videos import is_video, labelled_frames, video_frame
from rstyolo.data.formats.documents import read_lines
from rstyolo.data.problems import ProblemKind, Problems
from rstyolo.imagery.headers import IMAGE_SUFFIXES
from rstyolo.utils.files import normalize_name


def _listed_image(line: str, list_file: Path, root: Path) -> Path:
    """Find the image that a line of a list names.

    Where the path as written leads nowhere, its first folders are dropped: CVAT puts ``data/`` before every path, and
    a dataset may have moved since the list was written.
    """
    for base in (list_file.parent, root, Path.cwd()):
        if exists(image := absolute(line, base)):
            return image
    parts = PurePosixPath(line.replace("\\", "/")).parts
    for start in range(1, len(parts)):
        for base in (root, list_file.parent):
            if exists(image := base.joinpath(*parts[start:])):
                return image
    return absolute(line, list_file.parent)


def list_line(image: Path) -> str:
    """Return the line that names an image in a list. A frame is named by its video, since the cache may be cleared."""
    frame = video_frame(image)
    return f"{frame.video}#{frame.number}" if frame else str(image)


def _listed_images(spec: DatasetSpec, list_file: Path) -> list[Path]:
    known = [image for folder in spec.images if folder.is_dir() for image in images_under(folder)]
    by_stem = {normalize_name(image.stem): image for image in known}

    @cache
    def frames_of(video: str) -> dict[int, Path]:
        frames = labelled_frames(_listed_image(video, list_file, spec.root))
        return {origin.number: frame for frame in frames if (origin := video_frame(frame))}

    images = []
    for line in map(str.strip, read_lines(list_file)):
        video, _, number = line.rpartition("#")
        if normalize_name(line) in by_stem:
            images.append(by_stem[normalize_name(line)])
        elif is_video(Path(video)) and number.isdecimal():
            images.append(frames_of(video).get(int(number), absolute(line)))
        elif line and not line.startswith("#"):
            images.append(_listed_image(line, list_file, spec.root))
    return images


def _images_at(spec: DatasetSpec, place: Path) -> list[Path]:
    if not exists(place):
        return []
    if place.is_dir():
        return images_under(place) + labelled_frames(place, spec.vid_stride)
    if is_video(place):
        return labelled_frames(place, spec.vid_stride)
    if place.suffix.lower() in IMAGE_SUFFIXES:
        return [place]
    return _listed_images(spec, place)


def _folder_of(image: Path) -> Path:
    frame = video_frame(image)
    return (frame.video if frame else image).parent


def _by_folder_names(spec: DatasetSpec, problems: Problems) -> dict[str, list[Path]]:
    images = _images_at(spec, spec.root)
    folders = [_folder_of(image) for image in images]
    words = {folder: split_word(folder.relative_to(spec.root).parts) for folder in set(folders)}
    named = set(words.values()) - {None}
    unnamed = sorted(folder for folder, word in words.items() if word is None)
    if not named or (unnamed and len(named) == 1):  # one such word among other names is chance
        return {"train": images} if images else {}
    for folder in unnamed:
        problems.add(ProblemKind.NO_SPLIT, folder)
    by_split: dict[str, list[Path]] = {split: [] for split in SPLITS if split in named}
    for image, folder in zip(images, folders, strict=True):
        if split := words[folder]:
            by_split[split].append(image)
    return by_split


def split_images(spec: DatasetSpec, problems: Problems) -> tuple[dict[str, list[Path]], dict[str, list[Path]]]:
    """Return the images of each split that has any, and the places of each split that give none.

    A folder without splits comes whole, as "train".
    """
    if not spec.splits:
        return _by_folder_names(spec, problems), {}
    images: dict[str, list[Path]] = {}
    empty_places: dict[str, list[Path]] = {}
    for split, places in spec.splits.items():
        for place in places:
            if found := _images_at(spec, place):
                images.setdefault(split, []).extend(found)
            else:
                empty_places.setdefault(split, []).append(place)
    return {split: list(dict.fromkeys(members)) for split, members in images.items()}, empty_places
