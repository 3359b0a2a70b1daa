"""The networks and their checkpoints."""

from rstyolo.utils.offline import import_ultralytics

import_ultralytics()
