"""Our detections as Ultralytics' ``Results``, so that code written for ``yolo obb`` goes on working."""

import copy
import inspect
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import torch
from PIL import Image
from ultralytics.engine.results import OBB, Results

from rstyolo.geometry.boxes import canonical
from rstyolo.imagery.writing import write_image
from rstyolo.structures.detections import Detections
from rstyolo.utils.errors import UserError
from rstyolo.utils.files import safe_names
from rstyolo.visualize.boxes import draw

_LIBRARIES = ("ultralytics", "supervision")  # they look at ``boxes`` only to learn that there are none


def _to_rows(detections: Detections) -> torch.Tensor:
    """Return Ultralytics' (N, 7) rows of box, score and class; with tracks (N, 8), the id after the box."""
    ids = [] if detections.id is None else [detections.id]
    rows = np.column_stack((detections.xywhr, *ids, detections.conf, detections.cls))
    return torch.from_numpy(rows).float()


class OBBResults(Results):
    """``obb`` holds the boxes. ``detections`` follows it, and adds columns such as ``heading`` and ``theta_error``."""

    def __init__(
        self, pixels: np.ndarray, size: tuple[int, int], path: str, names: dict[int, str], detections: Detections
    ) -> None:
        """``size`` is the image's height and width; the pixels of a large scene are only a preview."""
        super().__init__(pixels, path, names)
        self.orig_shape = size
        self._keys = ("obb",)
        self.detections = detections

    @property
    def detections(self) -> Detections:
        """What ``obb`` holds now. A box that was moved or added has no heading or error estimate: those are NaN."""
        if self.obb is None:
            return self._predicted[:0]
        obb = self.obb.to("cpu", torch.float32).numpy()
        columns = {"conf": obb.conf.astype(float), "cls": obb.cls.astype(np.int64)}
        columns["id"] = obb.id.astype(np.int64) if obb.is_track else None

        predicted = {box.tobytes(): row for row, box in enumerate(self._predicted.xywhr.astype(np.float32))}
        rows = np.array([predicted.get(box.tobytes(), -1) for box in obb.xywhr], np.int64)
        known = rows >= 0
        if known.all():
            return replace(self._predicted[rows], **columns)
        for name in ("heading", "theta_error"):
            if (values := getattr(self._predicted, name)) is not None:
                columns[name] = np.full(len(rows), np.nan)
                columns[name][known] = values[rows[known]]
        return Detections(xywhr=canonical(obb.xywhr.astype(float)), **columns)

    @detections.setter
    def detections(self, detections: Detections) -> None:
        self._predicted = detections
        self.obb = OBB(_to_rows(detections), self.orig_shape)

    @property
    def boxes(self) -> None:
        """None, as in Ultralytics, but with a hint."""
        caller = inspect.currentframe().f_back.f_globals.get("__name__", "")  # type: ignore[union-attr]
        if caller.partition(".")[0] not in _LIBRARIES:
            hint = "an oriented detector has no upright boxes: use .obb, or .obb.xyxy for envelopes"
            warnings.warn(hint, stacklevel=2)

    @boxes.setter
    def boxes(self, _: None) -> None:
        """The base class assigns it."""

    def new(self) -> Self:
        """Return results for the same image with no boxes."""
        empty = copy.copy(self)
        empty.obb = None
        return empty

    def _on_image(self, image: np.ndarray) -> Detections:
        return self.detections.scaled(image.shape[1] / self.orig_shape[1])

    def plot(
        self,
        conf: bool = True,
        line_width: float | None = None,
        font_size: float | None = None,
        font: str = "Arial.ttf",
        pil: bool = False,
        img: np.ndarray | None = None,
        *,
        labels: bool = True,
        boxes: bool = True,
        show: bool = False,
        save: bool = False,
        filename: str | Path | None = None,
        color_mode: Literal["class", "instance"] | None = None,
        txt_color: tuple[int, int, int] | None = None,
        kpt_radius: Any = None,
        kpt_line: Any = None,
        masks: Any = None,
        probs: Any = None,
    ) -> np.ndarray | Image.Image:
        """Return the BGR drawing that ``predict`` saves. Ultralytics' own has no arrows, and may download a font.

        The last four arguments are for keypoints, masks and class probabilities, of which there are none to draw.
        """
        if font != "Arial.ttf":
            raise UserError("plot cannot change the font: it picks an installed one that has the letters of each name")
        image = self.orig_img if img is None else img
        detections = self._on_image(image) if boxes else Detections.empty()
        names = [self.names[index] for index in range(len(self.names))]
        width = None if line_width is None else max(1, round(line_width))
        drawing = draw(
            image,
            detections,
            names,
            line_width=width,
            show_labels=labels,
            show_conf=conf,
            font_size=font_size,
            color_mode=color_mode,
            txt_color=txt_color,
        )
        if save:
            write_image(Path(filename or f"results_{Path(self.path).stem}.jpg"), drawing)
        if show:
            Image.fromarray(drawing[..., ::-1]).show()
        return Image.fromarray(drawing[..., ::-1]) if pil else drawing

    def save(self, filename: str | None = None, *args: Any, **keys: Any) -> str:
        """Write the drawing, and return the file's name. Unlike the source, it is always an image."""
        return super().save(filename or f"results_{Path(self.path).stem}.jpg", *args, **keys)

    def save_crop(self, save_dir: str | Path, file_name: str | Path = Path("im.jpg")) -> None:
        """Write straightened cut-outs under ``save_dir/<class>/``. Those of a large scene come from its preview."""
        folders = dict(zip(self.names, safe_names(self.names.values()), strict=True))
        rows = _to_rows(self._on_image(self.orig_img))
        Results(self.orig_img, self.path, folders, obb=rows).save_crop(save_dir, file_name)
