"""Importing Ultralytics without its side effects.

Ultralytics reads its switches from the environment, once, on import. They are set for that moment alone, with a
settings folder of our own, so the user's settings are neither read nor changed and child processes inherit nothing.
"""

import os
import sys

from rstyolo.utils.files import cache_folder


def import_ultralytics() -> None:
    """Import it offline, unless the user has imported it already. Packages that subclass it call this first."""
    if "ultralytics" in sys.modules:
        return
    import torch  # noqa: F401  # before Ultralytics, which would limit it to one thread

    switches = {
        "YOLO_CONFIG_DIR": str(cache_folder("ultralytics")),
        "YOLO_OFFLINE": "1",  # no DNS probe, analytics or version check
        "YOLO_AUTOINSTALL": "0",
        "YOLO_VERBOSE": "0",
    }
    before = {name: os.environ.get(name) for name in (*switches, "OMP_NUM_THREADS")}
    os.environ.update(switches)
    try:
        import ultralytics  # noqa: F401
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
