"""A picture of the augmented images that the network learns from."""

from pathlib import Path

import numpy as np

from rstyolo.geometry.boxes import canonical
from rstyolo.imagery.writing import write_image
from rstyolo.structures.detections import Detections
from rstyolo.training.batches import Batches, Request
from rstyolo.visualize.boxes import draw
from rstyolo.visualize.sheets import sheet


def draw_first_batch(path: Path, batches: Batches) -> None:
    """Draw up to nine training views with the labels that count in them."""
    batch, drawn = batches[Request(0, list(range(min(9, len(batches.samples)))), True)], []
    for index, image in enumerate(batch.images[:9].numpy()):
        mine = (batch.owners == index) & ~batch.ignored
        boxes, headings = canonical(batch.boxes[mine].numpy()), batch.headings[mine].numpy()
        fronts = headings if batches.meta.heading else None
        labels = Detections(boxes, np.ones(len(boxes)), batch.classes[mine].numpy(), fronts)
        drawn.append(draw(image, labels, batches.meta.names, show_conf=False))
    write_image(path, sheet(drawn))
