"""A picture of the augmented images that the network learns from."""

from pathlib import Path

import numpy as np

from rstyolo.geometry.boxes import canonical
from rstyolo.imagery.writing import write_image
from rstyolo.structures.detections import Detections
from rstyolo.training.batches import AugmentedDataset, BatchIndices
from rstyolo.visualize.boxes import draw
from rstyolo.visualize.sheets import sheet

_SHOWN = 9


def draw_first_batch(path: Path, dataset: AugmentedDataset) -> None:
    """Draw up to nine training views with the labels that count in them."""
    indices = list(range(min(_SHOWN, len(dataset.samples))))
    batch = dataset[BatchIndices(epoch=0, indices=indices, mosaic=True)]
    instances = batch.instances
    drawn = []
    for index, image in enumerate(batch.images[:_SHOWN].numpy()):
        counted = (batch.batch_idx == index) & ~instances.ignored
        boxes = canonical(instances.boxes[counted])
        headings = instances.headings[counted] if dataset.meta.heading else None
        labels = Detections(xywhr=boxes, conf=np.ones(len(boxes)), cls=instances.classes[counted], heading=headings)
        drawn.append(draw(image, labels, dataset.meta.names, show_conf=False))
    write_image(path, sheet(drawn))
