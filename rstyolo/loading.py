"""From ``model=`` to a back end. Torch is imported only when there is no way round it."""

import hashlib
from pathlib import Path

from rstyolo import __version__
from rstyolo.backends.base import Backend
from rstyolo.backends.onnxruntime import OnnxBackend, cuda_devices
from rstyolo.options.detect import DetectOptions
from rstyolo.utils import console
from rstyolo.utils.errors import UserError
from rstyolo.utils.files import ASSETS, atomic_write, cache_folder

_COPIES_KEPT = 16


def find_model(name: str) -> Path:
    """Return the file that ``model=`` names: a path, or else a bundled model."""
    path = Path(name).expanduser()
    bundled = {file.name: file for file in sorted(ASSETS.glob("*.pt"))}
    if path.is_file():
        return path
    if found := bundled.get(name) or bundled.get(f"{name}.pt"):
        return found
    raise UserError(f"model={name} is not a file, nor a bundled model ({', '.join(bundled)})")


def find_weights(name: str) -> Path:
    """Like ``find_model``, for commands that need weights."""
    if name.lower().endswith((".yaml", ".yml")):
        raise UserError(f"model={name} describes a network without weights: train it, and give its best.pt")
    return find_model(name)


def cached_onnx(checkpoint: Path) -> Path:
    """Return the ONNX graph of a ``.pt`` file, which is made once and then found in the cache by its content."""
    with checkpoint.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()[:32]
    path = cache_folder("compiled") / f"{digest}-{__version__}.onnx"
    if not path.exists():
        from rstyolo.export.onnx import COMPILED_COPY, build_graph
        from rstyolo.models.checkpoint import load_model

        model, meta = load_model(checkpoint)
        console.note(f"Compiling {checkpoint.name}, once; later runs start faster")
        with atomic_write(path) as scratch:
            scratch.write_bytes(build_graph(model, meta, (meta.imgsz, meta.imgsz), COMPILED_COPY).SerializeToString())
        for old in sorted(path.parent.glob("[!.]*"), key=lambda copy: -copy.stat().st_mtime)[_COPIES_KEPT:]:
            old.unlink(missing_ok=True)
    return path


def _exported(path: Path, keys: DetectOptions, many: bool) -> Backend:
    if keys.backend == "torch":
        raise UserError(f"backend=torch needs a .pt file, and {path} is an export")
    openvino = keys.backend == "openvino"
    backend = OnnxBackend(path, keys.device, many, openvino, keys.half)
    settings = backend.settings
    if openvino and settings["nms"]:
        raise UserError(f"backend=openvino takes no graph with NMS built in: export {path.stem} again without nms")
    if keys.half and not (settings["half"] or openvino):
        raise UserError(f"{path} has its precision built in: export again with half=True, or leave half out")
    if settings["nms"] and (keys.conf < settings["conf"] or keys.iou > settings["iou"] or not keys.vote):
        console.warn(
            f"{path} has voting, conf={settings['conf']} and iou={settings['iou']} built in, and keeps to them"
        )
    return backend


def load_backend(name: str, keys: DetectOptions, many: bool = True) -> Backend:
    """Return the fastest way to run a model that the keys allow, for ``many`` images or for one at a time."""
    path = find_weights(name)
    if path.suffix.lower() == ".onnx":
        return _exported(path, keys, many)
    if keys.backend == "openvino":
        return _exported(cached_onnx(path), keys, many)
    on_processor = (keys.device or "").lower() == "cpu" or (keys.device is None and not cuda_devices())
    if keys.backend == "onnxruntime" and keys.half:
        raise UserError("half=True on onnxruntime needs an export: rstyolo export half=True")
    if keys.backend == "onnxruntime" or (keys.backend == "auto" and on_processor and not keys.half):
        return OnnxBackend(cached_onnx(path), keys.device, many)

    from rstyolo.backends.devices import choose_device
    from rstyolo.backends.torch import TorchBackend
    from rstyolo.models.checkpoint import load_model

    return TorchBackend(*load_model(path), choose_device(keys.device), keys.half)
