"""Following objects from frame to frame, with NumPy and OpenCV alone."""
