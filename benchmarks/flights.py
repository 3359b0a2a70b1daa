"""Generated video of a junction from above, with known tracks, a known camera and noisy detections.

Ground positions are complex numbers x + iy, in metres from the middle of the junction.
"""

import cmath
import math
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from rstyolo.geometry.boxes import canonical, to_corners
from rstyolo.geometry.projective import map_boxes, project
from rstyolo.structures.detections import Detections

FPS = 30
VIEW = 120.0  # metres across the picture
_GROUND = 320.0  # metres along a side
_LANE = 2.8  # from the middle of the road
_TURN_RADIUS = 9.0


@dataclass(frozen=True)
class Scenario:
    """How the camera and the objects move."""

    frames: int = 240  # that are processed
    stride: int = 1
    shake: float = 0.0  # metres of wobble; there are jolts as well
    travel: float = 0.0  # metres a second that the camera flies, turning, climbing and tilting as it goes
    belt: float = 0.0  # metres a second of a belt that fills four fifths of the picture, in place of the junction


SCENARIOS = {
    "fixed camera": Scenario(),
    "hovering": Scenario(shake=1.0),
    "flying": Scenario(shake=1.0, travel=6.0),
    "hovering, vid_stride=10": Scenario(frames=90, stride=10, shake=1.0),
    "fast belt, fixed camera": Scenario(frames=120, belt=100.0),
}


@dataclass(frozen=True)
class Shot:
    """One frame, with the truth about the N objects whose centres it shows."""

    index: int
    pixels: np.ndarray
    to_image: np.ndarray  # (3, 3) from metres to pixels
    ids: np.ndarray
    boxes: np.ndarray  # (N, 5) pixels
    places: np.ndarray  # (N,) on the ground
    speeds: np.ndarray  # (N,) metres a second
    detections: Detections


def _road(distance: np.ndarray, turn: int) -> np.ndarray:
    """Return places at distances along a lane that goes towards +x, and at the junction turns by −1, 0 or 1."""
    if not turn:
        return distance + 1j * _LANE
    radius = _TURN_RADIUS - turn * _LANE
    angle = np.clip((distance + _TURN_RADIUS) / radius, 0, math.pi / 2)
    before = np.minimum(distance + _TURN_RADIUS, 0)
    after = np.maximum(distance + _TURN_RADIUS - radius * math.pi / 2, 0)
    arc = radius * (np.sin(angle) + 1j * turn * (1 - np.cos(angle)))
    return -_TURN_RADIUS + 1j * _LANE + before + arc + 1j * turn * after


def _traffic(rng: np.random.Generator, times: np.ndarray) -> tuple[np.ndarray, np.ndarray, list[tuple[int, int]]]:
    """Return (N, T) places and headings of cars that never touch, and each one's arm and turn."""
    places, headings, routes = [], [], []
    for _ in range(round(5 * (times[-1] + 10))):
        arm, turn = int(rng.integers(4)), int(rng.choice([0, 0, -1, 1]))
        speed, arrival = rng.uniform(7, 11) if turn else rng.uniform(9, 17), rng.uniform(-5, times[-1] + 5)
        swing, period = rng.choice([0, 0, 0.3, 1.0]), rng.uniform(12, 20)  # with a swing of 1 it comes to a stop
        phase = math.tau * (times - arrival) / period + rng.uniform(0, math.tau)
        distance = speed * (times - arrival + swing * period / math.tau * np.sin(phase))
        place = _road(distance, turn) * 1j**arm
        if not places or abs(np.array(places) - place).min() > 5.5:
            places.append(place)
            headings.append(np.angle(_road(distance + 0.01, turn) * 1j**arm - place))
            routes.append((arm, turn))
    return np.array(places), np.array(headings), routes


class Flight:
    """One generated video. The same scenario and seed give the same video at any ``width``."""

    def __init__(self, scenario: Scenario, seed: int, width: int = 960) -> None:
        self.scenario, self.size, self._seed = scenario, (width, width * 9 // 16), seed
        rng = np.random.default_rng(seed)
        self.times = times = np.arange(scenario.frames * scenario.stride + 1) / FPS
        if scenario.belt:
            count = round((VIEW + scenario.belt * times[-1]) / 7)
            starts = VIEW / 2 - 7 * np.arange(count) + 1j * rng.uniform(-22, 22, count)
            self.places = starts[:, None] + scenario.belt * times
            self.headings = np.repeat(rng.uniform(0, math.tau, (count, 1)), len(times), axis=1)
        else:
            places, headings, self.routes = _traffic(rng, times)
            bays = np.array([12 + 2.7 * x + 1j * y for x in range(14) for y in (14, 20)])[rng.random(28) < 0.85]
            self.places = np.vstack((places, np.repeat(bays[:, None], len(times), axis=1)))
            self.headings = np.vstack((headings, np.full((len(bays), len(times)), math.pi / 2)))
        self.sides = rng.normal((4.5, 1.85), (0.3, 0.08), (len(self.places), 2))
        self._colours = rng.integers(0, 256, (len(self.places), 3)).tolist()
        self._phases = rng.uniform(0, math.tau, 4)
        jolts = (rng.random(len(times)) < 1 / 60) * 3.0 * np.exp(1j * rng.uniform(0, math.tau, len(times)))
        self._jolts = np.convolve(jolts, 0.97 ** np.arange(200))[: len(times)]
        self._ground = self._draw_ground(rng)

    def _draw_ground(self, rng: np.random.Generator) -> np.ndarray:
        side = 2560
        layers = [cv2.resize(rng.normal(0, 1, (n, n)).astype(np.float32), (side, side)) for n in (30, 160, 800)]
        shade = 14 * layers[0] + 10 * layers[1] + 9 * layers[2]
        ground = shade[..., None] + np.float32((85, 125, 105))
        road = slice(round(side / 2 - 2 * _LANE * side / _GROUND), round(side / 2 + 2 * _LANE * side / _GROUND))
        if not self.scenario.belt:
            ground[road], ground[:, road] = 100 + shade[road, :, None] / 5, 100 + shade[:, road, None] / 5
        return ground.clip(0, 255).astype(np.uint8)

    def camera(self, index: int) -> np.ndarray:
        """Return the (3, 3) homography from metres to the pixels of a frame."""
        scenario, time = self.scenario, self.times[index]
        waves = np.sin(np.array([1.3, 1.9, 0.9, 0.5]) * time + self._phases)
        centre = scenario.shake * (complex(*waves[:2]) + self._jolts[index])
        centre += scenario.travel * (time - self.times[-1] / 2)
        yaw = 0.02 * scenario.shake * waves[2] + 0.015 * scenario.travel * time
        factor = cmath.rect(self.size[0] / VIEW / (1 + 0.003 * scenario.travel * time), yaw)
        shift = -centre * factor
        level = np.array([[factor.real, -factor.imag, shift.real], [factor.imag, factor.real, shift.imag], [0, 0, 1]])
        tilt = np.array([[1, 0, 0], [0, 1, 0], [0, 0.02 * scenario.travel * waves[3] / self.size[0], 1]])
        return np.array([[1, 0, self.size[0] / 2], [0, 1, self.size[1] / 2], [0, 0, 1]]) @ tilt @ level

    def _background(self, to_image: np.ndarray, slide: float = 0.0) -> np.ndarray:
        step = _GROUND / len(self._ground)
        from_ground = np.array([[step, 0, slide - _GROUND / 2], [0, step, -_GROUND / 2], [0, 0, 1]])
        to_opencv = np.array([[1, 0, -0.5], [0, 1, -0.5], [0, 0, 1]])
        matrix = to_opencv @ to_image @ from_ground
        return cv2.warpPerspective(self._ground, matrix, self.size, borderMode=cv2.BORDER_WRAP)

    def _render(self, index: int, to_image: np.ndarray, boxes: np.ndarray, rows: np.ndarray) -> np.ndarray:
        pixels = self._background(to_image)
        if self.scenario.belt:
            belt = slice(self.size[1] // 10, -self.size[1] // 10)
            pixels[belt] = self._background(to_image, self.scenario.belt * self.times[index] % _GROUND)[belt]
        bodies = np.rint((to_corners(boxes) - 0.5) * 16).astype(np.int32, order="C")
        roofs = np.rint((to_corners(boxes * (1, 1, 0.5, 0.8, 1)) - 0.5) * 16).astype(np.int32, order="C")
        for row, body, roof in zip(rows, bodies, roofs, strict=True):
            cv2.fillConvexPoly(pixels, body, self._colours[row], cv2.LINE_AA, 4)
            cv2.fillConvexPoly(pixels, roof, (25, 25, 25), cv2.LINE_AA, 4)
        return pixels

    def shots(self) -> Iterator[Shot]:
        """Yield the frames that the scenario's stride takes."""
        rng = np.random.default_rng((self._seed, 1))
        hidden_until = np.zeros(len(self.places))
        for index in range(0, len(self.times) - 1, self.scenario.stride):
            to_image, places = self.camera(index), self.places[:, index]
            on_ground = np.column_stack((places.real, places.imag, self.sides, self.headings[:, index]))
            boxes = map_boxes(lambda x, y, matrix=to_image: project(matrix, x, y), on_ground)[0]
            beyond_edge = (abs(boxes[:, :2] - np.divide(self.size, 2)) - np.divide(self.size, 2)).max(axis=1)
            near, rows = np.flatnonzero(beyond_edge < boxes[:, 2]), np.flatnonzero(beyond_edge < 0)
            hides = rng.random(len(places)) < 0.003 * self.scenario.stride
            hidden_until[hides] = index + rng.uniform(3, 20, hides.sum())  # under a tree or a bridge
            found = _detect(rng, boxes[rows[hidden_until[rows] <= index]], self.size)
            speeds = abs(self.places[rows, index + 1] - places[rows]) * FPS
            pixels = self._render(index, to_image, boxes[near], near)
            yield Shot(index, pixels, to_image, rows, boxes[rows], places[rows], speeds, found)


def _detect(rng: np.random.Generator, boxes: np.ndarray, size: tuple[int, int]) -> Detections:
    """Imitate a detector: it misses 5%, scores 10% low, adds a false box to every other frame, and jitters."""
    boxes = boxes[rng.random(len(boxes)) > 0.05]
    length = 4.5 * size[0] / VIEW
    boxes = boxes + rng.normal(0, 1, boxes.shape) * (*(0.025 * length,) * 2, 0.04 * length, 0.02 * length, 0.035)
    conf = np.where(
        rng.random(len(boxes)) < 0.1, rng.uniform(0.1, 0.25, len(boxes)), rng.uniform(0.5, 0.95, len(boxes))
    )
    count = rng.poisson(0.5)
    false = rng.uniform((0, 0, 0.7 * length, 0.3 * length, 0), (*size, 1.3 * length, 0.5 * length, math.pi), (count, 5))
    conf = np.concatenate((conf, rng.uniform(0.1, 0.5, count)))
    order = np.argsort(-conf)
    return Detections(canonical(np.vstack((boxes, false)))[order], conf[order], np.zeros(len(conf), np.int64))
