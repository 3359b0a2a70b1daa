"""Following objects from frame to frame."""

from rstyolo.utils.offline import import_ultralytics

import_ultralytics()
