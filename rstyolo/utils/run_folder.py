"""Run folders, and the one rule for their files: what rstyolo did not write is never replaced or deleted.

Each run folder has a record of the files that rstyolo wrote there, with a checksum of each. So a label that a user
has corrected since counts as the user's file.
"""

import fnmatch
import json
import os
import re
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from rstyolo.utils import console
from rstyolo.utils.errors import UserError
from rstyolo.utils.files import DEFAULT_PROJECT, new_run_folder, normalize_name

RECORD = ".rstyolo-files.jsonl"

PathFilter = Sequence[str] | Callable[[str], bool]
"""Paths inside a run folder, at most three levels deep and with ``/``: glob patterns, or a test of a path."""

_CHECKED_BYTES = 2**20  # all of a label file; in a larger file the size shows a change
_CLOCK_SLACK = 2.0  # seconds; some disks round the times of files
_SIGNATURES = {
    "args.yaml": b"angle_coder:",
    "metrics.json": b'"mae_theta"',
    "report.json": b'"problems"',
    "predictions.jsonl": b'"detections"',
    "predictions.csv": b"source,frame,class,name,conf,cx",
}


@dataclass
class _Record:
    """What earlier runs noted. Lines are only added, so that runs which share a folder lose none."""

    checksums: dict[str, str] = field(default_factory=dict)
    unfinished: set[float] = field(default_factory=set)  # start times of the runs that were killed
    adopted: float = float("-inf")  # when a folder from before records got this one

    @classmethod
    def read(cls, folder: Path) -> "_Record":
        record = cls()
        with suppress(FileNotFoundError):
            for line in (folder / RECORD).read_bytes().splitlines():
                with suppress(ValueError):  # a line that a kill cut short
                    record._add(json.loads(line))
        return record

    def _add(self, entry: dict) -> None:
        if "files" in entry:
            self.checksums |= entry["files"]
            self.unfinished.discard(entry["started"])
        elif "adopted" in entry:
            self.adopted = entry["adopted"]
        else:
            self.unfinished.add(entry["started"])


def _append(folder: Path, entry: dict) -> None:
    with (folder / RECORD).open("a", encoding="ascii") as file:
        file.write("\n" + json.dumps(entry))


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_CHECKED_BYTES)


def _checksum(path: Path) -> str:
    return f"{path.stat().st_size}-{zlib.crc32(_head(path)):x}" if path.is_file() else "none"


def _as_test(paths: PathFilter) -> Callable[[str], object]:
    if callable(paths):
        return paths
    pattern = re.compile("|".join(fnmatch.translate(normalize_name(each)) for each in paths))
    levels = {each.count("/") for each in paths}  # so that *.png does not reach into the user's folders
    return lambda name: name.count("/") in levels and pattern.match(normalize_name(name))


def _files(folder: Path, levels: int = 3) -> Iterator[str]:
    """Yield the relative paths of a folder's files, also through links, since a write would go through them."""
    with suppress(PermissionError), os.scandir(folder) as entries:
        for entry in sorted(entries, key=lambda entry: entry.name):
            if entry.name.startswith("."):
                continue
            if not entry.is_dir():
                yield entry.name
            elif levels > 1:
                yield from (f"{entry.name}/{name}" for name in _files(folder / entry.name, levels - 1))


def _predates_records(folder: Path) -> bool:
    """Tell whether a folder is a run of rstyolo 0.1, which kept no record."""
    if (folder / RECORD).exists():
        return False
    if any((folder / name).is_file() and text in _head(folder / name) for name, text in _SIGNATURES.items()):
        return True
    has_drawings = any(folder.glob("*.jpg")) or any(folder.glob("*.mp4"))
    if (folder / "labels").exists():
        return has_drawings and (folder / "classes.txt").is_file()
    return has_drawings and folder.absolute().parent.match(DEFAULT_PROJECT)


def _set_aside(folder: Path, names: list[str]) -> None:
    is_free = not any((folder / "earlier" / name).exists() for name in names)
    backup = new_run_folder(str(folder), "earlier", exist_ok=is_free)
    for name in names:
        (backup / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).rename(backup / name)
    console.note(f"The files of the earlier run are now in {backup}")


def _clear(folder: Path, writes: PathFilter, outdates: PathFilter, reads: Iterable[Path]) -> None:
    """Delete our outputs of earlier runs. Before anything is touched, refuse if a user's file is in the way."""
    will_write, is_outdated = _as_test(writes), _as_test(outdates)
    if _predates_records(folder):
        _append(folder, {"adopted": time.time() + _CLOCK_SLACK})
    names = [name for name in _files(folder) if is_outdated(name) or will_write(name)]
    if not names:
        return
    record, inputs = _Record.read(folder), {path.resolve() for path in reads}
    killed_at = min(record.unfinished, default=float("inf")) - _CLOCK_SLACK
    ours, unsure, users = [], [], []
    for name in names:
        path = folder / name
        changed_at = path.lstat().st_mtime
        if record.checksums.get(name) == _checksum(path):
            ours.append(name)
        elif changed_at < record.adopted or (changed_at > killed_at and will_write(name)):
            unsure.append(name)
        elif will_write(name):
            users.append(name)
    if users:
        more = f" and {len(users) - 1} more" if users[1:] else ""
        raise UserError(
            f"the results would replace {folder / users[0]}{more}, which rstyolo did not write, or which changed "
            "since. Choose another name=, or move those files away"
        )
    unsure = [name for name in unsure if (folder / name).resolve() not in inputs]
    if unsure:
        _set_aside(folder, unsure)
    for name in ours:
        if (folder / name).resolve() not in inputs:
            (folder / name).unlink()
    for parent in sorted({parent for name in ours + unsure for parent in Path(name).parents[:-1]}, reverse=True):
        with suppress(OSError):  # it holds other files
            (folder / parent).rmdir()


@contextmanager
def recording(folder: Path, writes: PathFilter) -> Iterator[Path]:
    """Note as ours the files among ``writes`` when the block ends. A resumed run uses this in its own folder."""
    started, will_write = time.time(), _as_test(writes)
    _append(folder, {"started": started})
    try:
        yield folder
    finally:
        with suppress(OSError):  # a full disk must not hide the first error; the run then counts as killed
            written = {name: _checksum(folder / name) for name in _files(folder) if will_write(name)}
            _append(folder, {"started": started, "files": written})


@contextmanager
def run_folder(
    project: str | None,
    name: str,
    exist_ok: bool,
    writes: PathFilter,
    *,
    outdates: PathFilter = (),
    reads: Iterable[Path] = (),
) -> Iterator[Path]:
    """Yield the folder of a new run, free of stale outputs. Write all of the run's files inside the block.

    Args:
        project, name, exist_ok: the keys that choose the folder.
        writes: all that this run may write. Our earlier files among them are deleted; any other is a ``UserError``.
        outdates: what the command writes with other keys. Our earlier files among them are deleted; others stay.
        reads: files that the run still needs, which are not deleted.

    Files of a killed run, or of a run without a record, may have been edited since. They move to ``earlier/``.
    """
    folder = new_run_folder(project, name, exist_ok)
    _clear(folder, writes, outdates, reads)
    try:
        with recording(folder, writes):
            yield folder
    except BaseException:
        with suppress(OSError):
            if not exist_ok and not any(_files(folder)):  # a run that failed at once leaves nothing
                (folder / RECORD).unlink()
                folder.rmdir()
        raise
