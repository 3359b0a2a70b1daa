import torch
from torchvision.models.resnet import BasicBlock, ResNet

from examples.fcos import learn_shapes


def test_torchvisions_fcos_learns_rotated_shapes():
    torch.manual_seed(0)
    recall, degrees = learn_shapes(ResNet(BasicBlock, [1, 1, 1, 1]), side=96, steps=200)
    assert recall > 0.4 and degrees < 14  # a guess errs by 22.5°
