"""Whole commands, and ``Detector``."""

import csv
import time
from statistics import median

import numpy as np

from benchmarks.speed.bench import Bench, Row, Rows, timed
from rstyolo import Detector
from rstyolo.backends.base import to_nchw
from rstyolo.backends.onnxruntime import OnnxSession
from rstyolo.imagery.video.writer import VideoWriter
from rstyolo.loading import cached_onnx

ALL_CORES = "python -m benchmarks.speed.stock all-cores"


def write_pan(bench: Bench, name: str, frames: int) -> None:
    """Write a 720p video that pans across ships."""
    ground, video = bench.mosaic(640 + 4 * frames, 360)[0], VideoWriter(bench.folder / name, 1280, 720, 30)
    for index in range(frames):
        video.write(ground[:, 4 * index :][:, :640], index / 30)
    video.close()


def predict(bench: Bench) -> Rows:
    """With drawings saved, as both commands do by default."""
    bench.data_set("small", 640, 480, val=200)
    bench.data_set("large", 1024, 768, val=100)
    write_pan(bench, "pan.mp4", 300)
    one = "source=small/images/val/0.jpg imgsz=640"
    first = bench.time(f"rstyolo predict model=ours.pt {one}")
    theirs = bench.time(f"yolo predict model=peer.pt {one}", 3)
    yield Row("One image, cold start", "`yolo predict`", theirs, bench.time(f"rstyolo predict model=ours.pt {one}", 3))
    yield Row("The same, the first time that a `.pt` is used", "`yolo predict`", theirs, first)
    jobs = {
        "200 images of 640 × 480": ("small/images/val", 640),
        "300 frames of 720p video at 640": ("pan.mp4", 640),
        "100 images of 1024 × 768": ("large/images/val", 1024),
    }
    for job, (source, size) in jobs.items():
        keys = f"source={source} imgsz={size}"
        bench.output(f"yolo export model=peer.pt format=onnx simplify=False imgsz={size}")
        ours, onnx = (
            bench.time(f"rstyolo predict model=ours.pt {keys}"),
            bench.time(f"yolo predict model=peer.onnx {keys}"),
        )
        yield Row(job, "`yolo predict`", bench.time(f"yolo predict model=peer.pt {keys}"), ours)
        yield Row(job, "on all cores", bench.time(f"{ALL_CORES} predict model=peer.pt {keys}"), ours)
        yield Row(job, "its ONNX export", onnx, ours)
        narrow = bench.time(f"rstyolo predict model=ours.pt backend=openvino half=True {keys}")
        yield Row(f"{job}, `backend=openvino half`", "its ONNX export", onnx, narrow)


def val(bench: Bench) -> Rows:
    """With plots, as both commands make by default."""
    bench.data_set("large", 1024, 768, val=100)
    bench.output("rstyolo predict model=ours.pt source=large/images/val/0.jpg")
    keys, job = "data=large/data.yaml imgsz=1024", "`val`, 100 images of 1024 × 768"
    ours = bench.time(f"rstyolo val model=ours.pt {keys}")
    yield Row(job, "`yolo val`", bench.time(f"yolo val model=peer.pt {keys}"), ours)
    yield Row(job, "on all cores", bench.time(f"{ALL_CORES} val model=peer.pt {keys}"), ours)


def detector(bench: Bench) -> Rows:
    """Call by call in turn with the bare network, so that both meet the same conditions."""
    session = OnnxSession(cached_onnx(bench.folder / "ours.pt"), "cpu")
    for side in (640, 1024):
        find, pairs = Detector(bench.folder / "ours.pt", imgsz=side, device="cpu"), []
        for index in range(40):
            image = np.ascontiguousarray(bench.mosaic(side, side, index)[0])
            planes, started = {"images": to_nchw(image[None])}, time.perf_counter()
            session(planes["images"])
            pairs.append((time.perf_counter() - started, timed(lambda find=find, image=image: find(image))))
        alone, whole = (1000 * median(column) for column in zip(*pairs, strict=True))
        yield Row(f"`Detector`, a frame of {side} px", "our network alone", alone, whole, "ms")


def train(bench: Bench) -> Rows:
    """The second of three epochs, which holds no start-up and no validation. Each side has its own defaults."""
    bench.data_set("set", 512, 512, train=192, val=2)

    def epoch(command: str, name: str) -> float:
        keys = f"data=set/data.yaml imgsz=320 epochs=3 val=False plots=False project={bench.folder} name={name}"
        bench.output(f"{command} {keys}")
        first, second, _ = csv.DictReader((bench.folder / name / "results.csv").read_text().splitlines())
        return float(second["time"]) - float(first["time"])

    ours, job = epoch("rstyolo train", "ours"), "Training, an epoch of 192 images at 320"
    yield Row(job, "`yolo train`", epoch("yolo train model=yolo26n-obb.yaml", "peer"), ours)
    yield Row(job, "on all cores", epoch(f"{ALL_CORES} train model=yolo26n-obb.yaml", "cores"), ours)
