"""Drawings and plots. Images are (H, W, 3) uint8 BGR."""
