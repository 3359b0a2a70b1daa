"""A stock Ultralytics body under our head."""

import copy
from collections.abc import Iterable
from typing import Self

from torch import Tensor, nn
from ultralytics.nn.tasks import OBBModel
from ultralytics.utils.torch_utils import initialize_weights

from rstyolo.models.architecture import Architecture
from rstyolo.models.head import RSTHead
from rstyolo.models.refiner import Refiner
from rstyolo.nn.coders import angle_coders
from rstyolo.nn.orientation import Orientation
from rstyolo.options.method import Method

_HEADING_WIDTH = 32  # the stock angle branch has hardly a channel for each of seven outputs, and learns no heading


class RSTModel(OBBModel):
    """Takes (B, 3, H, W) RGB from 0 to 1, with sides that are multiples of 32; returns what ``RSTHead`` returns."""

    def __init__(self, architecture: Architecture, classes: int, method: Method) -> None:
        super().__init__(copy.deepcopy(architecture) | {"nc": classes, "reg_max": 1}, verbose=False)
        self.architecture, self.method = architecture, method
        # A model YAML can name only Ultralytics' own heads, so ours takes the stock one's place afterwards.
        stock = self.model[-1]
        squares = method.squares and method.angle_coder == "rst" and method.supervision == "obb"
        orientation = Orientation(angle_coders(method.anisotropy)[method.angle_coder], squares, method.heading)
        channels = [branch[0].conv.in_channels for branch in stock.cv2]
        width = max(int(architecture.get("angle_width", 0)), _HEADING_WIDTH * method.heading)
        head = RSTHead(classes, orientation, channels, stock.stride.tolist(), width)
        head.i, head.f, head.type, head.np = stock.i, stock.f, RSTHead.__name__, stock.np
        initialize_weights(head)
        self.model[-1] = head
        self.refiner: Refiner | None = None  # the second stage; the pipeline runs it, not ``forward``

    @property
    def head(self) -> RSTHead:
        """The last layer."""
        return self.model[-1]

    def keys_of(self, layers: Iterable[nn.Module]) -> list[str]:
        """Return the names, in the state dict, of the parameters of some of this model's layers."""
        wanted = {id(parameter) for layer in layers for parameter in layer.parameters()}
        return [name for name, parameter in self.named_parameters() if id(parameter) in wanted]

    def class_layer_keys(self) -> list[str]:
        """Return the names of the tensors that have a row for each class."""
        return self.keys_of(level[-1] for level in self.head.class_branch)

    def adopt(self, weights: dict[str, Tensor]) -> int:
        """Take over every tensor whose name and shape fit, and return how many did."""
        own = self.state_dict()
        fitting = {name: x for name, x in weights.items() if name in own and own[name].shape == x.shape}
        self.load_state_dict(fitting, strict=False)
        return len(fitting)

    def for_inference(self) -> Self:
        """Return a copy of the detector in evaluation mode, with batch normalisation folded into the convolutions."""
        detector = copy.deepcopy(self)
        detector.refiner = None
        return detector.eval().requires_grad_(False).fuse(verbose=False)
