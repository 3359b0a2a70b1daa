"""Where an export goes. It arrives there whole, and never in place of something that rstyolo did not write."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rstyolo.backends.stored_metadata import REFINER_FILE, is_our_export
from rstyolo.export.formats import FORMATS, Format
from rstyolo.utils.errors import UserError
from rstyolo.utils.files import ASSETS
from rstyolo.utils.official import is_official


def _named(out: str | None, weights: Path, target: Format) -> Path:
    name = weights.stem + target.suffix
    if not out:
        is_users = weights.parent != ASSETS and not is_official(weights)  # not in the package or the cache
        return weights.with_name(name) if is_users else Path(name)
    path = Path(out).expanduser()
    if path.name.lower().endswith(target.suffix):
        return path
    of_other_format = path.name.lower().endswith(tuple(other.suffix for other in FORMATS.values()))
    if of_other_format or (path.suffix and not path.is_dir()):
        raise UserError(f"out={path} must be a folder, or end in {target.suffix}")
    return path / name


def destination(out: str | None, weights: Path, target: Format) -> Path:
    """Return the file or folder to write for ``out=``. Raises ``UserError`` if one of the user's is there."""
    path = _named(out, weights, target)
    is_empty_folder = path.is_dir() and not any(path.iterdir())
    if path.exists() and not is_empty_folder and not is_our_export(path):
        raise UserError(
            f"the export would replace {path}, which rstyolo did not write. Move it away, or give another name, such "
            f"as out={path.with_name(f'{weights.stem}-rstyolo{target.suffix}')}"
        )
    return path


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Yield a free path of the same name. What the block writes there moves to ``path`` if it ends without error.

    A folder's files move one by one, so that files which the user has added to an earlier export stay.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=path.parent) as folder:
        scratch = Path(folder, path.name)
        yield scratch
        if scratch.is_dir() and path.is_dir():
            (path / REFINER_FILE).unlink(missing_ok=True)  # the new export may have no second stage
            for file in scratch.iterdir():
                file.replace(path / file.name)
        else:
            scratch.replace(path)
