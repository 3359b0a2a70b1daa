"""Which labels belong to which image."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from rstyolo.data.discovery.image_names import ImageIndex, image_stems
from rstyolo.data.discovery.label_files import FileGroup, LabelFiles
from rstyolo.data.discovery.label_folders import ultralytics_folder
from rstyolo.data.discovery.listing import stem_and_suffix
from rstyolo.data.discovery.sniffing import FormatChooser, is_bookkeeping
from rstyolo.data.discovery.spec import DatasetSpec
from rstyolo.data.discovery.videos import label_file_of, read_video_labels, video_frame
from rstyolo.data.formats.base import Annotation, LabelFile
from rstyolo.data.formats.documents import read_content
from rstyolo.data.formats.registry import format_named
from rstyolo.data.problems import ProblemKind, Problems
from rstyolo.imagery.headers import IMAGE_SUFFIXES
from rstyolo.utils.errors import UserError
from rstyolo.utils.files import normalize_name

_NAME_FILES = ("classes.txt", "obj.names", "classes.names", "labels.txt")


def _described_twice(image: Path, first: Path, second: Path) -> UserError:
    if first == second:
        return UserError(f"{first} describes {image.name} twice: keep one of the two entries")
    advice = "keep one, or name the one to read, with annotations: in a data YAML"
    return UserError(f"{first} and {second} both describe {image.name}: {advice}")


class LabelIndex:
    """Finds the labels of a dataset's images. A file that is named after one image is read only when asked for."""

    def __init__(self, spec: DatasetSpec, splits: dict[str, list[Path]], problems: Problems) -> None:
        self._spec = spec
        self._problems = problems
        self._own_files: dict[Path, Path] = {}  # by image: the label file that is named after it
        self._annotations: dict[Path, Annotation] = {}  # by image: from files that describe many
        self.unmatched: list[Annotation] = []  # from such files, of images that were not found
        video_files = self._add_video_frames(image for images in splits.values() for image in images)
        self._label_files = LabelFiles(spec, splits)
        chosen = FormatChooser(spec, self._label_files, problems).choose(video_files)
        self.format = chosen.format or (format_named("cvat") if video_files else None)
        for group in sorted(chosen.groups, key=lambda group: not group.in_ultralytics_folder):
            self._add_group(group)
        self._report_files_with_two_images()
        if self.format and not self.format.many_images:
            self._report_files_without_images(chosen.groups)
        for file in chosen.shared_files:
            self._add_shared_file(file)

    def annotations(self, image: Path) -> list[Annotation] | None:
        """Return what is said about an image, or None if nothing is. Faults go to the problems."""
        if image in self._annotations:
            return [self._annotations[image]]
        path = self._own_files.get(image)
        if path is None:
            return None
        try:
            content = read_content(path)
        except UserError as error:
            self._problems.add(ProblemKind.FAULT, error)
            return []
        annotations = self._read(
            LabelFile(path, content, [image], class_field=self._spec.class_field, crs=self._spec.crs)
        )
        if self.format and self.format.many_images and len(annotations) > 1:
            self._problems.add(ProblemKind.FAULT, f"{path} describes several images but is named after one: rename it")
        return annotations

    def name_file(self) -> Path | None:
        """Return the list of class names that labelling tools leave beside YOLO labels, if there is one."""
        label_file = next(iter(self._own_files.values()), None)
        folders = [label_file.parent, label_file.parent.parent] if label_file else []
        files = (folder / name for folder in (*folders, self._spec.root) for name in _NAME_FILES)
        return next((path for path in files if path.is_file()), None)

    def _read(self, file: LabelFile) -> list[Annotation]:
        assert self.format
        try:
            return self.format.read(file)
        except UserError as error:
            self._problems.add(ProblemKind.FAULT, error)
            return []

    def _add_video_frames(self, images: Iterable[Path]) -> set[Path]:
        """Take the labels of those images that are frames of videos. Returns the files that hold them."""
        frames: dict[Path, dict[Path, int]] = defaultdict(dict)  # by video, then by image
        for image in images:
            origin = video_frame(image)
            if origin:
                frames[origin.video][image] = origin.number
        label_files = set()
        for video, numbers in frames.items():
            label_file = label_file_of(video)
            if label_file is None:
                raise UserError(f"{video} no longer has its CVAT XML beside it")
            label_files.add(label_file)
            annotations = read_video_labels(label_file, self._spec.labels)
            self._annotations |= {
                image: annotations[number] for image, number in numbers.items() if number in annotations
            }
        return label_files

    def _add_group(self, group: FileGroup) -> None:
        usual_folder = ultralytics_folder(group.image_folder)
        for image, path in group.files.items():
            first = self._own_files.setdefault(image, path)
            first_has_priority = group.stated or first.parent == usual_folder
            if first != path and not first_has_priority:
                raise _described_twice(image, first, path)

    def _add_shared_file(self, file: LabelFile) -> None:
        index = ImageIndex(file.images)
        for annotation in self._read(file):
            images = index.described_by(annotation)
            if not images:
                self.unmatched.append(annotation)
                continue
            image = images[0]
            if len(images) > 1:
                self._problems.add(
                    ProblemKind.FAULT, f"{file.path}: {annotation.image} could be {image} or {images[1]}"
                )
            elif image in self._annotations:
                raise _described_twice(image, self._annotations[image].file, file.path)
            elif image in self._own_files:
                raise _described_twice(image, self._own_files[image], file.path)
            else:
                self._annotations[image] = annotation

    def _report_files_with_two_images(self) -> None:
        first_images: dict[Path, Path] = {}
        for image, path in self._own_files.items():
            first = first_images.setdefault(path, image)
            if first != image and first.resolve() != image.resolve():
                self._problems.add(ProblemKind.FAULT, f"{path} could describe {first} or {image}: rename one of them")

    def _report_files_without_images(self, groups: list[FileGroup]) -> None:
        """An image counts even if it is in no split that was asked for."""
        assert self.format
        stems: dict[Path, set[str]] = defaultdict(set)  # by label folder: of all the images that it serves
        for group in groups:
            for name in self._label_files.entries(group.image_folder)[0]:
                stem, suffix = stem_and_suffix(name)
                if suffix in IMAGE_SUFFIXES:
                    stems[group.folder].add(normalize_name(stem))
        for folder, served in stems.items():
            for name in self._label_files.entries(folder)[0]:
                stem, suffix = stem_and_suffix(name)
                if suffix in self.format.suffixes and served.isdisjoint(image_stems(stem)) and not is_bookkeeping(name):
                    self._problems.add(ProblemKind.NO_IMAGE, folder / name)
