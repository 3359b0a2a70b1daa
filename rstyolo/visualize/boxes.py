"""Boxes, heading arrows and their captions on an image."""

from collections.abc import Sequence
from statistics import median
from typing import Literal

import cv2
import numpy as np

from rstyolo.geometry.boxes import align_to_angle
from rstyolo.structures.detections import Detections
from rstyolo.visualize.captions import CaptionStyle, caption_height, draw_captions, draw_legend
from rstyolo.visualize.strokes import SHIFT, colour_of, fixed_point
from rstyolo.visualize.text import FONT_SHARE, Colour


def default_line_width(shape: Sequence[int], detections: Detections) -> int:
    """Return a line width that shows on an image of this height and width, but does not bury thin boxes."""
    mean_side = (shape[0] + shape[1]) / 2
    thickness = median(detections.xywhr[:, 3].tolist()) if len(detections) else mean_side
    return max(round(min(mean_side / 400, thickness / 8)), 1)


def draw(
    image: np.ndarray,
    detections: Detections,
    names: Sequence[str],
    line_width: int | None = None,
    *,
    show_labels: bool = True,
    show_conf: bool = True,
    font_size: float | None = None,
    color_mode: Literal["class", "instance"] | None = None,
    txt_color: Colour | None = None,
) -> np.ndarray:
    """Return a copy of the (H, W, 3) BGR image with the detections on it.

    Captions go to the best detections first, and are left out where there is no room; a legend then gives the
    colours of the classes. ``font_size`` is in pixels and ``txt_color`` is BGR. ``color_mode="instance"`` gives each
    box or track its own colour, which is the default for tracks.
    """
    drawn = image.copy()
    if not len(detections):
        return drawn
    by_class = color_mode == "class" or (color_mode is None and detections.id is None)
    instances = np.arange(len(detections)) if detections.id is None else detections.id
    colours = detections.cls if by_class else instances
    _draw_outlines(drawn, detections, colours, line_width or default_line_width(image.shape, detections))
    if show_labels or show_conf:
        height = round(font_size / FONT_SHARE) if font_size else caption_height(image.shape, detections)
        style = CaptionStyle(height, show_labels, show_conf, txt_color)
        all_have_room = draw_captions(drawn, detections, names, colours, style)
        if by_class and show_labels and not all_have_room:
            draw_legend(drawn, detections.cls, names, height)
    return drawn


def _draw_lines(image: np.ndarray, lines: np.ndarray, closed: bool, colours: np.ndarray, width: int) -> None:
    points = fixed_point(lines)
    for colour in sorted(set(colours.tolist())):
        cv2.polylines(image, list(points[colours == colour]), closed, colour_of(colour), width, cv2.LINE_AA, SHIFT)


def _draw_outlines(image: np.ndarray, detections: Detections, colours: np.ndarray, width: int) -> None:
    _draw_lines(image, detections.corners, True, colours, width)
    if detections.heading is not None:
        has_front = ~np.isnan(detections.heading)
        arrows = _arrows(detections.xywhr[has_front], detections.heading[has_front])
        _draw_lines(image, arrows, False, colours[has_front], width)


def _arrows(boxes: np.ndarray, headings: np.ndarray) -> np.ndarray:
    """Return (N, 5, 2) strokes from each centre to the middle of the front, with two barbs."""
    centres, sides = boxes[:, :2], align_to_angle(boxes, headings)[:, 2:4]
    forward = np.column_stack((np.cos(headings), np.sin(headings)))
    sideways = np.column_stack((-np.sin(headings), np.cos(headings)))
    tip = centres + forward * sides[:, :1] / 2
    barb_length = 0.3 * sides.min(axis=1, keepdims=True)
    neck = tip - forward * barb_length
    spread = 0.7 * sideways * barb_length
    return np.stack((centres, tip, neck + spread, tip, neck - spread), axis=1)
