"""rstyolo: a detector of rotated objects with precise angles."""

__version__ = "0.1.0"
