"""From ``model=`` to a back end. Torch is imported only when there is no way round it."""

from pathlib import Path

from rstyolo.errors import UserError
from rstyolo.files import ASSETS


def find_model(name: str) -> Path:
    """Return the file that ``model=`` names: a path, or else a bundled model."""
    path = Path(name).expanduser()
    bundled = {file.name: file for file in sorted(ASSETS.glob("*.pt"))}
    if path.is_file():
        return path
    if found := bundled.get(name) or bundled.get(f"{name}.pt"):
        return found
    raise UserError(f"model={name} is not a file, nor a bundled model ({', '.join(bundled)})")
