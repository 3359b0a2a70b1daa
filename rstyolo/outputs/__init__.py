"""The files that ``predict`` and ``track`` write."""
