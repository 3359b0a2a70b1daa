"""Telling a dataset's label format from its files."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from rstyolo.data.discovery.image_names import ImageIndex
from rstyolo.data.discovery.label_files import FileGroup, LabelFiles
from rstyolo.data.discovery.spec import DatasetSpec
from rstyolo.data.formats.base import LabelFile
from rstyolo.data.formats.documents import read_content
from rstyolo.data.formats.registry import TEXT_SUFFIXES, LabelFormat, format_named, recognise
from rstyolo.data.formats.rows import first_line
from rstyolo.data.formats.yolo import choose_dialect
from rstyolo.data.problems import ProblemKind, Problems
from rstyolo.utils.errors import UserError
from rstyolo.utils.sampling import evenly_spaced

_FILES_SNIFFED = 15
_NOT_LABELS = re.compile(r"(classes|labels|readme.*|license|notes|train|val|valid|test|trainval|.*\.aux)\.\w+")


class SharedFile(NamedTuple):
    """A file that describes many images."""

    format: LabelFormat
    file: LabelFile


@dataclass(frozen=True)
class ChosenLabels:
    """The one format that is read, and its files."""

    format: LabelFormat | None
    groups: list[FileGroup]
    shared_files: list[LabelFile]


class _Vote(NamedTuple):
    format: LabelFormat | None
    contents: list[Any]  # of the files that were recognised
    complaints: list[str]  # about those that were not


def is_bookkeeping(name: str) -> bool:
    """Tell the files that lie among labels but are none, such as ``classes.txt``."""
    return bool(_NOT_LABELS.fullmatch(name.lower()))


def _not_understood(path: Path) -> str:
    return f"{path} is in no label format that rstyolo knows"


def _vote(group: FileGroup) -> _Vote:
    """Let a few files vote, so that one damaged file is reported rather than believed."""
    files = list(group.files.values())
    votes: Counter[LabelFormat] = Counter()
    contents = []
    complaints = []
    for paths in (evenly_spaced(files, _FILES_SNIFFED), files):  # all of them, if the few were empty
        for path in paths:
            try:
                content = read_content(path)
            except UserError as error:
                complaints.append(str(error))
                continue
            found = recognise(path, content)
            if found:
                votes[found] += 1
                contents.append(content)
            elif group.suffix not in TEXT_SUFFIXES or first_line(content):
                complaints.append(_not_understood(path))
            if votes.total() >= _FILES_SNIFFED:
                break
        if votes:
            return _Vote(votes.most_common(1)[0][0], contents, [])
    return _Vote(None, [], complaints)


def _names_an_image(shared: SharedFile) -> bool:
    index = ImageIndex(shared.file.images)
    with suppress(UserError):
        return any(index.described_by(annotation) for annotation in shared.format.read(shared.file))
    return False


class FormatChooser:
    """Settles on one format: the one that ``labels=`` names, or the only one that the files are in."""

    def __init__(self, spec: DatasetSpec, files: LabelFiles, problems: Problems) -> None:
        self._spec = spec
        self._files = files
        self._problems = problems
        self._votes = {group: _vote(group) for group in files.groups()}
        self._damaged: list[str] = []  # files that may describe many images, but cannot be parsed
        self._unknown: list[str] = []  # those that can, but are in no known format

    def choose(self, taken: set[Path]) -> ChosenLabels:
        """Return the format and its files, leaving out those ``taken``. Files that are not understood are reported."""
        found = {vote.format: group.folder for group, vote in self._votes.items() if vote.format}
        chosen = format_named(self._spec.labels) if self._spec.labels else self._format_as_in_ultralytics()
        shared = []
        if chosen is None or chosen.many_images:
            shared = self._shared_files(taken, with_text=bool(chosen) or not found)
        if found:  # a folder nearby may hold another dataset's export
            shared = [each for each in shared if _names_an_image(each)]
        found |= {each.format: each.file.path for each in shared}
        if chosen is None and len(found) > 1:
            listed = " and ".join(f"{known.name} ({where})" for known, where in found.items())
            raise UserError(f"{self._spec.source} has labels in several formats, {listed}: choose one with labels=")
        chosen = chosen or next(iter(found), None) or self._format_of_empty_files()
        groups = self._groups_of(chosen) if chosen else []
        shared_files = [each.file for each in shared if chosen and _same_files(chosen, each.format)]
        self._report(groups, has_labels=bool(groups or shared_files or taken))
        if chosen and chosen.name == "yolo":
            samples = [content for group in groups for content in self._votes[group].contents]
            dialect = choose_dialect(samples)
            if dialect == "yolo-polygon" or not self._spec.labels:
                chosen = format_named(dialect)
        return ChosenLabels(chosen, groups, shared_files)

    def _format_as_in_ultralytics(self) -> LabelFormat | None:
        """A YAML with YOLO labels in the usual place means those, whatever other exports lie about."""
        yolo = format_named("yolo")
        usual = (vote.format for group, vote in self._votes.items() if group.in_ultralytics_folder)
        return yolo if self._spec.from_yaml and yolo in usual else None

    def _format_of_empty_files(self) -> LabelFormat | None:
        """Text files without a row say that their images are empty, in whichever format."""
        votes = [vote for group, vote in self._votes.items() if group.suffix == ".txt"]
        is_in_doubt = self._damaged or any(vote.complaints for vote in self._votes.values())
        return format_named("yolo") if votes and not is_in_doubt else None

    def _shared_files(self, taken: set[Path], with_text: bool) -> list[SharedFile]:
        named = {path for group in self._votes for path in group.files.values()}
        shared = []
        for path, folders in self._files.shared_files(named | taken).items():
            is_text = path.suffix.lower() in TEXT_SUFFIXES
            if is_text and not with_text:
                continue
            try:
                content = read_content(path)
            except UserError as error:
                complaints = self._unknown if is_text else self._damaged
                complaints.append(str(error))
                continue
            known = recognise(path, content)
            if known and known.many_images:
                images = [image for index in folders for image in index.images]
                file = LabelFile(path, content, images, class_field=self._spec.class_field, crs=self._spec.crs)
                shared.append(SharedFile(known, file))
            elif known:
                self._unknown.append(f"{path} holds {known.name} labels, but is named after no image")
            elif not is_bookkeeping(path.name):
                self._unknown.append(_not_understood(path))
        return shared

    def _groups_of(self, chosen: LabelFormat) -> list[FileGroup]:
        """Return the groups to read in a format. Where no group was told to be in it, the user knows better."""
        fitting = {group: vote.format for group, vote in self._votes.items() if group.suffix in chosen.suffixes}
        recognised = [group for group, known in fitting.items() if known and _same_files(chosen, known)]
        if chosen.many_images:  # metadata beside a scene is no label file
            return recognised
        return [group for group, known in fitting.items() if not recognised or group in recognised or known is None]

    def _report(self, groups_read: list[FileGroup], has_labels: bool) -> None:
        unread = [vote for group, vote in self._votes.items() if group not in groups_read]
        complaints = [complaint for vote in unread for complaint in vote.complaints]
        for complaint in complaints:
            if has_labels:
                self._problems.add(ProblemKind.REMARK, f"{complaint}, and is not read")
            else:
                self._problems.add(ProblemKind.FAULT, complaint)
        if not groups_read:
            for complaint in self._damaged:
                self._problems.add(ProblemKind.FAULT, complaint)
        if not has_labels:
            was_named = self._spec.source.is_file() and not self._spec.from_yaml  # as in data=export.json
            for complaint in self._unknown:
                self._problems.add(ProblemKind.FAULT if was_named else ProblemKind.REMARK, complaint)


def _same_files(chosen: LabelFormat, recognised: LabelFormat) -> bool:
    """Tell whether files that were recognised as one format are those of another, such as yolo and yolo-pixels."""
    return chosen.name == recognised.name or chosen.name.startswith(f"{recognised.name}-")
