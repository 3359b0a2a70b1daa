import math
from pathlib import Path

import pytest
import torch

from rstyolo import UserError
from rstyolo.models.architecture import read_architecture
from rstyolo.models.branches import BranchShape, FeatureLevel
from rstyolo.models.checkpoint import load_model, save_checkpoint
from rstyolo.models.head import RSTHead
from rstyolo.models.model import RSTModel
from rstyolo.nn.coders import StructureTensor
from rstyolo.nn.orientation import Orientation
from rstyolo.nn.rst import encode_rst
from rstyolo.options.method import Method
from rstyolo.structures.metadata import ModelMetadata
from tests.helpers import write


@pytest.mark.parametrize("degrees", [0, 30, -89.9])
def test_a_box_longer_than_any_grid_of_bins_is_decoded_whole(degrees):
    head = RSTHead(
        1, Orientation(StructureTensor(), False, False), [FeatureLevel(16, 32)], BranchShape(16, 16, 4)
    ).eval()
    theta = math.radians(degrees)
    box, angle = head.box_branch[0][-1], head.angle_branch[0][-1]
    with torch.no_grad():
        box.weight.zero_(), angle.weight.zero_()
        box.bias[:] = torch.tensor([-0.5, 0.25, math.log(1600 / 32), math.log(40 / 32)])
        angle.bias[:] = encode_rst(torch.tensor([1, 40 / 1600]), torch.tensor(theta))
        output = head([torch.zeros(1, 16, 38, 60)])
    assert output.boxes[0, 18 * 60 + 30].tolist() == pytest.approx([960, 600, 1600, 40, theta], abs=1e-3)


@pytest.mark.parametrize(
    ("name", "heading", "width"),
    [
        ("rst26n.yaml", False, 32),
        ("yolo26n-obb.yaml", False, 16),
        ("yolo26n-obb.yaml", True, 32),
        ("own.yaml", True, 48),
    ],
)
def test_the_angle_branch_keeps_its_width_in_a_checkpoint(name, heading, width):
    write("own.yaml", "body: rst26n.yaml\nangle_width: 48")
    model = RSTModel(read_architecture(name), 1, Method(heading=heading))
    save_checkpoint(Path("model.pt"), model, ModelMetadata(("ship",), 64, heading=heading))
    assert [branch[-1].in_channels for branch in load_model(Path("model.pt"))[0].head.angle_branch] == [width] * 3


@pytest.mark.parametrize("width", ["wide", -8, 2.5, 100000, "[32]"])
def test_a_width_that_is_no_count_of_channels_is_refused(width):
    write("own.yaml", f"body: rst26n.yaml\nangle_width: {width}")
    with pytest.raises(UserError, match="angle_width"):
        read_architecture("own.yaml")


def test_a_level_coarser_than_the_input_sizes_allow_is_refused():
    with pytest.raises(UserError, match="P6"):
        RSTModel(read_architecture("yolov8n-p6.yaml"), 1, Method())
