"""How a command goes wrong, and what the user is told."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

_SECRET = re.compile(r"(?i)((?:pass(?:word|wd|phrase)?|pwd|token|key|secret|sig(?:nature)?|auth)=)[^&\s]*")
_FULL_INSTALL = "install rstyolo with its dependencies"
EXTRAS = {
    "rasterio": "geo",
    "pyogrio": "geo",
    "pyproj": "geo",
    "shapely": "geo",
    "timm": "backbones",
    "openvino": "openvino",
    "ncnn": "ncnn",
    "pnnx": "ncnn",
    "tensorrt": "tensorrt",
}
"""The optional packages, and the extra that brings each."""

REMEDIES = {
    **{package: f"install rstyolo's `{extra}` extra, or: pip install {package}" for package, extra in EXTRAS.items()},
    "onnx": "pip install onnx",
    "onnxruntime": "pip install onnxruntime",
    "av": "pip install av",
    "simplejpeg": "pip install simplejpeg",
    "lap": "pip install lap",
    "matplotlib": "pip install matplotlib, or give plots=False",
    "torch": f"{_FULL_INSTALL}, or use an .onnx model",
    "ultralytics": f"{_FULL_INSTALL}, or use an .onnx model",
}


class UserError(Exception):
    """A mistake in a command, an option or a file. The message names the cause and the fix."""

    def __init__(self, message: str) -> None:
        super().__init__(redact(message))


@contextmanager
def user_errors() -> Iterator[None]:
    """Restate a missing package, or a refusal by the system such as a full disk, as a ``UserError``."""
    try:
        yield
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0]
        if package not in REMEDIES:
            raise
        raise UserError(f"this needs the package {package}: {REMEDIES[package]}") from None
    except OSError as error:
        raise UserError(f"{error.strerror}: {error.filename}" if error.filename else str(error)) from error


def redact(text: str) -> str:
    """Hide the passwords of any URLs in a text, whether they stand before the host or among the parameters."""
    text = re.sub(r"(?<=://)\S*@", "***@", text)
    return re.sub(r"(?i)(://\S+)", lambda url: _SECRET.sub(r"\1***", url[0]), text)
