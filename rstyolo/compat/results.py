"""Our detections as Ultralytics' ``Results``, so that code written for ``yolo obb`` goes on working."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from PIL import Image
from ultralytics.engine.results import Results

from rstyolo.imagery.writing import write_image
from rstyolo.structures.detections import Detections
from rstyolo.visualize.boxes import draw

warnings.filterwarnings("ignore", "an oriented detector", module=r"(ultralytics|supervision|rstyolo)\.")


class OBBResults(Results):
    """``obb`` holds the boxes. ``detections`` holds them too, with ``heading`` and ``theta_error``."""

    def __init__(self, pixels: np.ndarray, size: tuple[int, int], path: str, names: Sequence[str], found: Detections):
        """``size`` is the image's height and width; the pixels of a large scene are only a preview."""
        rows = np.column_stack((found.xywhr, *([] if found.id is None else [found.id]), found.conf, found.cls))
        super().__init__(pixels, path, dict(enumerate(names)), obb=torch.from_numpy(rows).float())
        self.orig_shape = self.obb.orig_shape = size
        self.detections, self._keys = found, ("obb",)

    @property
    def boxes(self) -> None:
        warnings.warn("an oriented detector has no upright boxes: use .obb, or .obb.xyxy for envelopes", stacklevel=2)

    @boxes.setter
    def boxes(self, _: None) -> None:
        """The base class assigns it."""

    def new(self) -> Self:
        """Return a copy, whose ``obb`` the base class then replaces."""
        copy = type(self)(self.orig_img, self.orig_shape, self.path, list(self.names.values()), self.detections)
        copy.speed, copy.save_dir = self.speed, self.save_dir
        return copy

    def __getitem__(self, index: Any) -> Self:
        picked = super().__getitem__(index)
        picked.detections = self.detections[index.cpu().numpy() if isinstance(index, torch.Tensor) else index]
        return picked

    def plot(
        self,
        conf: bool = True,
        line_width: float | None = None,
        *,
        labels: bool = True,
        boxes: bool = True,
        img: np.ndarray | None = None,
        pil: bool = False,
        show: bool = False,
        save: bool = False,
        filename: str | None = None,
    ) -> np.ndarray | Image.Image:
        """Return the drawing that ``predict`` saves. Ultralytics' own has no arrows, and may download a font."""
        image = self.orig_img if img is None else img
        found = self.detections[:] if boxes else self.detections[:0]
        names, width = list(self.names.values()), None if line_width is None else max(1, round(line_width))
        picture = draw(image, found.scaled(image.shape[1] / self.orig_shape[1]), names, width, labels, conf)
        if save:
            write_image(Path(filename or f"results_{Path(self.path).stem}.jpg"), picture)
        if show:
            Image.fromarray(picture[..., ::-1]).show()
        return Image.fromarray(picture[..., ::-1]) if pil else picture
