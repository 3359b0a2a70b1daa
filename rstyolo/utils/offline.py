"""Importing Ultralytics without its side effects.

Ultralytics reads its switches from the environment, once, on import. They are set for that moment alone, with a
settings folder of our own, so the user's settings are neither read nor changed and child processes inherit nothing.
What the import changes in other libraries is put back. Ultralytics itself is left as it is.
"""

import logging
import os
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager

from rstyolo.utils.files import cache_folder


@contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Set variables for the block. Afterwards every variable is as before, also those that the block set."""
    before = dict(os.environ)
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


@contextmanager
def _other_libraries_kept() -> Iterator[None]:
    """Undo, after the block, what Ultralytics does to the whole process when it is imported."""
    import cv2
    import numpy as np
    import torch
    from PIL import Image
    from torch._tensor_str import printoptions

    wrapped = [(torch, "save"), (Image, "open"), (cv2, "imread"), (cv2, "imwrite"), (cv2, "imshow")]
    with warnings.catch_warnings(), np.printoptions(), printoptions(), ExitStack() as undo:
        undo.callback(cv2.setNumThreads, cv2.getNumThreads())
        for module, name in wrapped:
            undo.callback(setattr, module, name, getattr(module, name))
        for logger in map(logging.getLogger, ("coremltools", "sentry_sdk")):
            undo.callback(logger.setLevel, logger.level)
        yield


def import_ultralytics() -> None:
    """Import it offline, unless the user has imported it already. Packages that subclass it call this first."""
    if "ultralytics" in sys.modules:
        return
    switches = {
        "YOLO_CONFIG_DIR": str(cache_folder("ultralytics")),
        "YOLO_OFFLINE": "1",  # no DNS probe, analytics or version check
        "YOLO_AUTOINSTALL": "0",
        "YOLO_VERBOSE": "0",
    }

    # In this order, OpenCV keeps the variables that it sets for its windows, and torch is not limited to one thread.
    with _other_libraries_kept(), _environment(switches):
        import ultralytics  # noqa: F401
