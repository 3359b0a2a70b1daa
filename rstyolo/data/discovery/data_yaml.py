"""The keys of a data YAML, read and checked. Its ``download`` never runs."""

import difflib
from pathlib import Path
from typing import Any

from rstyolo.data.discovery.listing import SPLITS
from rstyolo.geometry.tiles import Window, check_overlap, default_overlap
from rstyolo.utils.errors import UserError
from rstyolo.utils.yaml_io import read_yaml

SETTINGS = ("round", "headings", "symmetry", "ap", "protocol", "tile", "overlap", "train_defaults")
"""The keys that pass through to the ``Dataset``."""

_PLACES = ("path", "images", "annotations", "aoi")
_KEYS = (*SPLITS, *SETTINGS, *_PLACES, "names", "nc", "labels", "class_field", "crs", "blocks", "about", "generate")
_NUMBER_KEYS = ("tile", "overlap", "train_defaults", "nc", "blocks")
_CHOICES = {"ap": ("area", "voc07"), "protocol": ("voc", "icdar")}
_SPLIT_WORDS = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
}
_SPLIT_SPELLINGS = _SPLIT_WORDS | {word.title(): split for word, split in _SPLIT_WORDS.items()}  # CVAT's subsets


class DataYaml:
    """A data YAML. Each method returns a checked value, or raises a ``UserError`` that names the file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        as_text = {*_KEYS, *_SPLIT_SPELLINGS} - set(_NUMBER_KEYS)
        given = {key: value for key, value in read_yaml(path, as_text=as_text).items() if value is not None}
        if not given:
            raise UserError(f"{path} is not a data YAML: it needs keys such as train, val and names")
        self.keys = {key: value for key, value in given.items() if key in SPLITS or key not in _SPLIT_SPELLINGS}
        for key in sorted(given.keys() & _SPLIT_SPELLINGS.keys()):
            self.keys.setdefault(_SPLIT_SPELLINGS[key], given[key])
        for key in sorted(self.keys.keys() - _KEYS):
            if near := difflib.get_close_matches(key.lower(), _KEYS, 1, 0.8):
                raise UserError(f"{path} has the unknown key {key}: did you mean {near[0]}?")

    def _error(self, cause: str) -> UserError:
        return UserError(f"{self.path}: {cause}")

    def _as_texts(self, key: str, value: Any) -> list[str]:
        values = value if isinstance(value, list) else [value]
        if not all(isinstance(item, str) and "\0" not in item for item in values):
            raise self._error(f"{key} must be text, or a list of texts")
        return values

    def texts(self, key: str) -> list[str]:
        """Return a key's one or several texts; none if it is not given."""
        return self._as_texts(key, self.keys.get(key) or [])

    def text(self, key: str) -> str | None:
        """Return a key's one text, if it is given."""
        values = self.texts(key)
        if len(values) > 1:
            raise self._error(f"{key} takes one value, not a list")
        return values[0] if values else None

    def annotations(self) -> dict[str, list[str]]:
        """Return where the labels of each split are said to be."""
        given = self.keys.get("annotations", {})
        by_split: dict[str, Any] = given if isinstance(given, dict) else dict.fromkeys(SPLITS, given)
        return {_SPLIT_SPELLINGS.get(key, key): self._as_texts("annotations", value) for key, value in by_split.items()}

    def names(self) -> tuple[str, ...] | None:
        """Return the classes in order, if they are given."""
        given = self.keys.get("names")
        if given is None:
            return None
        if isinstance(given, dict):
            numbers = [str(index) for index in range(len(given))]
            if given.keys() != set(numbers):
                raise self._error(f"names must be numbered 0 to {len(given) - 1}, each number once")
            given = [given[number] for number in numbers]
        names = tuple(name.strip() for name in self._as_texts("names", given))
        if len(set(names)) < len(names) or not all(names):
            raise self._error("every class needs a name of its own under names")
        if self.keys.get("nc", len(names)) not in (len(names), str(len(names))):
            raise self._error(f"nc does not agree with the {len(names)} names")
        return names or None

    def blocks(self) -> dict[str, list[Window]]:
        """Return the windows of one scene that each split takes."""

        def is_window(row: Any) -> bool:
            is_numbers = isinstance(row, list) and len(row) == 4 and all(type(value) is int for value in row)
            return is_numbers and 0 <= row[0] < row[2] and 0 <= row[1] < row[3]

        given = self.keys.get("blocks", {})
        is_lists = isinstance(given, dict) and all(isinstance(rows, list) for rows in given.values())
        if not is_lists or not all(is_window(row) for rows in given.values() for row in rows):
            raise self._error("blocks must list [x0, y0, x1, y1] in pixels for each split")
        return {split: [tuple(row) for row in rows] for split, rows in given.items()}

    def _symmetry(self) -> dict[str, int]:
        given, allowed = self.keys["symmetry"], {str(order) for order in range(2, 361)}
        if not isinstance(given, dict) or not all(str(order) in allowed for order in given.values()):
            raise self._error(
                "symmetry must say how many times in a full turn a class looks the same, from 2 to 360, "
                "as in symmetry: {nut: 6}"
            )
        return {name: int(order) for name, order in given.items()}

    def _tiling(self) -> dict[str, int]:
        tile = self.keys.get("tile")
        if type(tile) is not int or tile < 32:
            raise self._error("tile must be a whole number of pixels, at least 32")
        overlap = self.keys.get("overlap", default_overlap(tile))
        if type(overlap) is not int:
            raise self._error("overlap must be a whole number of pixels")
        try:
            check_overlap(overlap, tile)
        except UserError as error:
            raise self._error(str(error)) from None
        return {"tile": tile, "overlap": overlap}

    def settings(self) -> dict[str, Any]:
        """Return those of ``SETTINGS`` that are given."""
        settings = {key: self.keys[key] for key in SETTINGS if key in self.keys}
        for key in {"round", "headings"} & settings.keys():
            settings[key] = tuple(self.texts(key))
        for key, choices in _CHOICES.items():
            if key in settings and settings[key] not in choices:
                raise self._error(f"{key} must be {' or '.join(choices)}")
        if not isinstance(settings.get("train_defaults", {}), dict):
            raise self._error("train_defaults must hold keys of train, such as imgsz: 1024")
        if "symmetry" in settings:
            settings["symmetry"] = self._symmetry()
        if "tile" in settings or "overlap" in settings:
            settings |= self._tiling()
        return settings
