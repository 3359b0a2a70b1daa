"""The baselines' side of the jobs that ``yolo`` has no command for. ``Bench`` runs it, and keeps it offline."""

import ast
import os
import sys
import time
from collections.abc import Iterable
from pathlib import Path

import numpy as np

CONF = 0.25


def all_cores(mode: str, *words: str) -> None:
    """As ``yolo MODE key=value …``, but on every core: Ultralytics leaves one out."""
    import torch
    from ultralytics import YOLO

    pairs = (word.split("=") for word in words)
    keys = {k: ast.literal_eval(v) if v.isdecimal() or v in ("True", "False") else v for k, v in pairs}
    model = YOLO(keys.pop("model"))
    model.add_callback(f"on_{mode}_start", lambda _: torch.set_num_threads(os.cpu_count() or 1))
    if mode == "predict":
        for _ in model.predict(stream=True, save=True, **keys):
            pass
    else:
        getattr(model, mode)(**keys)


def median_batch_seconds(batches: Iterable[object]) -> float:
    """Return the CPU time of an epoch's median batch. The first ones are slower, since their memory is new."""
    times = [time.process_time(), *(time.process_time() for _ in batches)]
    return float(np.median(np.diff(times)))


def loader(data: str, imgsz: str, batch: str) -> None:
    """Print the CPU seconds for each image of a first epoch, in which every file is decoded once."""
    import cv2
    import torch
    from ultralytics.cfg import get_cfg
    from ultralytics.data import build_dataloader, build_yolo_dataset
    from ultralytics.data.utils import check_det_dataset

    torch.set_num_threads(1)
    cv2.setNumThreads(0)
    described = check_det_dataset(data, autodownload=False)
    keys = get_cfg(overrides={"task": "obb", "imgsz": int(imgsz)})
    dataset = build_yolo_dataset(keys, described["train"], int(batch), described)
    batches = build_dataloader(dataset, int(batch), workers=0, pin_memory=False, device="cpu")
    print(median_batch_seconds(batches) / int(batch))


def _save(out: str, corners: np.ndarray, scores: list[float], size: tuple[int, int]) -> None:
    Path(out).parent.mkdir(exist_ok=True)
    np.savetxt(out, np.column_stack((np.zeros(len(scores)), (corners / size).reshape(-1, 8), scores)), "%g")


def sahi(image: str, tile: str, overlap: str, out: str) -> None:
    from sahi import AutoDetectionModel
    from sahi.predict import get_sliced_prediction

    keys = {"model_path": "baseline.pt", "confidence_threshold": CONF, "image_size": int(tile), "device": "cpu"}
    model, share = AutoDetectionModel.from_pretrained("ultralytics", **keys), int(overlap) / int(tile)
    result = get_sliced_prediction(image, model, int(tile), int(tile), share, share, perform_standard_pred=False)
    found = result.object_prediction_list
    corners = np.array([each.mask.segmentation[0][:8] for each in found]).reshape(-1, 4, 2)
    _save(out, corners, [each.score.value for each in found], (result.image_width, result.image_height))


def supervision(image: str, tile: str, overlap: str, out: str) -> None:
    import cv2
    import supervision as sv
    from ultralytics import YOLO

    model, pixels = YOLO("baseline.pt"), cv2.imread(image)

    def detect(part: np.ndarray) -> sv.Detections:
        return sv.Detections.from_ultralytics(model(part, imgsz=int(tile), conf=CONF, verbose=False)[0])

    found = sv.InferenceSlicer(detect, slice_wh=int(tile), overlap_wh=int(overlap))(pixels)
    _save(out, found.data["xyxyxyxy"], found.confidence.tolist(), pixels.shape[1::-1])


if __name__ == "__main__":
    jobs = {"all-cores": all_cores, "loader": loader, "sahi": sahi, "supervision": supervision}
    jobs[sys.argv[1]](*sys.argv[2:])
