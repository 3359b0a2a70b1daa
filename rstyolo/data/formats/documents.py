"""From the bytes of a label file to lines, JSON data or an XML tree, within the limits on size and nesting."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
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
            size = os.fstat(file.fileno()).st_size
            if size > limit:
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


def _json_depth(text: str) -> int:
    """Return how deeply JSON is nested, without parsing it."""
    unescaped = text.encode().replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = np.frombuffer(unescaped.translate(None, _NOT_STRUCTURE), np.uint8)
    is_quote = marks == ord('"')
    in_string = np.logical_xor.accumulate(is_quote)
    brackets = marks[~(is_quote | in_string)]
    opens = (brackets == ord("[")) | (brackets == ord("{"))
    return int(np.where(opens, 1, -1).cumsum().max(initial=0))


def parse_json(text: str, path: Path, first_line: int = 1) -> Any:
    """Parse JSON that starts on a given line of ``path``."""
    if _json_depth(text) > MAX_NESTING:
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
        level = [child for element in level for child in element]
        if not level:
            return root
    raise _too_deep(path)


def read_content(path: Path) -> Any:
    """Read a label file as its suffix says. Binary files give None: their readers open them."""
    suffix = path.suffix.lower()
    if suffix in (".gpkg", ".shp"):
        return None
    if suffix == ".xml":
        return _read_xml(path)
    if suffix.endswith("json"):
        return parse_json(read_text(path), path)
    return read_lines(path)


@contextmanager
def expecting(path: Path, what: str) -> Iterator[None]:
    """Turn the exceptions of code that walks a document of the wrong shape into an error that names the file."""
    try:
        yield
    except KeyError as error:
        raise UserError(f"{path} is not valid as {what}: {error} is missing") from None
    except (TypeError, ValueError, IndexError, AttributeError, OverflowError) as error:
        raise UserError(f"{path} is not valid as {what}: a value has the wrong form ({error})") from None
