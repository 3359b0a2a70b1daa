"""What must not be carried over from a YAML that Ultralytics wrote, such as an old run's ``args.yaml``."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from rstyolo.options.ultralytics import word


class StockDefault(NamedTuple):
    """A default of Ultralytics that differs from ours."""

    value: object
    other_meaning: str = ""  # why it is left out; without a reason it means the same here, and is taken


STOCK_DEFAULTS = {
    "iou": StockDefault(0.7, "that is ProbIoU; here it is true IoU"),
    "max_det": StockDefault(300, "there is no cap here unless you ask"),
    "workers": StockDefault(8, "chosen for the device here"),
    "cache": StockDefault(False, "chosen by the free memory here"),
    "tracker": StockDefault("tracktrack.yaml", "the trackers differ"),
    "format": StockDefault("torchscript", "the default here is onnx"),
    "degrees": StockDefault(0.0),
    "flipud": StockDefault(0.0),
    "mosaic": StockDefault(1.0),
    "scale": StockDefault(0.5),
    "hsv_s": StockDefault(0.7),
    "hsv_v": StockDefault(0.4),
    "warmup_epochs": StockDefault(3.0),
}
_SET_BY_AUTO_OPTIMIZER = ("lr0", "momentum", "weight_decay")
_OF_THE_OLD_RUN = ("save_dir", "exist_ok", "resume", "cfg")
_OF_THE_OLD_MODE = ("name", "batch", "save", "rect")


def is_stock_default(name: str, value: object) -> bool:
    """Tell whether a value is Ultralytics' default for a key whose default here is another."""
    return name in STOCK_DEFAULTS and word(value) == word(STOCK_DEFAULTS[name].value)


def reason_to_leave_out(name: str, values: Mapping[str, Any], mode: str) -> str:
    """Say why a key of Ultralytics' file ``values`` would do harm in ``mode``; nothing if it would not."""
    if name in _OF_THE_OLD_RUN and values[name]:
        return "it belongs to the old run"
    if name in _OF_THE_OLD_MODE and values.get("mode", mode) != mode:
        return f"it was meant for {values['mode']}"
    if name in _SET_BY_AUTO_OPTIMIZER and values.get("optimizer") == "auto":
        return "optimizer=auto is another optimizer here"
    if is_stock_default(name, values[name]):
        return STOCK_DEFAULTS[name].other_meaning
    return ""
