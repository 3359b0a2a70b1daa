"""Where things lie on disk, and how they get there whole."""

import itertools
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path

_PACKAGE = Path(__file__).parent
_SHIPPED = _PACKAGE if (_PACKAGE / "cfg").is_dir() else _PACKAGE.parent  # inside a wheel; beside it in a checkout
CFG = _SHIPPED / "cfg"
ASSETS = _SHIPPED / "assets"


def cache_folder(kind: str) -> Path:
    """Return the folder for one kind of cached file, under ``$RSTYOLO_CACHE`` or the user's cache folder."""
    folder = Path(os.environ.get("RSTYOLO_CACHE") or user_cache_path("rstyolo")).absolute() / kind
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def new_run_folder(project: str | None, name: str, exist_ok: bool) -> Path:
    """Create ``project/name``, or the first free of ``name-2``, ``name-3`` …; two processes never get the same."""
    parent = Path(project or "runs/obb").expanduser()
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
def replacing(path: Path) -> Iterator[Path]:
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
