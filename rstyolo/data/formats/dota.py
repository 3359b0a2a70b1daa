"""Aerial datasets whose rows start with eight coordinates in pixels: DOTA and UCAS-AOD."""

import re
from collections.abc import Sequence

import numpy as np

from rstyolo.data.formats.base import Annotation, LabelFile, is_number
from rstyolo.data.formats.rows import (
    Row,
    check_lengths,
    first_corner_column,
    first_line,
    label_lines,
    split_rows,
    to_numbers,
)
from rstyolo.data.formats.shapes import skew
from rstyolo.data.formats.writing import Split

_LAYOUT = "x1 y1 x2 y2 x3 y3 x4 y4 class difficult"
_WITH_COMMAS = re.compile(r"\s*(?:[-+\d.]+\s*,\s*){8}[^\W\d][^,]*,\s*[012]\s*")
_PLAIN_ROW = np.dtype([("corners", float, (4, 2)), ("name", object), ("flag", "U2")])
_UCAS_LAYOUT = "x1 y1 x2 y2 x3 y3 x4 y4 angle x y w h"


def _split(text: str) -> list[str]:
    if "," in text and _WITH_COMMAS.fullmatch(text):
        text = text.replace(",", " ")
    return text.split()


def _is_in_pixels(fields: Sequence[str]) -> bool:
    return all(map(is_number, fields)) and max(map(float, fields[1:])) > 2


def recognises(lines: list[str]) -> bool:
    """Tell DOTA rows. Where the class is a number too, the corners' shape tells them from YOLO rows in pixels."""
    fields = _split(first_line(lines))
    if len(fields) < 9 or not all(map(is_number, fields[:8])):
        return False
    if not is_number(fields[8]):
        return True
    if len(fields) > 10 or not _is_in_pixels(fields[:8]) or not fields[8].isdecimal():
        return False
    return first_corner_column(split_rows(lines)) == 0


def _class_and_flag(file: LabelFile, row: Row) -> tuple[str, bool]:
    words = row.fields[8:]
    has_flag = len(words) > 1 and is_number(words[-1])
    difficulty = float(words.pop()) if has_flag else 0.0
    if not words or (len(words) > 1 and any(map(is_number, words))):
        raise file.error(row.line, f"found {len(row.fields)} values, expected {_LAYOUT}")
    if not difficulty.is_integer():
        raise file.error(row.line, f"the last value must be the difficult flag, 0 or 1, not {difficulty:g}")
    return " ".join(words), difficulty != 0


def _plain_annotation(file: LabelFile) -> Annotation | None:
    """Read the usual file fast: each row has eight numbers, a class that is one word, and a flag."""
    rows = dict(label_lines(file.content))
    if not rows:
        return None
    try:
        table = np.loadtxt(rows.values(), _PLAIN_ROW, comments=None, ndmin=1)
    except ValueError:
        return None
    names = table["name"].tolist()
    has_flags = set(table["flag"].tolist()) <= {"0", "1", "2"}
    if is_number(names[0]) or not has_flags or not np.isfinite(table["corners"]).all():
        return None
    return Annotation(file.path, table["corners"].copy(), names, table["flag"] != "0", list(rows))


def read(file: LabelFile) -> list[Annotation]:
    """Read DOTA rows, with or without the header lines and the flag."""
    if plain := _plain_annotation(file):
        return [plain]
    rows = [Row(number, _split(text)) for number, text in label_lines(file.content)]
    names = []
    ignored = []
    for row in rows:
        name, difficult = _class_and_flag(file, row)
        names.append(name)
        ignored.append(difficult)
    if names and is_number(names[0]) and first_corner_column(rows) == 1:
        raise file.error(rows[0].line, f"the class comes before the corners, as in YOLO, but a DOTA row is {_LAYOUT}")
    corners = to_numbers(file, rows, 8).reshape(-1, 4, 2)
    return [Annotation(file.path, corners, names, np.array(ignored, bool), [row.line for row in rows])]


def dota_names(names: Sequence[str]) -> list[str]:
    """Return each class name as a word of its own. Names that are one word already stay as they are."""
    taken = set(names)
    words = []
    for name in names:
        word = hyphenated = re.sub(r"\s+", "-", name)
        number = 1
        while word != name and word in taken:
            number += 1
            word = f"{hyphenated}-{number}"
        taken.add(word)
        words.append(word)
    return words


def write(split: Split) -> str:
    """Write ``labelTxt/<split>/<stem>.txt``."""
    words = dota_names(split.names)
    for image in split.images:
        lines = []
        for label in split.labels(image):
            coordinates = " ".join(f"{value:.10g}" for value in label.corners.round(4).flat)
            lines.append(f"{coordinates} {words[label.class_index]} {label.ignored:d}\n")
        split.write(f"labelTxt/{split.name}/{image.stem}.txt", "".join(lines))
    return f"labelTxt/{split.name}"


def recognises_ucas(lines: list[str]) -> bool:
    """Tell UCAS-AOD rows. A well-known repackaging puts the class name first."""
    fields = first_line(lines).split()
    if len(fields) == 14 and not is_number(fields[0]):
        fields = fields[1:]
    if len(fields) != 13 or not _is_in_pixels(fields):
        return False
    corners = np.array(fields[:8], float).reshape(4, 2)
    return bool(np.isfinite(corners).all() and skew(corners) < np.ptp(corners, axis=0).max() / 4)


def read_ucas(file: LabelFile) -> list[Annotation]:
    """Read UCAS-AOD rows, whose angle and upright box repeat the corners. The class is the folder's name."""
    rows = split_rows(file.content)
    check_lengths(file, rows, (13, 14), _UCAS_LAYOUT)
    if rows and len(rows[0].fields) == 14:
        names = [row.fields[0] for row in rows]
        values = to_numbers(file, rows, 13, start=1)
    else:
        names = [file.path.parent.name.lower()] * len(rows)
        values = to_numbers(file, rows, 13)
    corners = values[:, :8].reshape(-1, 4, 2)
    return [Annotation(file.path, corners, names, np.zeros(len(rows), bool), [row.line for row in rows])]
