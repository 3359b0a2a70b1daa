"""The small interface for deployment: an image in, ``Detections`` out, and no torch."""

from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from rstyolo.inference.frames import Frame
from rstyolo.inference.pipeline import Pipeline
from rstyolo.inference.sources import as_bgr8
from rstyolo.loading import load_backend
from rstyolo.options.detect import DetectOptions
from rstyolo.options.parse import parse_options
from rstyolo.structures.detections import Detections
from rstyolo.utils.errors import UserError, user_errors

Picture = np.ndarray | Image.Image | str | PathLike[str]


class Detector:
    """A model, ready to run. ``keys`` are those of ``rstyolo predict`` that decide what is detected."""

    def __init__(self, model: str | PathLike[str], **keys: Any) -> None:
        self._model, self._keys = str(model), parse_options(DetectOptions, keys)
        with user_errors():
            self._pipeline = Pipeline(load_backend(self._model, self._keys, many=False), self._keys)
        self._streaming: Pipeline | None = None
        self.names = self._pipeline.meta.names

    def _frame(self, image: Picture) -> Frame:
        if isinstance(image, str | PathLike):
            with user_errors():
                return Frame.read(Path(image), self._pipeline.imagery)
        if not isinstance(image, np.ndarray | Image.Image):
            raise UserError(f"an image is a NumPy array, a PIL image or a path, not {type(image).__name__}")
        return Frame.of(as_bgr8(image, self._pipeline.imagery))

    def __call__(self, image: Picture) -> Detections:
        """Return the detections in a BGR array, a PIL image or an image file."""
        return self._pipeline.detect(self._frame(image))

    def stream(self, images: Iterable[Picture]) -> Iterator[Detections]:
        """Yield the detections of many images, in order. It works a few ahead, so it is faster than calling in turn."""
        if self._streaming is None:
            self._streaming = Pipeline(load_backend(self._model, self._keys), self._keys)
        return (found for _, found in self._streaming.stream(map(self._frame, images)))
