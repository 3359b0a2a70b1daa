"""Ultralytics' official checkpoints, which are downloaded once, when a user names one."""

import os
import re
import zipfile
from pathlib import Path
from shutil import copyfileobj

from rstyolo.utils import console
from rstyolo.utils.errors import UserError
from rstyolo.utils.files import atomic_write, cache_folder

OFFICIAL_NAME = re.compile(r"yolo(v8|11|26)[nsmlx](-obb)?\.pt")
_RELEASE = "https://github.com/ultralytics/assets/releases/download/v8.4.0"
_TIMEOUT = 30  # seconds without an answer


def is_official(path: Path) -> bool:
    """Tell whether a file is one that ``fetch_official`` keeps."""
    return OFFICIAL_NAME.fullmatch(path.name) is not None and path.parent == cache_folder("stock")


def fetch_official(name: str) -> Path:
    """Return an official checkpoint from the cache, downloading it once from GitHub or ``$RSTYOLO_STOCK_URL``."""
    path = cache_folder("stock") / name
    if path.is_file():
        return path
    from http.client import HTTPException  # these are slow to import
    from urllib.request import urlopen

    address = f"{os.environ.get('RSTYOLO_STOCK_URL', _RELEASE).rstrip('/')}/{name}"
    console.note(f"Downloading {name} from Ultralytics' releases, once")
    try:
        with atomic_write(path) as scratch:
            with urlopen(address, timeout=_TIMEOUT) as response, scratch.open("wb") as file:
                copyfileobj(response, file)
            if not zipfile.is_zipfile(scratch):
                raise ValueError("the answer is cut short, or is no checkpoint")
    except (OSError, HTTPException, ValueError) as error:
        raise UserError(f"could not download {name} ({error}); put the file here, or give its path") from None
    return path
