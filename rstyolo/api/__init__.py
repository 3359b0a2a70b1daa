"""The Python interfaces: ``RSTYOLO`` and ``Detector``."""
