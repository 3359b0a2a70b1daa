"""The records that every stage shares: detections, and what a model remembers."""
