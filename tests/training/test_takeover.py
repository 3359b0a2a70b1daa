import pytest
import torch

from rstyolo.backends.torch import to_input
from rstyolo.geometry.iou import box_iou
from rstyolo.options.train import TrainOptions
from rstyolo.training.batches import AugmentedDataset, BatchIndices
from rstyolo.training.start import build_model, known_classes, model_to_beat, starting_point
from rstyolo.training.takeover import take_over
from tests.helpers import read
from tests.models.stock_files import save_stock, stock_model

CPU = torch.device("cpu")


@pytest.mark.parametrize("description", ["yolov8n-obb.yaml", "yolo26n-obb.yaml", "yolo11n.yaml"])
def test_the_body_and_the_known_classes_are_carried_over(description):
    stock = stock_model(description)
    options = TrainOptions(model=str(save_stock("stock.pt", stock)))
    weights, _ = starting_point(options)
    ours = build_model(weights, ("Small-Vehicle", "new", "ship"), options).eval()
    images = torch.rand(1, 3, 64, 64)
    with torch.no_grad():
        wanted = stock(images)[0][:, [5, 4]].transpose(1, 2)
        torch.testing.assert_close(ours(images).scores[..., [0, 2]], wanted, atol=1e-7, rtol=1e-3)
    assert (weights.teacher is not None) == ("obb" in description)


def test_classes_match_by_name_and_else_by_order():
    assert known_classes(("bus", "car"), ("car", "van")) == {1: 0}
    assert known_classes(("boat",), ("ship",)) == {0: 0}
    assert known_classes(("boat",), ("ship", "car")) == {}


def test_the_model_to_beat_is_the_stock_one_with_the_classes_of_the_data():
    options = TrainOptions(model=str(save_stock("stock.pt", stock_model("yolov8n-obb.yaml"))))
    weights, _ = starting_point(options)
    images = torch.rand(1, 3, 64, 64)
    got, wanted = model_to_beat(weights, ("small vehicle",), options)(images), weights.teacher.build()(images)
    assert torch.equal(got.boxes, wanted.boxes)
    torch.testing.assert_close(got.scores, wanted.scores[..., 1:])
    assert model_to_beat(weights, ("screw",), options) is None
    assert model_to_beat(weights, ("ship",), TrainOptions(heading=True)) is None


def test_our_head_learns_the_stock_boxes_and_keeps_them_in_training_mode(shapes):
    stock = stock_model("yolo26n-obb.yaml")
    for box, angle, classes in zip(stock.model[-1].cv2, stock.model[-1].cv4, stock.model[-1].cv3, strict=True):
        box[-1].bias.data = torch.tensor([4.0, 1.0, 2.0, 1.5])  # long, off its anchor, and turned
        angle[-1].bias.data.fill_(1.0)
        classes[-1].bias.data.zero_()
    options = TrainOptions(model=str(save_stock("stock.pt", stock, imgsz=64)), turned=1.0)
    weights, inherited = starting_point(options)
    model = build_model(weights, weights.names, options).eval()
    train_set = AugmentedDataset(read(shapes)[1][:4], weights.teacher.meta, options, model.head.level_strides)
    images = to_input(train_set[BatchIndices(999, [0, 1, 2, 3] * 4, mosaic=False)].images, CPU)
    wanted = weights.teacher.build()(images)
    scores = wanted.scores.amax(2)
    best = scores > scores.quantile(0.95)

    def agreement():
        return box_iou(model(images).boxes[best], wanted.boxes[best]).median()

    before = agreement()

    take_over(model, weights.teacher, train_set, CPU)

    assert inherited == {"imgsz": 64}
    assert before < 0.5
    assert agreement() > 0.9
    model.head.train()
    assert agreement() > 0.85
