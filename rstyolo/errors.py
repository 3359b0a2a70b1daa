"""The error that users can fix."""

from collections.abc import Iterator
from contextlib import contextmanager

_FULL_INSTALL = "install rstyolo with its dependencies"
_REMEDIES = {
    "rasterio": "install rstyolo's `geo` extra, or: pip install rasterio",
    "openvino": "install rstyolo's `openvino` extra, or: pip install openvino",
    "onnx": "pip install onnx",
    "onnxruntime": "pip install onnxruntime",
    "av": "pip install av",
    "lap": "pip install lap",
    "matplotlib": "pip install matplotlib, or give plots=False",
    "torch": f"{_FULL_INSTALL}, or use an .onnx model",
    "ultralytics": f"{_FULL_INSTALL}, or use an .onnx model",
}


class UserError(Exception):
    """A mistake in a command, an option or a file. The message names the cause and the fix."""


@contextmanager
def explained() -> Iterator[None]:
    """Restate a missing package, or a refusal by the system such as a full disk, as a ``UserError``."""
    try:
        yield
    except ModuleNotFoundError as error:
        if (package := (error.name or "").partition(".")[0]) not in _REMEDIES:
            raise
        raise UserError(f"this needs the package {package}: {_REMEDIES[package]}") from None
    except OSError as error:
        raise UserError(f"{error.strerror}: {error.filename}" if error.filename else str(error)) from error
