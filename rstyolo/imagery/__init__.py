"""Reading, stretching, resizing and writing images and rasters."""
