"""Where each format keeps an export's metadata: in the places where Ultralytics looks for its own."""

import base64
import json
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from rstyolo.structures.export_metadata import CARD_KEY, REFINER_KEY
from rstyolo.utils.errors import UserError
from rstyolo.utils.yaml_io import read_yaml, write_yaml

METADATA_FILE, REFINER_FILE = "metadata.yaml", "refiner.onnx"
TORCHSCRIPT_ENTRY = "config.txt"
_LENGTH_BYTES = 4  # an engine starts with the length of its metadata


def write_folder_properties(folder: Path, properties: Mapping[str, str]) -> None:
    """Store the metadata beside a model's files, and the second stage as a file of its own."""
    write_yaml(folder / METADATA_FILE, {name: text for name, text in properties.items() if name != REFINER_KEY})
    if properties[REFINER_KEY]:
        (folder / REFINER_FILE).write_bytes(base64.b64decode(properties[REFINER_KEY]))


def folder_properties(folder: Path) -> dict[str, str]:
    """Undo ``write_folder_properties``."""
    properties = read_yaml(folder / METADATA_FILE)
    if (folder / REFINER_FILE).is_file():
        properties[REFINER_KEY] = base64.b64encode((folder / REFINER_FILE).read_bytes()).decode()
    return properties


def file_in_folder(path: Path, suffix: str) -> Path:
    """Return the file with this suffix that a path names: itself, or the only one in that folder."""
    files = list(path.glob(f"[!.]*{suffix}")) if path.is_dir() else [path]
    if len(files) != 1:
        raise UserError(f"{path} holds {len(files)} {suffix} files: give the model's own as model=, or export again")
    return files[0]


def _from_json(text: bytes) -> dict[str, str]:
    with suppress(ValueError, TypeError):
        return dict(json.loads(text))
    return {}


def torchscript_properties(path: Path) -> dict[str, str]:
    """Read the metadata of a TorchScript file, without torch. It is empty if there is none."""
    try:
        with zipfile.ZipFile(path) as archive:
            entries = [name for name in archive.namelist() if name.endswith(f"/extra/{TORCHSCRIPT_ENTRY}")]
            return _from_json(archive.read(entries[0])) if entries else {}
    except zipfile.BadZipFile:
        return {}


def write_engine(path: Path, engine: bytes, properties: Mapping[str, str]) -> None:
    """Store a TensorRT engine after its metadata."""
    header = json.dumps(properties).encode()
    path.write_bytes(len(header).to_bytes(_LENGTH_BYTES, "little") + header + engine)


def read_engine(path: Path) -> tuple[bytes, dict[str, str]]:
    """Undo ``write_engine``. The metadata is empty if there is none."""
    content = path.read_bytes()
    end = _LENGTH_BYTES + int.from_bytes(content[:_LENGTH_BYTES], "little")
    return content[end:], _from_json(content[_LENGTH_BYTES:end])


def _onnx_properties(path: Path) -> dict[str, str]:
    import onnx
    from google.protobuf.message import DecodeError

    try:
        return {entry.key: entry.value for entry in onnx.load_from_string(path.read_bytes()).metadata_props}
    except DecodeError:
        return {}


def is_our_export(path: Path) -> bool:
    """Tell whether rstyolo wrote a file or folder, without the runtime that it is for."""
    if path.is_dir():
        with suppress(UserError):  # it has no metadata that can be read
            return CARD_KEY in folder_properties(path)
        return False
    if path.suffix.lower() == ".torchscript":
        return CARD_KEY in torchscript_properties(path)
    if path.suffix.lower() == ".engine":
        return CARD_KEY in read_engine(path)[1]
    return CARD_KEY in _onnx_properties(path)
