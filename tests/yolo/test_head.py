import math

import pytest
import torch

from rstyolo.nn.coders import StructureTensor
from rstyolo.nn.orientation import Orientation
from rstyolo.nn.rst import encode_rst
from rstyolo.yolo.head import RSTHead


@pytest.mark.parametrize("degrees", [0, 30, -89.9])
def test_a_box_longer_than_any_grid_of_bins_is_decoded_whole(degrees):
    """Case A7."""
    head, theta = RSTHead(1, Orientation(StructureTensor(), False, False), [16], [32]).eval(), math.radians(degrees)
    box, angle = head.cv2[0][-1], head.cv4[0][-1]
    with torch.no_grad():
        box.weight.zero_(), angle.weight.zero_()
        box.bias[:] = torch.tensor([-0.5, 0.25, math.log(1600 / 32), math.log(40 / 32)])
        angle.bias[:] = encode_rst(torch.tensor([1, 40 / 1600]), torch.tensor(theta))
        output, _ = head([torch.zeros(1, 16, 38, 60)])
    assert output[0, [0, 1, 2, 3, 5], 18 * 60 + 30].tolist() == pytest.approx([960, 600, 1600, 40, theta], abs=1e-3)
