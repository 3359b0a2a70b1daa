"""The small interface for deployment: an image in, ``Detections`` out, and no torch."""

from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from rstyolo.imagery.arrays import as_bgr8
from rstyolo.inference.frames import Frame
from rstyolo.inference.pipeline import Pipeline
from rstyolo.loading import load_backend
from rstyolo.options.detect import DetectOptions
from rstyolo.options.parse import parse_options
from rstyolo.structures.detections import Detections
from rstyolo.utils.errors import UserError, user_errors

ImageSource = np.ndarray | Image.Image | str | PathLike[str]


class Detector:
    """A model, ready to run. ``keys`` are those of ``rstyolo predict`` that decide what is detected."""

    def __init__(self, model: str | PathLike[str], **keys: Any) -> None:
        self._model = str(model)
        self._options = parse_options(DetectOptions, keys)
        with user_errors():
            self._pipeline = Pipeline(load_backend(self._model, self._options, many=False), self._options)
        self._streaming: Pipeline | None = None
        self.names = self._pipeline.meta.names
        self.best_conf = self._pipeline.meta.best_conf

    def _frame(self, image: ImageSource) -> Frame:
        if isinstance(image, str | PathLike):
            with user_errors():
                return Frame.read(Path(image), self._pipeline.imagery)
        if not isinstance(image, np.ndarray | Image.Image):
            raise UserError(f"an image is a NumPy array, a PIL image or a path, not {type(image).__name__}")
        return Frame.of(as_bgr8(image, self._pipeline.imagery))

    def __call__(self, image: ImageSource) -> Detections:
        """Return the detections in a BGR array, a PIL image or an image file."""
        return self._pipeline.detect(self._frame(image))

    def stream(self, images: Iterable[ImageSource]) -> Iterator[Detections]:
        """Yield the detections of many images, in order. It works a few ahead, so it is faster than calling in turn."""
        if self._streaming is None:
            self._streaming = Pipeline(load_backend(self._model, self._options), self._options)
        frames = map(self._frame, images)
        return (detections for _, detections in self._streaming.stream(frames))
