"""The keys of ``rstyolo train``."""

from dataclasses import dataclass, field
from typing import Literal

from rstyolo.options.base import DataOptions, RunOptions, key
from rstyolo.options.method import Method

BASE_WEIGHTS = "rst-base.pt"
"""The bundled start: ``rst-lite.yaml`` and a second stage, trained on varied scenes by ``scripts/train_base.py``."""


@dataclass(frozen=True, kw_only=True)
class Augmentation:
    """How training images are varied."""

    degrees: float = key(180.0, help="turn images by up to this many degrees either way", low=0, high=180)
    turned: float | None = key(None, help="share of images to turn; fewer if labels are mostly level", low=0, high=1)
    scale: float = key(0.3, help="zoom by up to this share in or out", low=0, high=0.9)
    translate: float = key(0.1, help="shift by up to this share of the size", low=0, high=1)
    fliplr: float = key(0.5, help="chance of a left-right mirror; by default 0 for handed classes", low=0, high=1)
    flipud: float = key(0.5, help="chance of an up-down mirror; likewise", low=0, high=1)
    hsv_h: float = key(0.015, help="shift hue by up to this share of the circle", low=0, high=1)
    hsv_s: float = key(0.5, help="change saturation by up to this share", low=0, high=1)
    hsv_v: float = key(0.3, help="change brightness by up to this share", low=0, high=1)
    mosaic: float = key(0.0, help="chance that an image is made of four", low=0, high=1)
    mixup: float = key(0.0, help="chance that an image is blended with another", low=0, high=1)
    close_mosaic: int = key(10, help="no mosaic or mixup in this many last epochs", low=0)


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """How long, and how fast, to learn."""

    epochs: int = key(100, help="passes over the training images", low=1)
    time: float | None = key(None, help="train for this many hours, in place of epochs", low=1e-6)
    patience: int = key(100, help="stop after this many epochs with no better mAP50-95; 0 never stops", low=0)
    batch: int = key(-1, help="images a step, over all devices; -1 is 8 on a CPU and 16 for each GPU", low=-1)
    optimizer: Literal["auto", "muon", "musgd", "sgd", "adamw", "adam", "adamax", "nadam", "radam", "rmsprop"] = key(
        "auto", help="auto is muon"
    )
    lr0: float | None = key(None, help="peak learning rate; chosen by optimizer and length if not given", low=0)
    lrf: float = key(0.01, help="final learning rate, as a share of lr0", low=0, high=1)
    cos_lr: bool = key(False, help="lower the learning rate along a cosine, not a line")
    momentum: float = key(0.9, help="of the optimizer; the first beta of Adam and its kin", low=0.01, high=0.999)
    weight_decay: float | None = key(None, help="on kernels; chosen by optimizer if not given", low=0)
    warmup_epochs: float = key(1.0, help="epochs over which the learning rate rises", low=0)


@dataclass(frozen=True, kw_only=True)
class LossGains:
    """How much the parts of the loss count. The defaults are Ultralytics' numbers."""

    box: float = key(7.5, help="weight of the box losses; 15 doubles them", low=0)
    cls: float = key(0.5, help="weight of the class loss", low=0)


@dataclass(frozen=True, kw_only=True)
class Start:
    """What to train, and on which pixels."""

    model: str = key(BASE_WEIGHTS, help="the .pt to start from, ours or stock; or a YAML for random weights")
    backbone: str | None = key(None, help="a timm model, or a folder with one, to build the detector on")
    pretrained: bool | str = key(True, help="False keeps random weights; a .pt gives its weights to a model YAML")
    resume: bool | str = key(False, help="go on with the run whose last.pt is model=, or with the latest run")
    imgsz: int | None = key(None, help="longer side of the input; chosen from the labels' sizes if not given", low=32)
    tile: int | None = key(None, help="train on tiles of so many pixels; chosen for scenes if not given", low=32)
    overlap: int | None = key(None, help="pixels that tiles share; a fifth of the tile if not given", low=0)
    gsd: float | None = key(None, help="metres for one pixel of the images; else from their georeferencing", low=1e-9)
    bands: tuple[int, ...] | None = key(None, help="one or three bands of the files, from 1, as red, green, blue")
    fraction: float = key(1.0, help="train on this share of the training images", low=1e-6, high=1)
    single_cls: bool = key(False, help="learn all classes as one, with no symmetry: or round:")
    freeze: int | tuple[int, ...] = key(0, help="do not train this many first layers, or the listed layers", low=0)
    seed: int = key(0, help="the same seed gives the same weights on a CPU", low=0)


@dataclass(frozen=True, kw_only=True)
class TrainOptions(RunOptions, Method, LossGains, Augmentation, Schedule, Start, DataOptions):
    """Train a detector."""

    device: str | None = key(None, help="cpu, mps, 0, or several such as 0,1; the best present if not given")
    refine: bool | Literal["only"] = key(True, help="train the second stage too; only keeps model='s detector as it is")
    refine_steps: int | None = key(None, help="the second stage's length; by the detector's if not given", low=1)
    workers: int | None = key(None, help="loader processes; up to 8 for an NVIDIA GPU, otherwise none", low=0)
    amp: bool | Literal["float16", "bfloat16"] = key(True, help="16-bit floats; True uses them where they are faster")
    compile: bool = key(False, help="use torch.compile: a slow start, then faster steps")
    cache: bool | None = key(None, help="keep resized images in memory; if not given, when they fit")
    val: bool = key(True, help="validate after every epoch, and not only the last")
    plots: bool = key(True, help="draw curves, labels and predictions")
    save: bool = key(True, help="write checkpoints after every epoch; False writes them only at the end")
    save_period: int = key(0, help="also keep the weights of every so many epochs", low=0)
    loggers: tuple[Literal["tensorboard", "mlflow", "wandb"], ...] = key((), help="send each epoch's metrics there")
    given: frozenset[str] = field(default=frozenset(), compare=False)  # the keys that the user set
