"""A tilted camera with a distorting lens, by OpenCV's own projection."""

import cv2
import numpy as np

SIZE = (1920, 640)
MATRIX = np.array([[1600.0, 0, 955.2], [0, 1604, 322.7], [0, 0, 1]])
BARREL = [-0.25, 0.09, 0.001, -0.0007, -0.01]


def photograph(points, coefficients=BARREL, tilt_deg=20, mirrored=False):
    """Return the pixels of (N, 2) points in millimetres, seen from 400 mm. A mirrored frame has y up."""
    x, y = np.transpose(points)
    in_space = np.column_stack((x, -y if mirrored else y, np.zeros(len(x)))).astype(float)
    turn, place = np.radians([tilt_deg, 3.0, 4.0]), np.array([0, 0, 400.0])
    return cv2.projectPoints(in_space, turn, place, MATRIX, np.array(coefficients, float))[0][:, 0] + 0.5


def grid(columns=5, rows=3):
    return np.stack(np.meshgrid(np.linspace(-200, 200, columns), np.linspace(-55, 55, rows)), -1).reshape(-1, 2)


def calibration_keys(coefficients=BARREL, **camera):
    points = np.hstack((photograph(grid(), coefficients, **camera), grid()))
    return {"unit": "mm", "points": points.tolist(), "camera_matrix": MATRIX.tolist(), "dist_coeffs": coefficients}
