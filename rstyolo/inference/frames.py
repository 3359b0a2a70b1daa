"""One image, scene or video frame on its way through the pipeline."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from rstyolo.imagery.rasters import open_raster
from rstyolo.structures.imagery import Imagery


@dataclass
class Frame:
    """Pixels and where they came from."""

    source: str  # as it is shown to people: never with a password
    width: int
    height: int
    pixels: np.ndarray | None  # 8-bit BGR; of a scene, a preview once the pipeline has read it, if one was asked for
    scene: Path | None = None  # a file that is read window by window
    imagery: Imagery | None = None  # with which to read it
    path: Path | None = None  # the image file; None for an array or a video's frame
    area: Any = None  # the shapely geometry, in pixels, to which `aoi=` bounds the work
    stem: str = "image"  # names its output files; no other source of the run has the same
    index: int | None = None  # its place in a video, from 0
    time: float | None = None  # seconds from the start of that video
    fps: float | None = None  # the rate that the video states; None if its frames are timed by their arrival
    live: bool = False  # from a camera or stream, whose frames may alternate with those of others
    motion: np.ndarray | None = None  # (3, 3) map from its pixels to those of the first frame, once it is tracked

    @property
    def video(self) -> str:
        """Tells the videos of a run apart. Still images count as the frames of one video."""
        return "" if self.index is None else self.stem

    @property
    def name(self) -> str:
        """The stem of its own files. That of a video's frame ends in its index."""
        return self.stem if self.index is None else f"{self.stem}_{self.index}"

    @classmethod
    def of(cls, pixels: np.ndarray, source: str = "image", **facts: Any) -> Self:
        """Wrap (H, W, 3) 8-bit BGR pixels."""
        return cls(source, pixels.shape[1], pixels.shape[0], pixels, **facts)

    @classmethod
    def read(cls, path: Path, imagery: Imagery, stem: str | None = None) -> Self:
        """Decode an image file, or only look into it if it can be read window by window."""
        with open_raster(path, imagery) as raster:
            stem = stem or path.stem
            if raster.windowed:
                width, height = raster.width, raster.height
                return cls(str(path), width, height, None, scene=path, imagery=raster.imagery, path=path, stem=stem)
            return cls.of(raster.read_whole(), str(path), path=path, stem=stem)
