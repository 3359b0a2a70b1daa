from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch

from rstyolo.data.dataset import load_dataset
from rstyolo.geometry.boxes import to_corners
from rstyolo.models.checkpoint import save_checkpoint
from rstyolo.options.parse import parse_options
from rstyolo.options.train import TrainOptions
from rstyolo.training.batches import AugmentedDataset, BatchIndices
from rstyolo.training.distributed import ProcessWorld
from rstyolo.training.preparation import prepare
from tests.helpers import write
from tests.oracles import box


def belt(tmp_path, notched=False):
    """Write images of 1920 x 320 px with white parts of 96 x 48 px; a notch in one corner makes them handed."""
    rng = np.random.default_rng(0)
    for number in range(8):
        split = "train" if number else "val"
        boxes = np.array([box(x, 160, 96, 48, rng.uniform(0, 360)) for x in range(150, 1900, 400)])
        corners = to_corners(boxes)
        image = np.zeros((320, 1920, 3), np.uint8)
        cv2.fillPoly(image, corners.round().astype(np.int32, order="C"), (255, 255, 255))
        if notched:
            notches = (2 * corners + corners[:, :1]) / 3
            cv2.fillPoly(image, notches.round().astype(np.int32, order="C"), 0)
        (tmp_path / f"images/{split}").mkdir(parents=True, exist_ok=True)
        (tmp_path / f"labels/{split}").mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(tmp_path / f"images/{split}/{number}.png"), image)
        rows = np.column_stack((np.zeros(len(boxes)), (corners / (1920, 320)).reshape(-1, 8)))
        np.savetxt(tmp_path / f"labels/{split}/{number}.txt", rows, "%g")
    write(tmp_path / "data.yaml", {"train": "images/train", "val": "images/val", "names": ["part"]})
    return tmp_path / "data.yaml"


def prepared(data, **keys):
    options = parse_options(TrainOptions, {"data": data, "model": "rst26n.yaml"} | keys)
    return prepare(options, load_dataset(options, ("train", "val")), ProcessWorld(torch.device("cpu")), None)


def test_wide_images_train_on_crops_whose_labels_lie_on_the_objects(tmp_path):
    setup = prepared(belt(tmp_path), gsd=0.5, hsv_v=0)
    meta = setup.meta
    assert (meta.imgsz, meta.canvas, meta.crop, meta.image_sides) == (704, (704, 128), 128, (1920, 1920))
    assert meta.object_sizes[1] == pytest.approx(24.9, abs=0.1) and meta.gsd == pytest.approx((0.5 * 1920 / 704,) * 2)
    views = AugmentedDataset(setup.samples, meta, setup.options, setup.model.head.level_strides)
    assert len(views) == 7 * 5
    batch = views[BatchIndices(0, list(range(len(views))), mosaic=False)]
    counted = ~batch.instances.ignored
    x, y = batch.instances.boxes[counted, :2].astype(int).clip(0, 127).T
    assert batch.images.shape[1:] == (128, 128, 3) and len(x) > 15
    assert (batch.images[batch.batch_idx[counted], y, x] > 200).all()


def test_mirrors_are_off_for_handed_parts_unless_they_are_asked_for(tmp_path, capsys):
    assert prepared(belt(tmp_path / "plain")).options.fliplr == 0.5
    options = prepared(belt(tmp_path / "handed", notched=True), flipud=0.3).options
    assert (options.fliplr, options.flipud) == (0, 0.3) and "changes the shape of part" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("imgsz", "image_sides", "wanted"),
    [(384, (), 384), (128, (), 704), (128, (1920, 1920), 128), (384, (512, 512), 704)],
)
def test_a_model_keeps_its_size_only_on_images_that_it_may_know(tmp_path, imgsz, image_sides, wanted):
    data = belt(tmp_path)
    setup = prepared(data)
    save_checkpoint(tmp_path / "a.pt", setup.model, replace(setup.meta, imgsz=imgsz, image_sides=image_sides))
    assert prepared(data, model=str(tmp_path / "a.pt")).meta.imgsz == wanted
