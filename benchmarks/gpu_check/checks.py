"""The GPU tests. Each takes the ``Workspace``, fails by raising, and returns what it measured.

To add one, write its function and give it a row in ``CHECKS``. Import what it needs inside it, and name that in its
row, so that a machine without the package skips it.
"""

import copy
import csv
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.gpu_check.workspace import SMALL_MODEL, Workspace, run

TORCH = ("torch", "torchvision", "ultralytics", "cv2", "matplotlib", "onnx", "onnxruntime")


class Skip(Exception):
    """This machine cannot run the check. The message says why."""


@dataclass(frozen=True)
class Check:
    """One row of the report."""

    name: str
    run: Callable[[Workspace], str]
    needs: tuple[str, ...] = TORCH  # modules


def _epoch_losses(folder: Path) -> list[float]:
    rows = csv.DictReader((folder / "results.csv").read_text().splitlines())
    return [sum(float(value) for column, value in row.items() if column.startswith("train/")) for row in rows]


def gradients_match_the_cpus(space: Workspace) -> str:
    import torch

    from rstyolo.backends.devices import memory_format
    from rstyolo.backends.torch import to_input
    from rstyolo.loading import find_model
    from rstyolo.models.checkpoint import load_model

    model, _ = load_model(find_model("rst26n-hrsc.pt"))
    images = torch.randint(256, (4, 128, 128, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    gradients = []
    for device in (torch.device("cpu"), torch.device(space.device)):
        network = copy.deepcopy(model).to(device, memory_format=memory_format(device)).train()
        predictions = network(to_input(images, device))
        (predictions.logits.square().mean() + predictions.code.square().mean()).backward()
        gradients.append(network.model[0].conv.weight.grad.cpu().flatten())
    cosine = float(torch.cosine_similarity(gradients[0], gradients[1], dim=0))
    assert cosine > 0.98, f"the first layer's gradient has cosine {cosine:.3f} to the CPU's"
    return f"cosine {cosine:.5f} in the first layer"


def trains_in(amp: bool | str, space: Workspace) -> str:
    import torch

    if amp == "bfloat16" and space.cuda and torch.cuda.get_device_capability(space.device)[0] < 8:
        raise Skip("this GPU has no bfloat16")
    dtypes = []
    note_dtype = {"on_train_end": [lambda trainer: dtypes.append(trainer.step.dtype)]}
    result = space.train(note_dtype, model="rst-lite.yaml", amp=amp, epochs=4, save=False)
    first, *_, last = _epoch_losses(result.folder)
    reference = space.losses.setdefault("float32", last) if amp is False else space.losses.get("float32", last)
    assert dtypes == [getattr(torch, amp or "float32")], f"training fell back to {dtypes[0]}"
    assert last < 0.9 * first, f"the loss went from {first:.2f} to {last:.2f}"
    assert last < 1.15 * reference, f"the loss ended at {last:.2f}, and at {reference:.2f} in float32"
    return f"the loss fell from {first:.2f} to {last:.2f}"


def resumes(space: Workspace) -> str:
    def interrupt(trainer: Any) -> None:
        raise InterruptedError

    keys = {"model": SMALL_MODEL, "amp": "float16", "epochs": 4, "seed": 1}
    whole = _epoch_losses(space.train(**keys).folder)
    try:
        space.train({"on_fit_epoch_end": [interrupt]}, name="stopped", **keys)
    except InterruptedError:
        resumed = _epoch_losses(run("train", resume=True, project=space.folder / "runs", name="stopped").folder)
    assert len(resumed) == 4 and math.isclose(resumed[-1], whole[-1], rel_tol=0.05), f"{resumed} against {whole}"
    return f"final loss {resumed[-1]:.3f}; {whole[-1]:.3f} without the stop"


def trains_from_upright_labels(space: Workspace) -> str:
    first, *_, last = _epoch_losses(space.train(model=SMALL_MODEL, supervision="hbb", epochs=3).folder)
    assert last < first, f"the loss went from {first:.2f} to {last:.2f}"
    return f"the loss fell from {first:.2f} to {last:.2f}"


def trains_on_two_gpus(space: Workspace) -> str:
    import torch

    if not space.cuda or torch.cuda.device_count() < 2:
        raise Skip("it needs two NVIDIA GPUs")
    first, *_, last = _epoch_losses(space.train(model=SMALL_MODEL, device="0,1", epochs=4).folder)
    assert last < first, f"the loss went from {first:.2f} to {last:.2f}"
    return f"the loss fell from {first:.2f} to {last:.2f}"


def learns(space: Workspace) -> str:
    metrics = space.trained.metrics
    error = math.degrees(metrics.classes["bar"].mae_theta or math.inf)
    figures = f"mAP50 {metrics.map50:.3f}, MAE_θ of bars {error:.2f}°"
    assert metrics.map50 > 0.5 and error < 8, figures
    return figures


def val_matches_the_cpus(space: Workspace) -> str:
    keys = {"model": space.trained.best, "data": space.data, "project": space.folder / "runs", "plots": False}
    on_cpu = run("val", device="cpu", backend="torch", **keys).metrics.map
    on_device = run("val", device=space.device, backend="torch", **keys).metrics.map
    figures = f"mAP50-95 {on_device:.4f}; {on_cpu:.4f} on the CPU"
    assert on_cpu > 0.1 and abs(on_device - on_cpu) < 0.01, figures
    return figures


def same_boxes(space: Workspace, model: Path, pixels: float, **keys: Any) -> str:
    """Compare a model on the device with the trained weights on the CPU: 95% of the boxes must be within ``pixels``."""
    import numpy as np

    from rstyolo import Detector

    reference = Detector(space.trained.best, device="cpu", backend="torch")
    detector = Detector(model, device=space.device, **keys)
    distances = []
    for image in space.images:
        expected, found = reference(image).corners, detector(image).corners
        gaps = np.linalg.norm(expected[:, None, :, None] - found[None, :, None], axis=-1)
        box_gaps = gaps.min(3).max(2)  # whichever corner comes first
        distances += box_gaps.min(1, initial=1e4).tolist()
    assert len(distances) >= 20, f"only {len(distances)} boxes to compare"
    distance = np.percentile(distances, 95)
    figures = f"95% of {len(distances)} boxes within {distance:.3f} px of the CPU's"
    assert distance < pixels, figures
    return figures


def predicts(space: Workspace) -> str:
    keys = {"project": space.folder / "runs", "name": "predict", "save_txt": True, "backend": "torch"}
    run("predict", model=space.trained.best, source=space.images[0].parent, device=space.device, **keys)
    assert len(list(space.folder.glob("runs/predict/*.jpg"))) == len(space.images), "drawings are missing"
    return same_boxes(space, space.trained.best, pixels=0.5, backend="torch")


def predicts_in_16_bits(space: Workspace) -> str:
    return same_boxes(space, space.trained.best, pixels=3, backend="torch", half=True)


def runs_in_onnxruntime(name: str, pixels: float, space: Workspace, **keys: Any) -> str:
    from rstyolo.backends.devices import onnxruntime_problem

    exported = space.export(name, **keys)
    if space.device != "cpu" and (problem := onnxruntime_problem(space.device)):
        raise Skip(f"the export worked, but {problem}")
    return same_boxes(space, exported, pixels, backend="onnxruntime")


def runs_in_torchscript(space: Workspace) -> str:
    return same_boxes(space, space.export("plain.torchscript", format="torchscript"), pixels=0.5)


def runs_in_tensorrt(name: str, pixels: float, space: Workspace, **keys: Any) -> str:
    if not space.cuda:
        raise Skip("TensorRT needs an NVIDIA GPU")
    return same_boxes(space, space.export(name, format="engine", device=space.device, **keys), pixels)


CHECKS = [
    Check("gradients", gradients_match_the_cpus),
    Check("train in float32", partial(trains_in, False)),
    Check("train in float16", partial(trains_in, "float16")),
    Check("train in bfloat16", partial(trains_in, "bfloat16")),
    Check("resume", resumes),
    Check("train from upright labels", trains_from_upright_labels),
    Check("train on two GPUs", trains_on_two_gpus, needs=(*TORCH, "cloudpickle")),
    Check("train to an accuracy", learns),
    Check("val", val_matches_the_cpus),
    Check("predict", predicts),
    Check("predict half=True", predicts_in_16_bits),
    Check("export, onnxruntime", partial(runs_in_onnxruntime, "plain.onnx", 0.5)),
    Check("export half=True, onnxruntime", partial(runs_in_onnxruntime, "half.onnx", 3, half=True)),
    Check("export nms=True, onnxruntime", partial(runs_in_onnxruntime, "nms.onnx", 3, nms=True)),
    Check("export format=torchscript", runs_in_torchscript),
    Check("export format=engine", partial(runs_in_tensorrt, "plain.engine", 0.5), needs=(*TORCH, "tensorrt")),
    Check(
        "export format=engine half=True dynamic=True",
        partial(runs_in_tensorrt, "half.engine", 3, half=True, dynamic=True),
        needs=(*TORCH, "tensorrt"),
    ),
]
