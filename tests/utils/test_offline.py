from tests.helpers import python


def test_importing_ultralytics_leaves_other_libraries_as_they_were():
    code = """
import logging, sys, warnings
import cv2, torch
from PIL import Image
from rstyolo.utils.offline import import_ultralytics
def state():
    return {
        "threads": (cv2.getNumThreads(), torch.get_num_threads()),
        "filters": list(warnings.filters),
        "functions": (torch.save, Image.open, cv2.imread, cv2.imwrite, cv2.imshow),
        "levels": {name: logging.getLogger(name).level for name in ("", "coremltools", "sentry_sdk")},
    }
cv2.setNumThreads(3)
before = state()
import_ultralytics()
print("ultralytics.utils" in sys.modules, [name for name, value in state().items() if value != before[name]])
"""
    assert python(code).strip() == "True []"
