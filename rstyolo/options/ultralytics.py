"""Ultralytics' keys and values, and what each means here. A key that a mode declares itself needs no row."""

from collections.abc import Callable, Collection, Mapping
from pathlib import PurePath
from typing import Any, NamedTuple

from rstyolo.utils.errors import UserError

OTHER_TASKS = ("detect", "segment", "semantic", "depth", "pose", "classify")
OTHER_COMMANDS = {
    "solutions": "for counts in zones and across lines, use track with zones=",
    "login": "it uses no account; loggers= sends metrics to TensorBoard, MLflow or W&B",
}
ANY = "any value"


class StockKey(NamedTuple):
    """Keys that a mode may lack. One is accepted only with a value that describes what rstyolo does anyway."""

    names: str
    advice: str  # for every other value
    accepted: tuple[object, ...] = ()
    modes: str = ""  # where the row holds; everywhere if empty


_STOCK_KEYS = (
    StockKey("task", "rstyolo detects rotated boxes only, so leave the task out", ("obb",)),
    StockKey("workers", "", (ANY,), "val predict track"),  # an upper limit, and these modes start no loader processes
    StockKey("save", "the report is always written; plots=False leaves out the pictures", (True,), "val"),
    StockKey("deterministic", "", (ANY,), "train"),  # seed= alone makes a run on a CPU repeatable
    StockKey("rect", "training images are square, so that they can be rotated", (False,), "train"),
    StockKey("multi_scale", "scale= varies the size of the objects", (False,)),
    StockKey("nbs", "gradients are not accumulated; batch= is the whole step"),
    StockKey("half", "it measures every precision that this machine has", (ANY,), "benchmark"),
    StockKey("half", "amp= chooses the precision of training", (False,)),
    StockKey("int8", "train as usual, then export with int8=True", (False,)),
    StockKey("shear perspective", "it would turn rectangles into other shapes, and so spoil the angles", (0,)),
    StockKey("cutmix copy_paste bgr", "mosaic=, mixup=, scale= and hsv_h= vary the images", (0,)),
    StockKey("mixup", "only train has it", (0,)),
    StockKey("copy_paste_mode augmentations", "mosaic=, mixup=, scale= and hsv_h= vary the images"),
    StockKey("dfl angle", "the losses are chosen with box_loss= and angle_coder="),
    StockKey("cls_pw label_smoothing", "the losses are chosen with box_loss= and angle_coder=", (0,)),
    StockKey("warmup_momentum warmup_bias_lr", "optimizer=, lr0= and warmup_epochs= set the schedule"),
    StockKey("single_cls", "train and val have it", (False,)),
    StockKey("cls_remap distill_model dis channels_last", "leave it out"),
    StockKey("profile compile", "`rstyolo benchmark` finds the fastest back end", (False,)),
    StockKey("end2end", "export with nms=True for a graph that returns final detections", (False,)),
    StockKey("nms", "there is no NMS-free head; iou=1 keeps every box", (True,), "train val predict track"),
    StockKey("dnn", "backend= chooses what runs the network", (False,)),
    StockKey("visualize", "there are no feature maps; `rstyolo val` draws the worst errors", (False,)),
    StockKey("show_boxes show_labels show_conf", "only predict and track have this choice", (True,)),
    StockKey("show save_frames save_crop save_txt save_conf save_json", "predict and track have it", (False,)),
    StockKey("stream", "the command always streams; in Python, pass stream=True to predict or track", (True,)),
    StockKey("persist", "it is an argument of track in Python", (False,)),
    StockKey("simplify", "", (ANY,), "export benchmark"),  # constants are always folded, and nothing is left to remove
    StockKey("optimize keras", "it serves an export format that rstyolo does not write", (False,)),
    StockKey("retina_masks save_hybrid dropout erasing", "it serves tasks other than rotated boxes", (False,)),
    StockKey(
        "overlap_mask mask_ratio pose kobj rle dlog dgrad dlam auto_augment crop_fraction embed",
        "it serves tasks other than rotated boxes",
    ),
    StockKey("trainer validator predictor", "Ultralytics' classes cannot be plugged in; use add_callback"),
)


def word(value: object) -> str:
    """Return one spelling for values that mean the same, whether typed or given in Python: 0, 0.0, False, "false"."""
    text = str(value).strip().lower()
    return {"false": "0", "0.0": "0", "true": "1", "1.0": "1"}.get(text, text)


def stock_key(name: str, mode: str) -> StockKey | None:
    """Return the row for a key that ``mode`` lacks, if there is one."""
    for row in _STOCK_KEYS:
        if name in row.names.split() and (not row.modes or mode in row.modes.split()):
            return row
    return None


def describes_us(name: str, value: object, mode: str) -> bool:
    """Tell whether a key that ``mode`` lacks asks only for what the mode does anyway."""
    if name == "mode":
        return value == mode
    row = stock_key(name, mode)
    if row is None:
        return False
    return ANY in row.accepted or word(value) in map(word, (None, *row.accepted))


def _precision(value: object) -> dict[str, Any]:
    if word(value) in ("32", "fp32", "none"):
        return {}
    if word(value) in ("16", "fp16", "w16a16"):
        return {"half": True}
    if word(value) in ("8", "int8", "w8a8"):
        return {"int8": True}
    raise UserError("quantize must be 16, which is half=True, or for export 8, which is int8=True")


def _run_folder(value: object) -> dict[str, Any]:
    folder = PurePath(str(value))
    return {"project": str(folder.parent), "name": folder.name, "exist_ok": True}


_RENAMED: dict[str, Callable[[Any], dict[str, Any]]] = {
    "quantize": _precision,
    "save_dir": _run_folder,
    "boxes": lambda value: {"show_boxes": value},
    "line_thickness": lambda value: {"line_width": value},
    "hide_labels": lambda value: {"show_labels": word(value) == "0"},
    "hide_conf": lambda value: {"show_conf": word(value) == "0"},
}

_SPELLINGS: dict[str, dict[str, object]] = {
    "amp": {"fp16": "float16", "bf16": "bfloat16", "fp32": False},
    "cache": {"ram": True},
    "compile": {"default": True},
    "device": {"": None},
    "format": {"tensorrt": "engine", "trt": "engine"},
    "save_period": {"-1": 0},
}


def translate(name: str, value: Any, known: Collection[str]) -> Mapping[str, Any]:
    """Restate one of Ultralytics' settings in the keys and values of a mode that has the keys ``known``."""
    if name in _RENAMED and name not in known:
        return {} if value is None else _RENAMED[name](value)
    if name in _SPELLINGS:
        return {name: _SPELLINGS[name].get(word(value), value)}
    return {name: value}
