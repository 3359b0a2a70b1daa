"""The largest inputs that are read. Each is well above real use and is checked before the work starts."""

MAX_PIXELS = 2**30
"""Of an image that is decoded whole; the largest scene of DOTA 2.0 has 0.8e9."""

MAX_SCENE_PIXELS = 2**40
"""Of a scene that is read window by window."""

MAX_LABEL_BYTES = 2**30
"""Of one label file; COCO's own training file has 0.47e9."""

MAX_YAML_BYTES = 2**20

MAX_NESTING = 64
"""Levels of a JSON or XML label file; real ones have under 10."""

MAX_CLASSES = 100_000

MAX_COORDINATE = 1e7
"""Pixels from the origin; anything farther is damage, not a label."""

MAX_VRT_DEPTH = 8
"""Rasters that link to one another; a mosaic of mosaics has 2."""
