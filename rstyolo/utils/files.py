"""Where things lie on disk, and how they get there whole."""

import itertools
import os
import re
import shutil
import tempfile
import unicodedata
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from platformdirs import user_cache_path

from rstyolo.utils.errors import UserError

_PACKAGE = Path(__file__).parents[1]
_SHIPPED = _PACKAGE if (_PACKAGE / "cfg").is_dir() else _PACKAGE.parent  # inside a wheel; beside it in a checkout
CFG = _SHIPPED / "cfg"
ASSETS = _SHIPPED / "assets"
DEFAULT_PROJECT = "runs/obb"


def _private_temp_folder() -> Path:
    """Return this user's folder among the temporary files. Models are loaded from it, so no one else may own it."""
    user = os.getuid() if hasattr(os, "getuid") else None  # Windows gives each user a temporary folder
    folder = Path(tempfile.gettempdir()) / f"rstyolo-cache-{user or 0}"
    folder.mkdir(mode=0o700, exist_ok=True)
    if user is not None and folder.lstat().st_uid != user:
        raise PermissionError(folder)
    return folder


def _writable(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):
        raise PermissionError(folder)
    return folder


def cache_folder(kind: str) -> Path:
    """Return the folder for one kind of cached file, under ``$RSTYOLO_CACHE`` or the user's cache folder.

    Where that cannot be written, as with a read-only home, the cache lies among the temporary files.
    """
    root = Path(os.environ.get("RSTYOLO_CACHE") or user_cache_path("rstyolo")).absolute()
    with suppress(OSError):
        return _writable(root / kind)
    with suppress(OSError):
        return _writable(_private_temp_folder() / kind)
    raise UserError(f"the cache folder {root} cannot be written: set RSTYOLO_CACHE to a folder that can")


def new_run_folder(project: str | None, name: str, exist_ok: bool) -> Path:
    """Create ``project/name``, or the first free of ``name-2``, ``name-3`` …; two processes never get the same."""
    parent = Path(project or DEFAULT_PROJECT).expanduser()
    for number in itertools.count(1):
        folder = parent / (name if number == 1 else f"{name}-{number}")
        folder.parent.mkdir(parents=True, exist_ok=True)
        try:
            folder.mkdir(exist_ok=exist_ok)
        except FileExistsError:
            continue
        break
    return folder


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a scratch file with the same suffix that replaces ``path`` once the block has written it without error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".partial-{uuid.uuid4().hex}{path.suffix}")
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def unique_names(names: Iterable[str]) -> list[str]:
    """Add -2, -3 … to names that an earlier one has, also on a disk that ignores case. The first keeps its name."""
    names = list(names)
    taken = {normalize_name(name) for name in names}
    seen = Counter[str]()
    result = []
    for name in names:
        key = normalize_name(name)
        seen[key] += 1
        if seen[key] > 1:
            while normalize_name(f"{name}-{seen[key]}") in taken:
                seen[key] += 1
            name = f"{name}-{seen[key]}"
            taken.add(normalize_name(name))
        result.append(name)
    return result


def safe_names(names: Iterable[str]) -> list[str]:
    """Turn users' texts into distinct file names that are valid everywhere and lead nowhere else."""
    plain = (re.sub(r'[\x00-\x1f<>:"/\\|?*]|^\.|[. ]$', "_", name[:60]) or "_" for name in names)
    return unique_names(re.sub(r"(?i)^(con|prn|aux|nul|com\d|lpt\d)(?=$|\.)", r"\1_", name) for name in plain)


def normalize_name(name: str) -> str:
    """Return a name in the form in which names are compared: macOS and Windows change their accents and case."""
    return unicodedata.normalize("NFC", name).casefold()


@contextmanager
def atomic_folder(folder: Path) -> Iterator[Path]:
    """Yield a scratch folder that becomes ``folder``, which must be missing or empty, once the block has filled it."""
    folder = folder.resolve()
    scratch = folder.with_name(f".partial-{uuid.uuid4().hex}")
    scratch.mkdir(parents=True)
    try:
        yield scratch
        if folder.exists():
            folder.rmdir()
        scratch.rename(folder)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
