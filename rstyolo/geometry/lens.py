"""OpenCV's model of a lens, on NumPy arrays and torch tensors alike, in operations that export to ONNX."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from rstyolo.geometry.arrays import Array, namespace
from rstyolo.geometry.projective import project

COEFFICIENT_COUNTS = (4, 5, 8, 12, 14)
_NEWTON_STEPS = 7  # enough for the corners of a wide-angle lens, where OpenCV's own five steps leave pixels of error
_PROBE = 1e-3  # of the focal length: the step of the finite differences, large enough for float32
_CONVERGED = 1e-5  # of the focal length


def _sensor_tilt(tau_x: float, tau_y: float) -> np.ndarray:
    """Return the homography by which a tilted sensor sees the ideal one."""
    about_x = np.array([[1, 0, 0], [0, math.cos(tau_x), math.sin(tau_x)], [0, -math.sin(tau_x), math.cos(tau_x)]])
    about_y = np.array([[math.cos(tau_y), 0, -math.sin(tau_y)], [0, 1, 0], [math.sin(tau_y), 0, math.cos(tau_y)]])
    rotation = about_y @ about_x
    x, y, z = rotation[:, 2]
    return np.array([[z, 0, -x], [0, z, -y], [0, 0, 1]]) @ rotation


@dataclass(frozen=True)
class Lens:
    """Maps between pixels and rays. A ray is the x and y at which it crosses the plane one focal length away."""

    to_pixels: np.ndarray  # (3, 3) from distorted rays to pixels, whose origin is the image's top-left corner
    coefficients: tuple[float, ...]  # k1 k2 p1 p2 k3 k4 k5 k6 s1 s2 s3 s4

    @classmethod
    def from_opencv(cls, camera_matrix: np.ndarray, dist_coeffs: np.ndarray) -> Self:
        """Take the results of ``cv2.calibrateCamera``, in which the first pixel's centre is at 0, 0."""
        *coefficients, tau_x, tau_y = np.pad(dist_coeffs, (0, 14 - len(dist_coeffs))).tolist()
        half_pixel = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])
        return cls(half_pixel @ camera_matrix @ _sensor_tilt(tau_x, tau_y), tuple(coefficients))

    def _distort(self, x: Array, y: Array) -> tuple[Array, Array]:
        k1, k2, p1, p2, k3, k4, k5, k6, s1, s2, s3, s4 = self.coefficients
        r2 = x * x + y * y
        radial = (1 + r2 * (k1 + r2 * (k2 + r2 * k3))) / (1 + r2 * (k4 + r2 * (k5 + r2 * k6)))
        shared = radial + 2 * (p1 * y + p2 * x)
        return x * shared + r2 * (p2 + s1 + s2 * r2), y * shared + r2 * (p1 + s3 + s4 * r2)

    def pixels(self, x: Array, y: Array) -> tuple[Array, Array]:
        """Return the pixels at which rays arrive."""
        return project(self.to_pixels, *self._distort(x, y))

    def rays(self, x: Array, y: Array) -> tuple[Array, Array]:
        """Return the rays that arrive at pixels, by Newton's method; NaN where the model has none."""
        xp = namespace(x)
        goal_x, goal_y = project(np.linalg.inv(self.to_pixels), x, y)
        x, y = goal_x, goal_y
        for _ in range(_NEWTON_STEPS):
            u, v = self._distort(xp.stack((x, x + _PROBE, x)), xp.stack((y, y, y + _PROBE)))
            miss_x, miss_y = goal_x - u[0], goal_y - v[0]
            du_dx, du_dy, dv_dx, dv_dy = u[1] - u[0], u[2] - u[0], v[1] - v[0], v[2] - v[0]
            gain = _PROBE / (du_dx * dv_dy - du_dy * dv_dx)
            x = x + gain * (dv_dy * miss_x - du_dy * miss_y)
            y = y + gain * (du_dx * miss_y - dv_dx * miss_x)
        # Far from the centre, the polynomial turns back, and a ray from the other side can arrive at the same pixel.
        found = (abs(miss_x) + abs(miss_y) < _CONVERGED) & (gain > 0) & (du_dx > 0)
        return xp.where(found, x, math.nan), xp.where(found, y, math.nan)
