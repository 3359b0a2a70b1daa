"""Remembers which images were found sound, so that each is checked for damage once."""

import hashlib
import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from rstyolo.imagery.headers import Header, read_header
from rstyolo.imagery.integrity import check_image, file_state
from rstyolo.utils.errors import UserError
from rstyolo.utils.files import atomic_write, cache_folder


def _record_file(folder: Path) -> Path:
    return cache_folder("sound-images") / f"{hashlib.sha256(os.fsencode(folder)).hexdigest()[:24]}.json"


def _load(folder: Path) -> dict[str, str]:
    with suppress(OSError, ValueError, TypeError, UserError):  # without the cache, the images are checked again
        return dict(json.loads(_record_file(folder).read_bytes()))
    return {}


class SoundImages:
    """The state in which each image of some folders was last found sound. Several threads may check at once."""

    def __init__(self, images: Iterable[Path]) -> None:
        self._states = {folder: _load(folder) for folder in {image.parent for image in images}}
        self._changed: set[Path] = set()

    def checked_header(self, image: Path) -> Header:
        """Read an image's header. Raises ``UserError`` if there is damage anywhere in the file."""
        header = read_header(image)
        states, state = self._states[image.parent], file_state(image, header)
        if states.get(image.name) != state:
            check_image(image, header)
            states[image.name] = state
            self._changed.add(image.parent)
        return header

    def save(self) -> None:
        """Keep the new verdicts, if the cache can be written."""
        for folder in self._changed:
            with suppress(OSError, UserError), atomic_write(_record_file(folder)) as scratch:
                scratch.write_text(json.dumps(self._states[folder]))
