"""The operations of one training step. Each costs a GPU's host some microseconds, whatever its size.

An operation is a call that reaches torch's dispatcher and is no view. One on a list of tensors counts once.
"""

import traceback
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from benchmarks.speed.bench import Bench, Row, Rows
from rstyolo.data.dataset import load_dataset
from rstyolo.options.parse import parse_options
from rstyolo.options.train import TrainOptions
from rstyolo.training.batches import AugmentedDataset, Batch, BatchIndices
from rstyolo.training.distributed import ProcessWorld
from rstyolo.training.preparation import prepare
from rstyolo.training.step import TrainStep

_PARTS = {  # the innermost of these modules on the stack names an operation's part
    "torch.autograd": "backward",
    "ultralytics.nn.tasks": "layers",
    "ultralytics.nn.modules.conv": "layers",
    "torch.nn.modules.conv": "layers",
    "rstyolo.models.head": "decoding",
    "rstyolo.nn.assigner": "assignment",
    "rstyolo.training.loss": "loss",
    "rstyolo.training.muon": "Muon",
}


def _part() -> str:
    modules = [frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(None)]
    if "rstyolo.nn.assigner" in modules:  # it calls back into the loss for overlaps
        return "assignment"
    return next((_PARTS[module] for module in modules if module in _PARTS), "the rest")


class OperationCount(TorchDispatchMode):
    """Counts the operations in its block, by part of the step and by name."""

    def __init__(self) -> None:
        super().__init__()
        self.parts: Counter[str] = Counter()
        self.names: Counter[str] = Counter()

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func.namespace == "aten" and not func.is_view:
            self.parts[_part()] += 1
            self.names[func.overloadpacket.__name__] += 1
        return func(*args, **(kwargs or {}))


def count_step(step: Callable[[Batch, float], object], batch: Batch) -> OperationCount:
    """Count a second step, since the first also makes the optimisers' state."""
    step(batch, 1.0)
    with OperationCount() as count:
        step(batch, 1.0)
    return count


def _count(data: Path, model: str, amp: bool | str) -> OperationCount:
    world = ProcessWorld(torch.device("cpu"))
    options = parse_options(TrainOptions, {"data": str(data), "model": model, "imgsz": 256, "amp": amp})
    setup = prepare(options, load_dataset(options, ("train", "val")), world, None)
    views = AugmentedDataset(setup.samples, setup.meta, setup.options, setup.model.head.level_strides)
    step = TrainStep(setup.model, setup.options, 100, world, setup.pretrained)
    return count_step(step, views[BatchIndices(0, list(range(8)), mosaic=False)])


def operations(bench: Bench) -> Rows:
    for model in ("rst-lite.yaml", "rst26n.yaml"):
        parts = _count(bench.data / "hrsc", model, amp=False).parts
        yield Row(f"A training step of {model}", "", None, parts.total(), "operations")
        for part, count in parts.items():
            yield Row(f"Of those, {part}", "", None, count, "operations")
        narrow = _count(bench.data / "hrsc", model, amp="bfloat16").parts
        yield Row("The whole step in bfloat16", "", None, narrow.total(), "operations")
