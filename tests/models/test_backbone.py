import json
from pathlib import Path

import pytest
import torch

from rstyolo import Detector, UserError
from rstyolo.models.architecture import checked
from rstyolo.models.backbone import TimmBackbone
from rstyolo.models.checkpoint import load_model, save_checkpoint
from rstyolo.models.model import RSTModel
from rstyolo.options.method import Method
from rstyolo.options.train import TrainOptions
from rstyolo.structures.metadata import ModelMetadata
from rstyolo.training.start import build_model, starting_point
from tests.helpers import TINY, blank, run, write

timm = pytest.importorskip("timm")
MEAN, STD = [0.2, 0.4, 0.6], [0.5, 0.3, 0.1]


@pytest.fixture
def network():
    """A small timm network in the folder ``mine``, as a hub repository has it, with a normalisation of its own."""
    torch.manual_seed(0)
    network = timm.create_model("test_resnet").eval()
    settings = {"mean": MEAN, "std": STD, "num_classes": 1000, "classifier": "fc", "first_conv": "conv1.0"}
    write("mine/config.json", json.dumps({"architecture": "test_resnet", "pretrained_cfg": settings}))
    torch.save(network.state_dict(), "mine/pytorch_model.bin")
    return network


def test_the_backbone_sees_what_the_original_sees(network):
    options = TrainOptions(backbone="mine")
    backbone = build_model(starting_point(options)[0], ("ship",), options).model[0].eval()
    images = torch.rand(2, 3, 64, 96)
    normalised = (images - torch.tensor(MEAN)[:, None, None]) / torch.tensor(STD)[:, None, None]
    with torch.no_grad():
        torch.testing.assert_close(backbone(images)[-1], network.forward_features(normalised))


def test_a_trained_model_opens_without_its_source(network, shapes):
    keys = {name: value for name, value in TINY.items() if name != "model"}
    best = run("train", data=shapes, backbone="mine", **keys).best
    Path("mine").rename("gone")
    assert load_model(best)[0].model[0].std.tolist() == pytest.approx(STD)
    assert len(Detector(best, conf=0, max_det=2, imgsz=96)(blank(96, 64))) == 2


@pytest.mark.parametrize("name", ["test_efficientnet", "test_convnext", "test_mambaout", "legacy_xception"])
def test_every_backbone_gives_the_three_strides(name):
    backbone = TimmBackbone(name)
    with torch.no_grad():
        shapes = [tuple(x.shape[1:]) for x in backbone(torch.zeros(1, 3, 96, 160))]
    assert shapes == [(backbone.channels[0], 12, 20), (backbone.channels[1], 6, 10), (backbone.channels[2], 3, 5)]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"backbone": "resnet19"}, "neither a timm model"),
        ({"backbone": "test_vit", "pretrained": False}, "only one input size"),
        ({"backbone": "resnet18", "model": "rst11n.yaml"}, "backbone of its own"),
        ({"backbone": "resnet18", "model": "rst26n-hrsc.pt"}, "backbone already"),
    ],
)
def test_a_backbone_that_cannot_be_used_is_refused(keys, message):
    with pytest.raises(UserError, match=message):
        starting_point(TrainOptions(**keys))


def test_a_checkpoint_cannot_name_a_place_to_load_a_backbone_from(network):
    with pytest.raises(UserError, match="not a timm model"):
        TimmBackbone("local-dir:mine/test_resnet")


def test_a_checkpoint_with_torchvision_layers_opens():
    backbone = [[-1, 1, "TorchVision", [512, "resnet18", None, True, 2, True]], [0, 1, "Index", [128, 6]]]
    description = {"imagenet": "resnet18.a1_in1k", "backbone": backbone, "head": [[[1], 1, "OBB26", ["nc", 1]]]}
    model = RSTModel(checked(description, "test"), 1, Method())
    model.architecture = description
    save_checkpoint(Path("old.pt"), model, ModelMetadata(("ship",), 64))
    assert load_model(Path("old.pt"))[0](torch.zeros(1, 3, 64, 64)).boxes.shape == (1, 64, 5)
