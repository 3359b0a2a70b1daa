import copy
import sys
from types import SimpleNamespace

import torch
import torchvision

from rstyolo.options.train import TrainOptions
from rstyolo.training.start import build_model, starting_point


def test_a_frozen_backbone_sees_plain_rgb_as_the_original_sees_normalised_rgb(monkeypatch):
    torch.manual_seed(0)
    images = torch.rand(2, 3, 96, 96)
    normalise = torchvision.transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
    original = torchvision.models.resnet18()
    original.layer1[0].conv1.weight.data *= 0.01  # trained networks have channels with hardly any variance
    torch.optim.swa_utils.update_bn([normalise(images)], original)
    monkeypatch.setitem(sys.modules, "timm", SimpleNamespace(create_model=lambda *_, **__: copy.deepcopy(original)))
    options = TrainOptions(model="rst-resnet18.yaml")
    ours = build_model(starting_point(options)[0], ("ship",), options).model[0].m[:5].eval()

    with torch.no_grad():
        expected = torch.nn.Sequential(*list(original.children())[:5]).eval()(normalise(images))
        inner = (..., slice(6, -6), slice(6, -6))  # at the border, the padding is black in place of grey
        torch.testing.assert_close(ours(images)[inner], expected[inner], atol=1e-3, rtol=1e-3)
