import numpy as np
import pytest
import torch

from rstyolo.geometry.boxes import to_corners
from rstyolo.models.architecture import read_architecture
from rstyolo.models.model import RSTModel
from rstyolo.options.method import Method
from rstyolo.options.train import TrainOptions
from rstyolo.structures.metadata import ModelMetadata
from rstyolo.training.batches import AugmentedDataset, BatchIndices
from rstyolo.training.loss import DetectionLoss
from tests.helpers import TINY, blank, painted, read, run, write
from tests.oracles import box

STRIDES = (8, 16)  # of the tiny model


def batch_of(corners, image, flag=0, count=12, **keys):
    write("set/a.png", image)
    write("set/a.txt", " ".join(map(str, corners.flat)) + f" ship {flag}")
    options = TrainOptions(turned=1, hsv_s=0, hsv_v=0, **keys)
    batches = AugmentedDataset(read("set")[1] * count, ModelMetadata(("ship",), 256), options, STRIDES)
    return batches[BatchIndices(0, list(range(count)), True)]


@pytest.mark.parametrize("mosaic", [0, 1])
def test_boxes_and_headings_follow_their_pixels(mosaic):
    ship = box(200, 150, 120, 30, 20)
    image = painted(400, 300, [ship])
    image[:, 235:, 0] = 0  # the bow is yellow
    batch = batch_of(to_corners(ship, ship[4]), image, mosaic=mosaic, count=24)
    whole = [index for index, row in enumerate(batch.instances.boxes) if abs(row[2] / row[3] - 4) < 1e-3]
    right = []
    for index in whole:
        (x, y, length, _, theta), heading = (
            batch.instances.boxes[index].tolist(),
            batch.instances.headings[index].item(),
        )
        assert abs(np.sin(heading - theta)) < 1e-5
        for step, colour in ((0.45, [0, 255, 255]), (-0.45, [255, 255, 255])):
            point = int(y + step * length * np.sin(heading)), int(x + step * length * np.cos(heading))
            right.append(
                abs(
                    batch.images[batch.batch_idx[index]][tuple(np.clip(point, 0, 255))].numpy().astype(int) - colour
                ).max()
                < 60
            )
    assert len(right) > 16 and np.mean(right) >= (0.9 if mosaic else 1)  # a mosaic's seam may clip an end


def test_an_ignored_region_teaches_neither_object_nor_background():
    batch = batch_of(to_corners(box(128, 128, 100, 100, 0)), blank(256, 256), 1, 1, degrees=0, scale=0, translate=0)
    model = RSTModel(read_architecture(TINY["model"]), 1, Method()).train()
    found = model(torch.rand(1, 3, 256, 256))
    terms = DetectionLoss(Method(), model.head.orientation)(found, batch.targets)
    slope = torch.autograd.grad(sum(terms.values()), found.logits)[0][0, :1024].view(32, 32)
    assert (slope[11:21, 11:21] == 0).all() and (slope[:8] > 0).all() and terms["box_loss"] == terms["angle_loss"] == 0


def test_no_angle_reaches_the_loss_with_upright_supervision(shapes):
    """Labels with other angles and the same envelopes must give the very same weights."""
    weights = []
    for name in ("true", "mirrored", "level"):
        for sample in read(shapes)[1][:8]:
            corners = sample.labels.corners.round()
            low, high = corners.min(1, keepdims=True), corners.max(1, keepdims=True)
            if name == "mirrored":
                corners[..., 0] = (low + high - corners)[..., 0]
            elif name == "level":
                corners = np.where([[0, 0], [1, 0], [1, 1], [0, 1]], high, low)
            for split in ("train", "val"):
                write(f"{name}/{split}/{sample.image.name}", sample.image.read_bytes())
                rows = (" ".join(map(str, row.flat)) + " thing 0\n" for row in corners)
                write(f"{name}/{split}/{sample.image.stem}.txt", "".join(rows))
        last = run("train", data=name, supervision="hbb", **TINY | {"epochs": 2}).last
        weights.append(torch.load(last, weights_only=True)["weights"])
    assert all(torch.equal(weights[0][key], other[key]) for other in weights[1:] for key in other)


def test_upright_labels_without_the_option_are_pointed_out(capsys):
    for name in "ab":
        write(f"set/images/{name}.png", blank(64, 64))
        write(f"set/labels/{name}.txt", "0 0.5 0.5 0.4 0.2")
    run("train", data="set", **TINY)
    assert "supervision=hbb" in capsys.readouterr().err


@pytest.mark.parametrize(("mixup", "joining", "share"), [(1, True, 1), (0.5, True, 0.5), (1, False, 0)])
def test_mixup_blends_two_images_and_keeps_the_labels_of_both(mixup, joining, share):
    for name, grey in (("dark", 0), ("light", 200)):
        write(f"set/{name}.png", np.full((64, 64, 3), grey, np.uint8))
        write(f"set/{name}.txt", f"20 20 44 20 44 40 20 40 {name} 0")
    options = TrainOptions(mixup=mixup, hsv_s=0, hsv_v=0)
    samples = read("set")[1] * 50
    batch = AugmentedDataset(samples, ModelMetadata(("dark", "light"), 64), options, STRIDES)[
        BatchIndices(0, list(range(100)), joining)
    ]
    for index, image in enumerate(batch.images):
        lightness = batch.instances.classes[batch.batch_idx == index].mean()
        assert image[32, 32, 0].item() == pytest.approx(200 * lightness, abs=45 if lightness == 0.5 else 1)
    assert len(batch.instances.classes) == pytest.approx(100 + 100 * share, abs=12 if share == 0.5 else 0)
