"""A body of Ultralytics' layers, perhaps on a timm backbone, under our head or the stock one."""

import copy
from collections.abc import Iterable
from typing import Any, Self

import torch
from torch import Tensor, nn
from ultralytics.nn.tasks import BaseModel, parse_model
from ultralytics.utils.torch_utils import initialize_weights

from rstyolo.models.architecture import ACTIVATIONS, Architecture
from rstyolo.models.backbone import TimmBackbone
from rstyolo.models.branches import Branches, BranchShape, FeatureLevel
from rstyolo.models.head import RSTHead
from rstyolo.models.refiner import Refiner
from rstyolo.models.stock_head import StockHead
from rstyolo.nn.coders import angle_coders
from rstyolo.nn.orientation import Orientation
from rstyolo.options.method import Method
from rstyolo.utils.errors import UserError

_HEADING_WIDTH = 32  # the stock angle branch has hardly a channel for each of seven outputs, and learns no heading
_PROBE_SIDE = 128
_LARGEST_STRIDE = 32


class RSTModel(BaseModel):
    """Takes (B, 3, H, W) RGB from 0 to 1, with sides that are multiples of 32; returns what its head returns."""

    def __init__(self, architecture: Architecture, classes: int, method: Method) -> None:
        super().__init__()
        self.architecture, self.method = architecture, method
        self.refiner: Refiner | None = None  # the second stage; the pipeline runs it, not ``forward``
        self._build_body(classes)
        head = self._build_head(classes, self._sources())
        initialize_weights(head)
        self._replace(-1, head)
        for name, activation in architecture.get("activations", {}).items():
            self.get_submodule(name).act = ACTIVATIONS[activation]()

    def _build_body(self, classes: int) -> None:
        """Ultralytics builds only the layers that it knows, so ours take the places of stand-ins afterwards."""
        description: Architecture = copy.deepcopy(self.architecture) | {"nc": classes}
        description["head"][-1][2:] = ["Concat", [1]]
        backbone = None
        if isinstance(description["backbone"], str):
            backbone = TimmBackbone(description["backbone"])
            picks = [[0, 1, "Index", [channels, level]] for level, channels in enumerate(backbone.channels)]
            description["backbone"] = [[-1, 1, "nn.Identity", []], *picks]
        self.model, self.save = parse_model(description, ch=3, verbose=False)
        initialize_weights(self)
        self._replace(-1, nn.Identity())
        if backbone is not None:
            self._replace(0, backbone)

    def _replace(self, index: int, layer: Any) -> None:
        old = self.model[index]
        layer.i, layer.f, layer.type = old.i, old.f, type(layer).__name__  # Ultralytics routes inputs by these
        self.model[index] = layer

    def _sources(self) -> list[FeatureLevel]:
        with torch.no_grad():
            features = self.eval()(torch.zeros(1, 3, _PROBE_SIDE, _PROBE_SIDE))
        self.train()
        sources = [FeatureLevel(x.size(1), _PROBE_SIDE / x.size(2)) for x in features]
        if any(source.stride > _LARGEST_STRIDE for source in sources):
            raise UserError(f"the model has a level with a stride above {_LARGEST_STRIDE} (P6), which is not supported")
        return sources

    def _branch_shape(self, classes: int, channels: int, least_angle_width: int) -> BranchShape:
        """Return the widths that the architecture gives, or else those of YOLO26."""
        given = self.architecture.get
        return BranchShape(
            box_width=given("box_width", max(16, channels // 4)),
            class_width=given("class_width", max(channels, min(classes, 100))),
            angle_width=max(given("angle_width", 0), channels // 4, least_angle_width),
            dense_classes=given("dense_classes", False),
        )

    def _build_head(self, classes: int, levels: list[FeatureLevel]) -> Branches:
        method = self.method
        squares = method.squares and method.angle_coder == "rst" and method.supervision == "obb"
        orientation = Orientation(angle_coders(method.anisotropy)[method.angle_coder], squares, method.heading)
        least_angle_width = max(len(orientation.bias), _HEADING_WIDTH if method.heading else 0)
        return RSTHead(classes, orientation, levels, self._branch_shape(classes, levels[0].channels, least_angle_width))

    @property
    def head(self) -> Any:
        """The last layer."""
        return self.model[-1]

    def backbone_parameters(self) -> list[nn.Parameter]:
        """Return the parameters of a timm backbone; other models have none."""
        return list(self.model[0].parameters()) if isinstance(self.model[0], TimmBackbone) else []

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

    def body(self) -> nn.Module:
        """Like ``for_inference``, but the copy returns the feature maps that the head would read."""
        body = self.for_inference()
        body._replace(-1, nn.Identity())
        return body


class StockModel(RSTModel):
    """A stock model as it is. It can get a second stage, but to be trained further it needs our head."""

    def _build_head(self, classes: int, levels: list[FeatureLevel]) -> Branches:
        shape = self._branch_shape(classes, levels[0].channels, least_angle_width=1)
        return StockHead(classes, levels, shape, **self.architecture["stock_head"])


def new_model(architecture: Architecture, classes: int, method: Method) -> RSTModel:
    """Return a model with random weights, and with the head that the architecture names."""
    return (StockModel if "stock_head" in architecture else RSTModel)(architecture, classes, method)
