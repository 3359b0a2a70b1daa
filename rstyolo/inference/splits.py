"""Detecting in the images of a dataset's split."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from rstyolo.data.records import Sample
from rstyolo.inference.frames import Frame
from rstyolo.inference.pipeline import Pipeline
from rstyolo.structures.detections import Detections
from rstyolo.utils import console
from rstyolo.utils.errors import UserError
from rstyolo.utils.threads import parallel_map


def detect_readable(pipeline: Pipeline, samples: Sequence[Sample]) -> tuple[list[Sample], list[Detections], list[Path]]:
    """Return the samples whose images could be read, their detections, and the other images, which are reported."""

    def read(sample: Sample) -> Frame | UserError:
        try:
            return replace(Frame.read(sample.image, pipeline.imagery), area=sample.area)
        except UserError as error:
            return error

    def frames() -> Iterator[Frame]:
        for frame in parallel_map(read, samples):
            if isinstance(frame, UserError):
                console.warn(str(frame), "Skipped")
            else:
                yield frame

    by_image = {}
    with console.progress("Validating", len(samples)) as advance:
        for frame, found in pipeline.stream(frames(), skipped=[]):
            by_image[Path(frame.source)] = found
            advance()
    readable = [sample for sample in samples if sample.image in by_image]
    skipped = [sample.image for sample in samples if sample.image not in by_image]
    if skipped and not readable:
        raise UserError(f"none of the split's {len(skipped)} images can be read, so there is nothing to score")
    return readable, [by_image[sample.image] for sample in readable], skipped
