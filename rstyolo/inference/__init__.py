"""From pixels to detections, on any back end, without importing torch."""
