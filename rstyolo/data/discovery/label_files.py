"""The files that may hold a dataset's labels: those named after one image, and those that describe many."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from rstyolo.data.discovery.image_names import ImageIndex, image_stems
from rstyolo.data.discovery.label_folders import label_folders, shared_label_folders, ultralytics_folder
from rstyolo.data.discovery.listing import entries, split_word, stem_and_suffix
from rstyolo.data.discovery.spec import DatasetSpec
from rstyolo.data.discovery.videos import video_frame
from rstyolo.data.formats.registry import SUFFIXES


@dataclass(frozen=True, eq=False)
class FileGroup:
    """The files with one suffix in one folder that are named after the images of one folder."""

    folder: Path
    suffix: str
    image_folder: Path
    files: dict[Path, Path]  # by image
    stated: bool  # the YAML's annotations: names the place

    @property
    def in_ultralytics_folder(self) -> bool:
        """Whether they lie where Ultralytics would look."""
        return self.folder == ultralytics_folder(self.image_folder)


def _may_hold_labels_too(area_file: Path) -> bool:
    """Tell a GeoPackage that has another polygon layer beside that of the area of interest."""
    if area_file.suffix.lower() != ".gpkg" or not area_file.is_file():
        return False
    from rstyolo.data.formats.layers import polygon_layers

    return len(polygon_layers(area_file)) > 1


class LabelFiles:
    """Lists the candidates by their names and places."""

    def __init__(self, spec: DatasetSpec, splits: dict[str, list[Path]]) -> None:
        self._spec = spec
        self._area_file = spec.aoi if spec.aoi and not _may_hold_labels_too(spec.aoi) else None
        self.entries = cache(entries)
        self._stated: dict[Path, list[Path]] = {}  # by image folder: the places that the YAML names
        images = defaultdict(list)
        for split, members in splits.items():
            stated = self._stated_places(split)
            for image in members:
                folder = image.parent
                images[folder].append(image)
                self._stated.setdefault(folder, stated)
        self._has_images = bool(images)
        self._images = {
            folder: ImageIndex(own) for folder, own in images.items() if folder.is_dir() and not video_frame(own[0])
        }

    def _stated_places(self, split: str) -> list[Path]:
        return [place for place in self._spec.annotations.get(split, ()) if place.exists()]

    def _files_at(self, places: Iterable[Path]) -> Iterator[Path]:
        """Yield the files with a label suffix in some folders. A place that is a file stands for itself."""
        for place in dict.fromkeys(places):
            folder, names = (place, self.entries(place)[0]) if place.is_dir() else (place.parent, [place.name])
            for name in names:
                if stem_and_suffix(name)[1] in SUFFIXES and folder / name != self._area_file:
                    yield folder / name

    def groups(self) -> list[FileGroup]:
        """Return the files that are named after images."""
        groups = []
        for image_folder, index in self._images.items():
            stated = self._stated[image_folder]
            files: dict[tuple[Path, str], dict[Path, Path]] = defaultdict(dict)
            for path in self._files_at(stated or label_folders(image_folder, self._spec.root, self.entries)):
                stem, suffix = stem_and_suffix(path.name)
                for image in index.with_stem(image_stems(stem)):
                    files[path.parent, suffix].setdefault(image, path)
            groups += [
                FileGroup(folder, suffix, image_folder, own, bool(stated)) for (folder, suffix), own in files.items()
            ]
        return groups

    def shared_files(self, taken: set[Path]) -> dict[Path, list[ImageIndex]]:
        """Return the files, other than those ``taken``, that may describe many images; with those images by folder."""
        if not self._has_images:
            paths = self._files_near(self._spec.root, self._stated_places("train"))
            return {path: [] for path in paths if path not in taken}
        images = defaultdict(list)
        for folder, index in self._images.items():
            for path in self._files_near(folder, self._stated[folder]):
                if path not in taken:
                    images[path].append(index)
        return images

    def _files_near(self, folder: Path, stated: list[Path]) -> Iterator[Path]:
        """Yield the stated files or else those near a folder of images, unless they are named for another split."""
        if stated:
            yield from self._files_at(stated)
            return
        root = self._spec.root
        split = split_word(folder.relative_to(root).parts if folder.is_relative_to(root) else [folder.name])
        places = [*label_folders(folder, root, self.entries), *shared_label_folders(folder, root, self.entries)]
        for path in self._files_at(places):
            own_split = split_word([path.name] if path.parent == root else [path.parent.name, path.name])
            if split is None or own_split in (None, split):
                yield path
