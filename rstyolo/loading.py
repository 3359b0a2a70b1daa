"""From ``model=`` to a back end. Torch is imported only when there is no way round it."""

import hashlib
from pathlib import Path

from rstyolo import __version__
from rstyolo.backends.base import Backend
from rstyolo.backends.devices import nvidia_gpu_count, select_device, torch_problem
from rstyolo.backends.exported import ExportedBackend
from rstyolo.backends.registry import BACKENDS, Runtime
from rstyolo.options.detect import DetectOptions
from rstyolo.structures.export_metadata import GraphSettings
from rstyolo.utils import console
from rstyolo.utils.errors import UserError
from rstyolo.utils.files import ASSETS, atomic_write, cache_folder
from rstyolo.utils.official import OFFICIAL_NAME, fetch_official

_CACHED_GRAPHS = 16  # older ones are deleted


def find_model(name: str) -> Path:
    """Return the file that ``model=`` names: a path, a bundled model or an official one. ``.pt`` may be left out."""
    with_suffix = f"{name.removesuffix('.pt')}.pt"
    for path in (Path(name).expanduser(), Path(with_suffix).expanduser()):
        if path.is_file() or (path.is_dir() and is_export(path)):
            return path
    bundled = {file.name: file for file in sorted(ASSETS.glob("*.pt"))}
    if with_suffix in bundled:
        return bundled[with_suffix]
    if OFFICIAL_NAME.fullmatch(with_suffix):
        return fetch_official(with_suffix)
    raise UserError(
        f"model={name} is not a file, nor a bundled model ({', '.join(bundled)}), "
        "nor an official one such as yolo26n-obb.pt"
    )


def is_yaml(name: str) -> bool:
    """Tell whether ``model=`` names the description of a network."""
    return name.lower().endswith((".yaml", ".yml"))


def find_weights(name: str) -> Path:
    """Like ``find_model``, for commands that need weights."""
    if is_yaml(name):
        raise UserError(f"model={name} describes a network without weights: train it, and give its best.pt")
    return find_model(name)


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:24]


def cached_onnx(checkpoint: Path) -> Path:
    """Return the ONNX graph of a checkpoint, which is made once and then found in the cache.

    The file's name holds the digests of the checkpoint and of the graph itself, so a damaged graph is made anew.
    """
    folder = cache_folder("compiled")
    prefix = f"{_digest(checkpoint)}-{__version__}-"
    for path in folder.glob(f"{prefix}*.onnx"):
        if path.stem == prefix + _digest(path):
            return path

    from rstyolo.export.onnx import build_graph
    from rstyolo.models.checkpoint import load_model

    model, meta = load_model(checkpoint)
    console.note(f"Compiling {checkpoint.name}, once; later runs start faster")
    graph = build_graph(model, meta, (meta.imgsz, meta.imgsz), GraphSettings(dynamic=True)).SerializeToString()
    path = folder / f"{prefix}{hashlib.sha256(graph).hexdigest()[:24]}.onnx"
    with atomic_write(path) as scratch:
        scratch.write_bytes(graph)
    newest_first = sorted(folder.glob("[!.]*"), key=lambda cached: -cached.stat().st_mtime)
    for old in newest_first[_CACHED_GRAPHS:]:
        old.unlink(missing_ok=True)
    return path


def _for_checkpoint(options: DetectOptions) -> tuple[Runtime, str | None]:
    """Return the runtime and device for a checkpoint: torch on a GPU, and on the CPU its ONNX graph."""
    if options.backend != "auto":
        return BACKENDS[options.backend], options.device
    device = "cpu"
    if options.device is not None or nvidia_gpu_count():
        device = select_device(options.device, torch_problem)
    return BACKENDS["torch" if device != "cpu" or options.half else "onnxruntime"], device


def _for_export(path: Path, options: DetectOptions) -> Runtime:
    fitting = [name for name, runtime in BACKENDS.items() if runtime.opens(path)]
    if options.backend == "auto":
        return BACKENDS[fitting[0]]
    if options.backend not in fitting:
        raise UserError(f"backend={options.backend} cannot run the export {path}: leave backend out")
    return BACKENDS[options.backend]


def is_export(path: Path) -> bool:
    """Tell an exported model from a checkpoint, which may have any suffix."""
    return path.suffix.lower() != ".pt" and any(runtime.opens(path) for runtime in BACKENDS.values())


def _warn_of_built_in_keys(path: Path, settings: GraphSettings, options: DetectOptions) -> None:
    if settings.nms and (options.conf < settings.conf or options.iou > settings.iou or not options.vote):
        console.warn(f"{path} has voting, conf={settings.conf} and iou={settings.iou} built in, and keeps to them")


def load_backend(name: str, options: DetectOptions, many: bool = True) -> Backend:
    """Return the fastest way to run a model that the options allow, for ``many`` images or for one at a time."""
    path = find_weights(name)
    if is_export(path):
        backend = _for_export(path, options).load(path, options.device, options.half, many)
        assert isinstance(backend, ExportedBackend)
        _warn_of_built_in_keys(path, backend.settings, options)
        return backend
    runtime, device = _for_checkpoint(options)
    if runtime is not BACKENDS["torch"]:
        path = cached_onnx(path)
    return runtime.load(path, device, options.half, many)
