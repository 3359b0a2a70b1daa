"""What to tell someone who gives a key that a command lacks."""

from collections.abc import Collection
from difflib import get_close_matches

_FOR_OTHER_TASKS = "it serves tasks other than rotated boxes"
_ULTRALYTICS_KEYS = {
    "rect": "training views are square, so that they can be turned",
    "deterministic": "seed= alone makes a run on a CPU repeatable",
    "dfl angle": "the box and angle losses are chosen with box_loss= and angle_coder=",
    "end2end": "there is no one-to-one branch; export with nms=True for a graph that returns final detections",
    "dnn": "backend= chooses the run time",
    "workspace keras optimize": "export to ONNX, and build other formats from that file",
    "stream": "the command always streams; in Python, pass stream=True to predict or track",
    "hide_labels": "use show_labels=False",
    "hide_conf": "use show_conf=False",
    "line_thickness": "use line_width=",
    "save_dir": "project= and name= choose the folder",
    "overlap_mask mask_ratio retina_masks pose kobj rle dropout auto_augment erasing embed": _FOR_OTHER_TASKS,
    "shear perspective": "it would turn rectangles into other shapes, and so spoil the angles",
    """amp batch bgr box channels_last close_mosaic cls compile copy_paste copy_paste_mode cos_lr cutmix fraction freeze
    hsv_h hsv_s hsv_v lrf mixup momentum mosaic multi_scale nbs opset optimizer profile save_frames save_period show
    show_boxes simplify single_cls stream_buffer translate val visualize warmup_bias_lr warmup_epochs warmup_momentum
    weight_decay workers""": "leave it out",
}


def nearest(word: str, words: Collection[str]) -> str:
    """Return a question that offers the words most like ``word``, or nothing if none is close."""
    close = get_close_matches(word.lower(), words, n=3, cutoff=0.6)
    return f" Did you mean {' or '.join(close)}?" if close else ""


def unknown_key(name: str, cls: type, known: Collection[str]) -> str:
    """Explain that the options class ``cls`` has no key ``name``."""
    mode = cls.__name__.removesuffix("Options").lower()
    listing = f"`rstyolo {mode} --help` lists the keys."
    for names, advice in _ULTRALYTICS_KEYS.items():
        if name in names.split():
            return f"{mode} does not have Ultralytics' key '{name}': {advice}. {listing}"
    return f"{mode} has no key '{name}'.{nearest(name, known)} {listing}"
