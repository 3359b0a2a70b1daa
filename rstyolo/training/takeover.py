"""Before fine-tuning, a stock head teaches our box and angle branches to give its boxes.

The two heads code a box differently, so the stock weights alone would give nonsense. The body stays as it is, and only
the anchors that the stock model scores highest matter. So the branches learn on small patches of stored features.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from rstyolo.backends.torch import to_input
from rstyolo.geometry.boxes import canonical
from rstyolo.models.branches import by_anchor, cell_centres, run_branch
from rstyolo.models.checkpoint import Checkpoint
from rstyolo.models.model import RSTModel
from rstyolo.nn.box_losses import box_errors
from rstyolo.nn.orientation import Orientation
from rstyolo.training.batches import AugmentedDataset, BatchIndices
from rstyolo.training.muon import Muon
from rstyolo.utils import console

_PATCH = 5  # two 3 × 3 convolutions see this many cells
_ANCHORS = 24_000
_PIXELS_PER_ANCHOR = 512  # at least; about a tenth of a view's anchors
_PIXELS = 2**26  # of all the views that they are taken from
_VIEWS = 128, 768  # least and most
_VIEWS_PER_SAMPLE = 24
_VIEWS_AT_ONCE = 4
_STATISTICS_BATCHES = 8  # whole feature maps are kept of so many batches of views
_PASSES = 16
_BATCH = 256
_FEWEST_STEPS = 100
_LEARNING_RATE = 0.01


class _Examples(NamedTuple):
    """N anchors of one pyramid level."""

    patches: Tensor  # (N, channels, 5, 5) float16 features round each
    inside: Tensor  # (N, 1, 5, 5) 0 where a cell lies outside the feature map
    boxes: Tensor  # (N, 5) the stock head's, canonical, in strides from the anchor
    scores: Tensor  # (N,)

    def take(self, rows: Tensor) -> "_Examples":
        return _Examples(*(field[rows] for field in self))


def _patches(maps: Tensor, chosen: Tensor) -> Tensor:
    """Return the patches of (B, channels, H, W) maps round the cells of a (B, H, W) mask."""
    windows = nn.functional.pad(maps, (_PATCH // 2,) * 4).unfold(2, _PATCH, 1).unfold(3, _PATCH, 1)
    return windows.permute(0, 2, 3, 1, 4, 5)[chosen]


def _examples(head: Any, features: list[Tensor], count: int) -> Iterator[_Examples]:
    """Yield, for each level, its part of the ``count`` anchors that a stock head scores highest."""
    score_maps = [logits.amax(1, keepdim=True).sigmoid() for logits in run_branch(head.class_branch, features)]
    all_scores = by_anchor(score_maps).flatten()
    threshold = all_scores.topk(min(count, len(all_scores))).values[-1]
    for x, boxes, scores, stride in zip(features, head.box_maps(features), score_maps, head.level_strides, strict=True):
        columns, rows = cell_centres(x)
        boxes[:, :4] /= stride
        boxes[:, 0] -= columns
        boxes[:, 1] -= rows
        chosen = scores[:, 0] >= threshold
        chosen &= chosen.flatten().cumsum(0).view_as(chosen) <= count  # flat areas tie
        yield _Examples(
            patches=_patches(x.half(), chosen),
            inside=_patches(torch.ones_like(scores), chosen),
            boxes=canonical(boxes.permute(0, 2, 3, 1)[chosen]),
            scores=scores[:, 0][chosen],
        )


def _on_patches(branch: Any, examples: _Examples) -> Tensor:
    """Return one level's (N, outputs) at the patches' centres. Each convolution takes off their outer ring."""
    *hidden, last = branch
    x, inside = examples.patches.float(), examples.inside
    for layer in hidden:
        inside = inside[..., 1:-1, 1:-1]
        x = layer.act(layer.bn(nn.functional.conv2d(x, layer.conv.weight))) * inside
    return last(x).flatten(1)


def _loss(box_branch: Any, angle_branch: Any, orientation: Orientation, examples: _Examples) -> Tensor:
    offsets, log_sides = _on_patches(box_branch, examples).split(2, 1)
    wanted = torch.cat((examples.boxes[:, :2], examples.boxes[:, 2:4].clamp(min=0.05), examples.boxes[:, 4:]), 1)
    boxes = torch.cat((offsets, log_sides.clamp(-9, 9).exp(), wanted[:, 4:]), 1)
    no_headings = torch.full_like(examples.scores, torch.nan)
    angle_loss = orientation.loss(_on_patches(angle_branch, examples), wanted, no_headings)
    weights = examples.scores.sqrt() + 1e-9
    return (box_errors(boxes, wanted).abs().sum(1) + angle_loss) @ weights / weights.sum()


def _fit(box_branch: Any, angle_branch: Any, orientation: Orientation, examples: _Examples) -> None:
    """Train one level's branches, with batch normalisation as in prediction."""
    parameters = [*box_branch.parameters(), *angle_branch.parameters()]
    kernels = [x for x in parameters if x.shape[2:] == (3, 3)]
    others = [x for x in parameters if x.shape[2:] != (3, 3)]
    optimizers = Muon(kernels, _LEARNING_RATE, 0.9, 0.0, torch.float32), torch.optim.Adam(others, _LEARNING_RATE)
    count = len(examples.scores)
    steps = max(_PASSES * count // _BATCH, min(count, _FEWEST_STEPS))
    generator = torch.Generator().manual_seed(0)
    for step in range(steps):
        rows = torch.randint(count, (_BATCH,), generator=generator).to(examples.scores.device)
        _loss(box_branch, angle_branch, orientation, examples.take(rows)).backward()
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = _LEARNING_RATE * min((step + 1) / 10, 1 - step / steps)
            optimizer.step()
            optimizer.zero_grad()


@torch.no_grad()
def _widen(branch: Any, stock_branch: Any) -> None:
    """Give a branch's first hidden channels the stock weights. Further channels start without effect on them."""
    for layer, stock in zip(branch[:-1], stock_branch[:-1], strict=True):
        width, channels = stock.conv.weight.shape[:2]
        layer.conv.weight[width:] *= stock.conv.weight.std() / layer.conv.weight.std()
        layer.conv.weight[:width] = 0
        layer.conv.weight[:width, :channels] = stock.conv.weight
        layer.bn.running_var[width:] = stock.bn.running_var.median()
        for name in ("weight", "bias", "running_mean", "running_var"):
            getattr(layer.bn, name)[:width] = getattr(stock.bn, name)


@torch.no_grad()
def _match_statistics(branch: Any, x: Tensor) -> None:
    """Give each normalisation the statistics that training will find on whole maps, and keep what it computes."""
    for layer in branch[:-1]:
        norm = layer.bn
        variance, mean = torch.var_mean(layer.conv(x), (0, 2, 3))
        gain = norm.weight / (norm.running_var + norm.eps).sqrt()
        norm.bias += gain * (mean - norm.running_mean)
        norm.weight[:] = gain * (variance + norm.eps).sqrt()
        norm.running_mean[:], norm.running_var[:] = mean, variance
        x = layer(x)


def _views(train_set: AugmentedDataset) -> list[BatchIndices]:
    samples = len(train_set.samples)
    count = min(np.clip(_PIXELS // train_set.side**2, *_VIEWS), _VIEWS_PER_SAMPLE * samples)
    order = np.resize(np.random.default_rng(0).permutation(samples), (count // _VIEWS_AT_ONCE, _VIEWS_AT_ONCE))
    return [BatchIndices(epoch, indices.tolist(), mosaic=False) for epoch, indices in enumerate(order)]


def _joined(parts: Iterable[_Examples]) -> _Examples:
    return _Examples(*(torch.cat(field) for field in zip(*parts, strict=True)))


@torch.no_grad()
def _collect(stock: RSTModel, train_set: AugmentedDataset, device: torch.device) -> Iterator[tuple[_Examples, Tensor]]:
    """Yield, for each level, its examples and some of its whole feature maps."""
    body, views = stock.body(), _views(train_set)
    anchors_per_batch = min(_ANCHORS // len(views), _VIEWS_AT_ONCE * train_set.side**2 // _PIXELS_PER_ANCHOR)
    examples: list[list[_Examples]] = []
    whole_maps: list[list[Tensor]] = []
    with console.progress("Running the stock model", len(views)) as advance:
        for view in views:
            features = body(to_input(train_set[view].images, device))
            examples.append(list(_examples(stock.head, features, anchors_per_batch)))
            if len(whole_maps) < _STATISTICS_BATCHES:
                whole_maps.append(features)
            advance()
    for level in range(len(stock.head.level_strides)):
        yield _joined(parts[level] for parts in examples), torch.cat([maps[level] for maps in whole_maps])


def take_over(model: RSTModel, teacher: Checkpoint, train_set: AugmentedDataset, device: torch.device) -> None:
    """Make ``model``, which has the body and class branch of ``teacher``, give the same boxes on training images."""
    console.note("Teaching the new head the stock head's boxes")
    stock = teacher.build().to(device)
    head = model.head.to(device).eval()
    for level, (examples, whole_maps) in enumerate(_collect(stock, train_set, device)):
        box_branch, angle_branch = head.box_branch[level], head.angle_branch[level]
        _widen(box_branch, stock.head.box_branch[level])
        _widen(angle_branch, stock.head.angle_branch[level])
        _fit(box_branch, angle_branch, head.orientation, examples)
        _match_statistics(box_branch, whole_maps)
        _match_statistics(angle_branch, whole_maps)
