"""From the bytes of a label file to lines, JSON data or an XML tree, within the limits on size and nesting."""

import json
import os
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from rstyolo.utils.errors import UserError
from rstyolo.utils.limits import MAX_LABEL_BYTES, MAX_NESTING

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))


def _read_bytes(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            if (size := os.fstat(file.fileno()).st_size) > limit:
                raise UserError(f"{path} has {size:,} bytes, over the limit of {limit:,}")
            return file.read()
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}") from None


def read_text(path: Path, limit: int = MAX_LABEL_BYTES) -> str:
    """Read a UTF-8 file, with or without a byte order mark."""
    data = _read_bytes(path, limit)
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UserError(f"{path}, line {line}: this is not UTF-8 text; save the file as UTF-8") from None
    if "\0" in text:
        raise UserError(f"{path} holds zero bytes: it is damaged, or not UTF-8 text")
    return text


def read_lines(path: Path) -> list[str]:
    """Read the lines of a text file, whatever ends them."""
    return read_text(path).replace("\ufeff", "").splitlines()  # files that were joined keep their marks


def _too_deep(path: Path) -> UserError:
    return UserError(f"{path} is nested more than {MAX_NESTING} levels deep, which is the limit")


def parse_json(text: str, path: Path, first_line: int = 1) -> Any:
    """Parse JSON that starts on a given line of ``path``."""
    plain = text.encode().replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = np.frombuffer(plain.translate(None, _NOT_STRUCTURE), np.uint8)
    quotes = marks == ord('"')
    brackets = marks[~(quotes | np.logical_xor.accumulate(quotes))]
    if np.where((brackets == ord("[")) | (brackets == ord("{")), 1, -1).cumsum().max(initial=0) > MAX_NESTING:
        raise _too_deep(path)
    try:
        return json.loads(text)
    except ValueError as error:
        line = getattr(error, "lineno", 1) + first_line - 1
        raise UserError(f"{path}, line {line}: this is not valid JSON ({getattr(error, 'msg', error)})") from None


def _read_xml(path: Path) -> ElementTree.Element:
    try:
        root = ElementTree.fromstring(_read_bytes(path, MAX_LABEL_BYTES))
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise UserError(f"{path} is not valid XML: {error}") from None
    level = [root]
    for _ in range(MAX_NESTING):
        if not (level := [child for element in level for child in element]):
            return root
    raise _too_deep(path)


def read_content(path: Path) -> Any:
    """Read a label file as its suffix says."""
    suffix = path.suffix.lower()
    if suffix == ".xml":
        return _read_xml(path)
    return parse_json(read_text(path), path) if suffix.endswith("json") else read_lines(path)
