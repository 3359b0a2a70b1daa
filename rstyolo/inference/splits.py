"""Detecting in the images of a dataset's split."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from rstyolo.data.records import Sample
from rstyolo.inference.frames import Frame
from rstyolo.inference.pipeline import Pipeline
from rstyolo.inference.reading import read_ahead
from rstyolo.structures.detections import Detections
from rstyolo.utils import console
from rstyolo.utils.errors import UserError


def detect_readable(pipeline: Pipeline, samples: Sequence[Sample]) -> tuple[list[Sample], list[Detections], list[Path]]:
    """Return the samples whose images could be read, their detections, and the other images, which are reported."""
    frames = read_ahead(
        samples,
        read=lambda sample: replace(Frame.read(sample.image, pipeline.imagery), area=sample.area),
        file_of=lambda sample: sample.image,
        skip=lambda _, error: console.warn(str(error), "Skipped"),
    )
    by_image = {}
    with console.progress("Validating", len(samples)) as advance:
        for frame, found in pipeline.stream(frames, skipped=[]):
            by_image[Path(frame.source)] = found
            advance()
    readable = [sample for sample in samples if sample.image in by_image]
    skipped = [sample.image for sample in samples if sample.image not in by_image]
    if skipped and not readable:
        raise UserError(f"none of the split's {len(skipped)} images can be read, so there is nothing to score")
    return readable, [by_image[sample.image] for sample in readable], skipped
