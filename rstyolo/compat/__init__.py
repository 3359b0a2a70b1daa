"""Our results in Ultralytics' own types."""

from rstyolo.utils.offline import import_ultralytics

import_ultralytics()
