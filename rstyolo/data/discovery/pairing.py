"""Which label files describe which images, and in which format."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from rstyolo.data.discovery.label_folders import label_folders, set_folders, ultralytics_folder
from rstyolo.data.discovery.listing import entries, split_word, stem_and_suffix
from rstyolo.data.discovery.spec import DatasetSpec
from rstyolo.data.formats.base import Annotation, Format, LabelFile
from rstyolo.data.formats.documents import read_content
from rstyolo.data.formats.registry import SUFFIXES, expecting, format_named, recognise
from rstyolo.data.formats.rows import first_row
from rstyolo.data.problems import ProblemKind, Problems
from rstyolo.imagery.headers import IMAGE_SUFFIXES
from rstyolo.utils.errors import UserError
from rstyolo.utils.files import normalize_name
from rstyolo.utils.sampling import evenly_spaced

NAME_FILES = ("classes.txt", "obj.names", "classes.names", "labels.txt")
_NOT_LABELS = re.compile(r"(classes|labels|readme.*|license|notes|train|val|valid|test|trainval)\.")
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")  # Label Studio puts one before each file's name
_FILES_SNIFFED = 15


@dataclass
class _Shelf:
    """The files with one suffix in one folder that are named after images."""

    folder: Path
    suffix: str
    files: dict[Path, Path]  # by image
    format: Format | None = None


class Pairing:
    """Finds the labels of a data set's images. Files named after one image are read only when asked for."""

    def __init__(self, spec: DatasetSpec, splits: dict[str, list[Path]], problems: Problems) -> None:
        self._spec, self._problems, self._entries = spec, problems, cache(entries)
        self._folders: dict[Path, dict[str, list[Path]]] = {}  # images by folder, then by folded stem
        self._stated: dict[Path, list[Path]] = {}  # what the YAML's annotations key gives for each folder
        for split, images in splits.items():
            stated = [path for path in spec.annotations.get(split, ()) if path.exists()]
            for image in images:
                if (folder := image.parent) not in self._folders:
                    self._folders[folder], self._stated[folder] = defaultdict(list), stated
                if image not in (namesakes := self._folders[folder][normalize_name(image.stem)]):
                    namesakes.append(image)
        self._folders = {folder: stems for folder, stems in self._folders.items() if folder.is_dir()}
        self._files: dict[Path, Path] = {}
        self._records: dict[Path, list[Annotation]] = {}
        self.homeless: list[Annotation] = []  # records of whole-set files whose images were not found
        self.format = format_named(spec.labels) if spec.labels else None
        self._choose()

    def _shelves(self, folder: Path) -> Iterator[_Shelf]:
        stems, stated = self._folders[folder], self._stated[folder]
        for place in dict.fromkeys(stated or label_folders(folder, self._spec.root, self._entries)):
            shelf_folder, names = (place, self._entries(place)[0]) if place.is_dir() else (place.parent, [place.name])
            by_suffix: dict[str, dict[Path, Path]] = defaultdict(dict)
            for name in names:
                stem, suffix = stem_and_suffix(name)
                if suffix in SUFFIXES:
                    for image in next(filter(None, map(stems.get, _image_stems(stem))), ()):
                        by_suffix[suffix].setdefault(image, shelf_folder / name)
            yield from (_Shelf(shelf_folder, suffix, files) for suffix, files in by_suffix.items())

    def _sniff(self, shelf: _Shelf) -> Format | None:
        """Let a few files vote, so that one damaged file is reported rather than believed."""
        votes: Counter[Format] = Counter()
        doubts = []
        files = list(shelf.files.values())
        for path in [*evenly_spaced(files, _FILES_SNIFFED), None, *files]:
            if path is None and not votes:
                continue
            if path is None or votes.total() >= _FILES_SNIFFED:
                break
            try:
                content = read_content(path)
                if found := recognise(path, content):
                    votes[found] += 1
                elif shelf.suffix not in (".txt", ".gt") or first_row(content):
                    doubts.append(f"{path} is in no label format that rstyolo knows: name its format with labels=")
            except UserError as error:
                doubts.append(str(error))
        if not votes:
            self._doubts += doubts
        return votes.most_common(1)[0][0] if votes else None

    def _choose(self) -> None:
        """Settle on one format, and on one file for each image."""
        self._doubts: list[str] = []  # files that look like labels but cannot be told; faults if nothing else is found
        shelves = [(folder, shelf) for folder in self._folders for shelf in self._shelves(folder)]
        for _, shelf in shelves:
            shelf.format = self._sniff(shelf)
        forced, seen = self.format, {shelf.format for _, shelf in shelves} - {None}
        if not forced and self._spec.from_yaml:  # as in Ultralytics, whatever other exports lie about
            usual = (shelf.format for folder, shelf in shelves if shelf.folder == ultralytics_folder(folder))
            forced = next((found for found in usual if found and found.name.startswith("yolo")), None)
        named = {path for _, shelf in shelves for path in shelf.files.values()}
        sets = [] if forced and not forced.whole_set else list(self._set_files(named))
        found = {shelf.format: shelf.folder for _, shelf in shelves if shelf.format}
        if found:  # a folder nearby may hold another data set's export
            sets = [(known, file) for known, file in sets if _mentions_an_image(known, file)]
        found |= {known: file.path for known, file in sets}
        if not forced and len(found) > 1:
            listed = " and ".join(f"{known.name} ({where})" for known, where in found.items())
            raise UserError(f"{self._spec.source} has labels in several formats, {listed}: choose one with labels=")
        self.format = chosen = forced or next(iter(found), None)
        for doubt in self._doubts if chosen is None or (chosen.whole_set and chosen not in seen) else ():
            self._problems.add(ProblemKind.FAULT, doubt)
        if chosen:
            fitting = [pair for pair in shelves if pair[1].suffix in chosen.suffixes]
            self._take_shelves([pair for pair in fitting if chosen not in seen or pair[1].format in (chosen, None)])
            for known, file in sets:
                if known is chosen:
                    self._take_set(file)

    def _take_shelves(self, shelves: list[tuple[Path, _Shelf]]) -> None:
        claimed: dict[Path, set[str]] = defaultdict(set)  # stems of all the images that each label folder serves
        for folder, shelf in sorted(shelves, key=lambda pair: pair[1].folder != ultralytics_folder(pair[0])):
            for image, path in shelf.files.items():
                first = self._files.setdefault(image, path)
                if first is not path and not self._stated[folder] and first.parent != ultralytics_folder(folder):
                    raise self._two_files(image, first, path)
            claimed[shelf.folder].update(normalize_name(stem_and_suffix(name)[0]) for name in self._images_in(folder))
        owners: dict[Path, Path] = {}
        for image, path in self._files.items():
            if (other := owners.setdefault(path, image)) is not image and other.resolve() != image.resolve():
                self._problems.add(ProblemKind.FAULT, f"{path} could describe {other} or {image}: rename one of them")
        for folder, stems in claimed.items():
            for name in self._entries(folder)[0]:
                stem, suffix = stem_and_suffix(name)
                ours = self.format and suffix in self.format.suffixes and not self.format.whole_set
                if ours and stems.isdisjoint(_image_stems(stem)) and not _NOT_LABELS.match(name.lower()):
                    self._problems.add(ProblemKind.NO_IMAGE, folder / name)

    def _images_in(self, folder: Path) -> list[str]:
        return [name for name in self._entries(folder)[0] if stem_and_suffix(name)[1] in IMAGE_SUFFIXES]

    def _two_files(self, image: Path, first: Path, second: Path) -> UserError:
        return UserError(
            f"{first} and {second} both describe {image.name}: keep one, or name the one to read, "
            "with annotations: in a data YAML"
        )

    def _set_files(self, named: set[Path]) -> Iterator[tuple[Format, LabelFile]]:
        """Yield the files that describe many images, each with the images that it may be about."""
        served: dict[Path, list[Path]] = defaultdict(list)
        root = self._spec.root
        stated = self._stated or {root: [path for path in self._spec.annotations.get("train", ()) if path.exists()]}
        for folder in self._folders or [root]:
            split = split_word(folder.relative_to(root).parts if folder.is_relative_to(root) else [folder.name])
            near = [*label_folders(folder, root, self._entries), *set_folders(folder, root, self._entries)]
            images = [image for namesakes in self._folders.get(folder, {}).values() for image in namesakes]
            for place in dict.fromkeys(stated[folder] or near):
                for name in self._entries(place)[0] if place.is_dir() else [""]:
                    if (name or place.name).lower().endswith(("json", ".xml")) and (path := place / name) not in named:
                        own = split_word([place.name if place != root else "", name])
                        if not (split and own and own != split) or stated[folder]:
                            served[path] += images
        for path, images in served.items():
            try:
                content = read_content(path)
            except UserError as error:
                self._doubts.append(str(error))
                continue
            if (known := recognise(path, content)) and known.whole_set:
                yield known, LabelFile(path, content, images)

    def _take_set(self, file: LabelFile) -> None:
        by_stem = defaultdict(list)
        for image in file.images:
            by_stem[normalize_name(image.stem)].append(image)
        for record in self._read(file):
            parts, stems = _named_in(record)
            best = _closest(next(filter(None, map(by_stem.get, stems)), []), parts, file.path)
            if not best:
                self.homeless.append(record)
            elif len(best) > 1:
                self._problems.add(ProblemKind.FAULT, f"{file.path}: {record.image} could be {best[0]} or {best[1]}")
            elif earlier := self._records.get(best[0], [None])[0] or self._files.get(best[0]):
                raise self._two_files(best[0], getattr(earlier, "file", earlier), file.path)  # type: ignore[arg-type]
            else:
                self._records[best[0]] = [record]

    def _read(self, file: LabelFile) -> list[Annotation]:
        assert self.format
        try:
            with expecting(file.path, f"{self.format.name} labels"):
                return self.format.read(file)
        except UserError as error:
            self._problems.add(ProblemKind.FAULT, error)
            return []

    def annotations(self, image: Path) -> list[Annotation] | None:
        """Return what is said about an image, or None if nothing is. Faults go to the problems."""
        if (path := self._files.get(image)) is None:
            return self._records.get(image)
        try:
            records = self._read(LabelFile(path, read_content(path), [image]))
        except UserError as error:
            self._problems.add(ProblemKind.FAULT, error)
            return []
        if self.format and self.format.whole_set and len(records) > 1:  # a file for all, named after one image
            self._problems.add(ProblemKind.FAULT, f"{path} describes several images but is named after one: rename it")
        return records

    def name_file(self) -> Path | None:
        """Return the list of class names that labelling tools leave beside YOLO labels, if there is one."""
        folders = [folder for path in list(self._files.values())[:1] for folder in list(path.parents)[:2]]
        files = (folder / name for folder in (*folders, self._spec.root) for name in NAME_FILES)
        return next((path for path in files if path.is_file()), None)


def _image_stems(stem: str) -> tuple[str, ...]:
    """The stems of the images that a label file may be named after: ``a``, ``gt_a`` and ``a.jpg`` all mean ``a``."""
    stem = normalize_name(stem)
    inner, suffix = stem_and_suffix(stem)
    return stem, stem.removeprefix("gt_"), inner if suffix in IMAGE_SUFFIXES else stem


def _named_in(record: Annotation) -> tuple[Sequence[str], list[str]]:
    """Return the parts of the path or URL by which a record names its image, and the stems that it may mean."""
    parts = PurePosixPath(normalize_name(str(record.image)).replace("\\", "/")).parts or ("",)
    decoded = normalize_name(unquote(parts[-1].split("?d=")[-1].split("?")[0])).rpartition("/")[2]
    names = parts[-1], decoded, _UPLOAD_PREFIX.sub("", decoded)
    return parts, [stem for name in names for stem in (stem_and_suffix(name)[0], name)]


def _mentions_an_image(known: Format, file: LabelFile) -> bool:
    stems = {normalize_name(image.stem) for image in file.images}
    with suppress(UserError), expecting(file.path, known.name):
        return any(not stems.isdisjoint(_named_in(record)[1]) for record in known.read(file))
    return False


def _closest(images: Sequence[Path], parts: Sequence[str], file: Path) -> list[Path]:
    """Return the images whose paths end most like ``parts`` and, of those, lie nearest to the label file."""

    def shared(a: Sequence[str], b: Sequence[str]) -> int:
        return next((index for index, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))

    ranks = [
        (shared([*map(normalize_name, image.parts)][::-1], parts[::-1]), shared(image.parts, file.parts))
        for image in images
    ]
    best = max(ranks, default=None)
    return [image for image, rank in zip(images, ranks, strict=True) if rank == best]
