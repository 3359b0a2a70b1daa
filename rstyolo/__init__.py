"""rstyolo: a detector of rotated objects with precise angles."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rstyolo.api.detector import Detector
    from rstyolo.api.model import RSTYOLO, YOLO
    from rstyolo.structures.detections import Detections
    from rstyolo.utils.errors import UserError

__version__ = "0.2.0"
__all__ = ["RSTYOLO", "YOLO", "Detections", "Detector", "UserError", "checks"]

_HOMES = {
    "RSTYOLO": "api.model",
    "YOLO": "api.model",
    "Detections": "structures.detections",
    "Detector": "api.detector",
    "UserError": "utils.errors",
}


def checks() -> None:
    """Print versions, devices and back ends, as ``rstyolo checks`` does."""
    import_module("rstyolo.commands.checks").run()


def __getattr__(name: str) -> Any:
    """Import each name on first use, so that the command line starts at once."""
    if name not in _HOMES:
        raise AttributeError(f"module 'rstyolo' has no attribute '{name}'")
    return getattr(import_module(f"rstyolo.{_HOMES[name]}"), name)
