"""Validation inside training, through the same pipeline and scorer as ``rstyolo val``."""

import hashlib
from typing import NamedTuple

import numpy as np
import torch

from rstyolo.backends.torch import TorchBackend
from rstyolo.data.records import Dataset, Sample
from rstyolo.evaluation.metrics import Metrics, evaluate
from rstyolo.inference.pipeline import Pipeline
from rstyolo.inference.splits import detect_readable
from rstyolo.models.model import RSTModel
from rstyolo.options.detect import DetectOptions
from rstyolo.options.val import LOWEST_CONF
from rstyolo.structures.detections import Detections
from rstyolo.structures.metadata import ModelMetadata


class Validation(NamedTuple):
    """The validation images that could be read, their detections, and the scores."""

    samples: list[Sample]
    detections: list[Detections]
    metrics: Metrics


def validate(model: RSTModel, meta: ModelMetadata, dataset: Dataset, device: torch.device) -> Validation:
    """Return a model's detections on the validation split, and their scores."""
    pipeline = Pipeline(TorchBackend(model, meta, device), DetectOptions(conf=LOWEST_CONF), quiet=True)
    samples, detections, _ = detect_readable(pipeline, dataset.splits["val"])
    return Validation(samples, detections, evaluate(dataset, samples, detections))


def fingerprint(dataset: Dataset) -> str:
    """Return a digest of what validation scores depend on. It stays the same when the files move."""
    digests = []
    for sample in dataset.splits["val"]:
        labels = sample.labels
        digest = hashlib.sha256(ascii((sample.image.name, sample.width, sample.height)).encode())
        for values in (labels.corners.round(2), labels.classes, labels.ignored):
            digest.update(np.asarray(values, np.float32).tobytes())
        digests.append(digest.hexdigest())
    return hashlib.sha256(ascii((sorted(digests), dataset.ap)).encode()).hexdigest()
