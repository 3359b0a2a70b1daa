"""From what label files say to clean labels: class indices, pixel coordinates and checks."""
