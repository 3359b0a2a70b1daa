"""Scores of detections against labels, by true polygon IoU."""
