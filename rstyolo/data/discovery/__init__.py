"""Finding a dataset's images and label files."""
