"""Data sets: finding them, reading and writing their labels, and reading their images."""
