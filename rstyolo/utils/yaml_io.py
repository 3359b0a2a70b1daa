"""Read and write users' YAML files. PyYAML is imported late, so that help does not wait for it."""

from collections.abc import Container, Mapping
from pathlib import Path
from typing import Any

from rstyolo.utils.errors import UserError
from rstyolo.utils.files import atomic_write
from rstyolo.utils.limits import MAX_YAML_BYTES


def read_yaml(path: Path, *, as_text: Container[str] = ()) -> dict[str, Any]:
    """Read a file of ``key: value`` lines; an empty file has no keys. Raises ``UserError`` for anything else.

    Under the keys in ``as_text``, every value stays as it was written: classes and folders may be called "no" or
    "007", which YAML would turn into False and 7. A key with no value is None in either case.
    """
    import yaml

    content = _read_bytes(path)
    try:
        typed = yaml.safe_load(content)
        written = yaml.load(content, yaml.BaseLoader) if as_text else None
    except yaml.reader.ReaderError:
        raise UserError(f"{path} is not UTF-8 text: save the file as UTF-8") from None
    except RecursionError:
        raise UserError(f"{path} is nested too deeply") from None
    except (yaml.YAMLError, ValueError) as error:
        reason = " ".join(str(error).replace('in "<byte string>", ', "at ").split())
        raise UserError(f"{path} is not valid YAML: {reason}") from None
    if typed is None:
        return {}
    if not isinstance(typed, dict):
        raise UserError(f"{path} must hold lines of `key: value`")
    _check_expanded_size(path, typed)
    values = {str(key): value for key, value in typed.items()}
    for key, text in (written or {}).items():
        if key in as_text and values.get(key) is not None:
            values[key] = text
    return values


def write_yaml(path: Path, values: Mapping[str, Any]) -> None:
    """Write plain values as a UTF-8 YAML file, with the keys in their given order, whole or not at all."""
    import yaml

    text = yaml.safe_dump(dict(values), sort_keys=False, allow_unicode=True)
    with atomic_write(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def _read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_YAML_BYTES + 1)
    except FileNotFoundError:
        raise UserError(f"{path} does not exist") from None
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}") from None
    if len(content) > MAX_YAML_BYTES:
        raise UserError(f"{path} is over the limit of {MAX_YAML_BYTES:,} bytes for a YAML file")
    return content


def _check_expanded_size(path: Path, document: object) -> None:
    """Refuse a small file whose aliases refer to each other until it is huge or endless."""
    waiting = [document]
    count = 0
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict | list | tuple):
            count += len(value)
            waiting.extend(value.values() if isinstance(value, dict) else value)
        if count > MAX_YAML_BYTES:
            raise UserError(f"{path} is over the limit of {MAX_YAML_BYTES:,} values once its aliases are expanded")
