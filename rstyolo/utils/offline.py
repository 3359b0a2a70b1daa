"""Importing Ultralytics without its side effects.

Ultralytics reads its switches from the environment, once, on import. They are set for that moment alone, with a
settings folder of our own, so the user's settings are neither read nor changed and child processes inherit nothing.
It also switches OpenCV's own threads off. That stays, since they can hang a forked loader process.
"""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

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


def import_ultralytics() -> None:
    """Import it offline, unless the user has imported it already. Packages that subclass it call this first."""
    if "ultralytics" in sys.modules:
        return
    import cv2  # noqa: F401  # first, since the variables that it sets for its windows must stay
    import numpy as np
    from torch._tensor_str import printoptions  # torch comes before Ultralytics, which would limit it to one thread

    switches = {
        "YOLO_CONFIG_DIR": str(cache_folder("ultralytics")),
        "YOLO_OFFLINE": "1",  # no DNS probe, analytics or version check
        "YOLO_AUTOINSTALL": "0",
        "YOLO_VERBOSE": "0",
    }

    with _environment(switches), np.printoptions(), printoptions():  # it would change how all arrays print
        import ultralytics  # noqa: F401
