"""An ONNX file as a back end of the pipeline."""

import ctypes
import os
import sys
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnxruntime

from rstyolo.backends.onnx_metadata import read_back
from rstyolo.backends.openvino import OpenVinoSession
from rstyolo.utils import console
from rstyolo.utils.errors import UserError
from rstyolo.utils.threads import CORES

_CUDA = "CUDAExecutionProvider"


def cuda_devices() -> int:
    """Count NVIDIA GPUs by asking the driver: the GPU wheel of onnxruntime lists CUDA even where there is none."""
    try:
        driver, count = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"), ctypes.c_int(0)
    except OSError:
        return 0
    return 0 if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)) else count.value


def _gpu_index(device: str | None) -> int | None:
    name = (device or ("0" if cuda_devices() else "cpu")).strip().lower()
    index = "0" if name == "cuda" else name.removeprefix("cuda:")
    if name != "cpu" and not (index.isdecimal() and int(index) < cuda_devices()):
        present = ", ".join(["cpu", *map(str, range(cuda_devices()))])
        raise UserError(f"device={device} is not available to onnxruntime here; choose from {present}")
    return None if name == "cpu" else int(index)


def open_session(path: Path, device: str | None, threads: int = 0) -> Any:
    """Load a graph on the named device and never another; for None, on a GPU if there is one that works."""
    index, options = _gpu_index(device), onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, threads
    options.add_session_config_entry("session.force_spinning_stop", "1")  # idle cores go to decoding and drawing
    providers: list[Any] = ["CPUExecutionProvider"]
    if index is not None and _CUDA in onnxruntime.get_available_providers():
        onnxruntime.preload_dlls()  # CUDA and cuDNN, from the packages that came with torch
        providers.insert(0, (_CUDA, {"device_id": index, "cudnn_conv_algo_search": "HEURISTIC", "use_tf32": 0}))
    try:
        session = onnxruntime.InferenceSession(os.fspath(path), options, providers)
    except Exception as error:  # its errors share no base class
        raise UserError(f"{path} is damaged, or is no ONNX model that runs here ({str(error)[:200]})") from None
    session.disable_fallback()
    if index is not None and _CUDA not in session.get_providers():
        cause = (
            "onnxruntime cannot use CUDA here; it needs onnxruntime-gpu with the CUDA and cuDNN that it was built for"
        )
        if device:
            raise UserError(f"device={device}: {cause}")
        console.warn(f"running on the processor: {cause}")
    return session


def to_nchw(images: np.ndarray) -> np.ndarray:
    """Turn (B, H, W, 3) uint8 BGR into (B, 3, H, W) float32 RGB from 0 to 1."""
    planes = np.empty((len(images), 3, *images.shape[1:3]), np.float32)
    for image, target in zip(images, planes, strict=True):
        for colour, plane in zip(cv2.split(image)[::-1], target, strict=True):
            np.multiply(colour, np.float32(1 / 255), out=plane)
    return planes


class OnnxBackend:
    """Runs any of our exports."""

    def __init__(self, path: Path, device: str | None, many: bool, openvino: bool = False, half: bool = False) -> None:
        """With ``many`` images to come, cores work on different ones, which beats their sharing each."""
        if openvino and (device or "cpu").lower() != "cpu":
            raise UserError(f"backend=openvino runs on the processor, not on device={device}")
        on_gpu = not openvino and _gpu_index(device) is not None
        self.streams = (2 if on_gpu else min(CORES, 4)) if many else 1
        if openvino:
            self._session = OpenVinoSession(path, self.streams, half)
            metadata = self._session.metadata
        else:
            self._session = session = open_session(path, device, CORES - self.streams + 1)
            metadata = session.get_modelmeta().custom_metadata_map
        self.meta, size, self.settings = read_back(metadata, path)
        free = self.settings["dynamic"] and not self.settings["nms"]
        self.shape: tuple[int, int] | None = None if free else size
        self._batch = None if free else self.settings["batch"]
        self.batch_pixels = (2**23 if on_gpu else 2**17) if free else self.settings["batch"] * max(size) ** 2

    def __call__(self, images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self.settings["nms"]:
            return self._as_anchors([self._final(image) for image in images])
        step = self._batch or len(images)
        parts = [self._raw(images[start : start + step], step) for start in range(0, len(images), step)]
        output, orientation = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
        return output[: len(images)], orientation[: len(images)]

    def _raw(self, images: np.ndarray, count: int) -> list[np.ndarray]:
        full = images if len(images) == count else np.resize(images, (count, *images.shape[1:]))
        return self._session.run(None, {"images": to_nchw(full)})

    def _final(self, image: np.ndarray) -> list[np.ndarray]:
        wanted = ["output0", "strength", *["heading"] * self.meta.heading]
        return [x[0] for x in self._session.run(wanted, {"images": cv2.cvtColor(image, cv2.COLOR_BGR2RGB)[None]})]

    def _as_anchors(self, results: list[list[np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
        """Restate final detections as raw output, so that tiles and views are merged as for any other graph."""
        count = max(len(rows) for rows, *_ in results)
        output = np.zeros((len(results), len(self.meta.names) + 5, count), np.float32)
        orientation = np.zeros((len(results), 1 + 2 * self.meta.heading, count), np.float32)
        output[:, 4:-1] = -1
        for boxes, code, (rows, strength, *heading) in zip(output, orientation, results, strict=True):
            own = np.arange(len(rows))
            boxes[:4, own], boxes[-1, own], boxes[4 + rows[:, 5].astype(int), own] = rows.T[:4], rows[:, 6], rows[:, 4]
            code[:, own] = [strength, *(wave(np.nan_to_num(x)) for x in heading for wave in (np.cos, np.sin))]
        return output, orientation
