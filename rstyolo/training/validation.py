"""Validation inside training, through the same pipeline and scorer as ``rstyolo val``."""

import torch

from rstyolo.card import Card
from rstyolo.data.records import Dataset
from rstyolo.detections import Detections
from rstyolo.inference.pipeline import Pipeline
from rstyolo.metrics.score import Metrics, score
from rstyolo.options.detect import DetectKeys
from rstyolo.options.val import ValOptions
from rstyolo.yolo.backend import TorchBackend
from rstyolo.yolo.model import RSTModel


def validate(model: RSTModel, card: Card, dataset: Dataset, device: torch.device) -> tuple[list[Detections], Metrics]:
    """Return a model's detections on the validation split, and their scores."""
    samples = dataset.splits["val"]
    pipeline = Pipeline(TorchBackend(model, card, device), DetectKeys(conf=ValOptions.conf), quiet=True)
    detections = pipeline.detect_files([sample.image for sample in samples])
    return detections, score(dataset, samples, detections)
