"""Whole commands, and ``Detector``."""

import csv
from functools import partial
from importlib.util import find_spec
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
    ground, _ = bench.mosaic(640 + 4 * frames, 360)
    with VideoWriter(bench.folder / name, 1280, 720, 30) as video:
        for index in range(frames):
            video.write(ground[:, 4 * index : 4 * index + 640], index / 30)  # the writer enlarges it


def _predict_job(bench: Bench, job: str, source: str, imgsz: int) -> Rows:
    keys = f"source={source} imgsz={imgsz} project={bench.folder / 'runs'}"
    ours = bench.time(f"rstyolo predict model=ours.pt {keys}")
    onnx = bench.time(f"yolo predict model=baseline-{imgsz}.onnx {keys}")
    yield Row(job, "`yolo predict`", bench.time(f"yolo predict model=baseline.pt {keys}"), ours)
    yield Row(job, "on all cores", bench.time(f"{ALL_CORES} predict model=baseline.pt {keys}"), ours)
    yield Row(job, "its ONNX export", onnx, ours)
    detector_alone = bench.time(f"rstyolo predict model=ours.pt refine=False {keys}")
    yield Row(f"{job}, `refine=False`", "its ONNX export", onnx, detector_alone)
    if find_spec("openvino"):
        openvino = bench.time(f"rstyolo predict model=ours.pt backend=openvino half=True {keys}")
        yield Row(f"{job}, `backend=openvino half`", "its ONNX export", onnx, openvino)


def predict(bench: Bench) -> Rows:
    """With drawings saved, as both commands do by default. Ours runs its second stage unless the row says not."""
    small, frames, large = bench.count(200), bench.count(300), bench.count(100)
    bench.write_dataset("small", 640, 480, val=small)
    bench.write_dataset("large", 1024, 768, val=large)
    write_pan(bench, "pan.mp4", frames)

    keys = f"source=small/images/val/0.jpg imgsz=640 project={bench.folder / 'runs'}"
    first = bench.time(f"rstyolo predict model=ours.pt {keys}")
    ours = bench.time(f"rstyolo predict model=ours.pt {keys}", 2)
    theirs = bench.time(f"yolo predict model=baseline.pt {keys}", 2)
    yield Row("One image, cold start", "`yolo predict`", theirs, ours)
    yield Row("The same, the first time that a `.pt` is used", "`yolo predict`", theirs, first)

    for imgsz in (640, 1024):
        bench.output(f"yolo export model=baseline.pt format=onnx simplify=False imgsz={imgsz}")
        (bench.folder / "baseline.onnx").rename(bench.folder / f"baseline-{imgsz}.onnx")
    yield from _predict_job(bench, f"{small} images of 640 × 480", "small/images/val", 640)
    yield from _predict_job(bench, f"{frames} frames of 720p video at 640", "pan.mp4", 640)
    yield from _predict_job(bench, f"{large} images of 1024 × 768", "large/images/val", 1024)


def val(bench: Bench) -> Rows:
    """With plots, as both commands make by default."""
    count = bench.count(100)
    bench.write_dataset("large", 1024, 768, val=count)
    bench.output("rstyolo predict model=ours.pt source=large/images/val/0.jpg imgsz=1024")  # compiles the model
    keys = f"data=large/data.yaml imgsz=1024 project={bench.folder / 'runs'}"
    job = f"`val`, {count} images of 1024 × 768"
    ours = bench.time(f"rstyolo val model=ours.pt {keys}")
    yield Row(job, "`yolo val`", bench.time(f"yolo val model=baseline.pt {keys}"), ours)
    yield Row(job, "on all cores", bench.time(f"{ALL_CORES} val model=baseline.pt {keys}"), ours)


def detector(bench: Bench) -> Rows:
    """Without the second stage, call by call in turn with the bare network, so that both meet the same conditions."""
    network = OnnxSession(cached_onnx(bench.folder / "ours.pt"), "cpu")
    for side in (640, 1024):
        detect = Detector(bench.folder / "ours.pt", imgsz=side, refine=False, device="cpu")
        alone, whole = [], []
        for index in range(bench.count(40)):
            image = np.ascontiguousarray(bench.mosaic(side, side, index)[0])
            alone.append(timed(partial(network, to_nchw(image[None]))))
            whole.append(timed(partial(detect, image)))
        job = f"`Detector`, a frame of {side} px, `refine=False`"
        yield Row(job, "our network alone", 1000 * median(alone), 1000 * median(whole), "ms")


def train(bench: Bench) -> Rows:
    """The second of three epochs, which holds no start-up and no validation. Each side has its own defaults."""
    count = bench.count(192)
    bench.write_dataset("set", 512, 512, train=count, val=2)

    def epoch(command: str, name: str) -> float:
        keys = f"data=set/data.yaml imgsz=320 epochs=3 val=False plots=False project={bench.folder} name={name}"
        bench.output(f"{command} {keys}")
        first, second, _ = csv.DictReader((bench.folder / name / "results.csv").read_text().splitlines())
        return float(second["time"]) - float(first["time"])

    job = f"Training, an epoch of {count} images at 320"
    ours = epoch("rstyolo train model=rst26n.yaml refine=False", "ours")
    stock = "train model=yolo26n-obb.yaml amp=False"  # its check of amp would download weights
    yield Row(job, "`yolo train`", epoch(f"yolo {stock}", "baseline"), ours)
    yield Row(job, "on all cores", epoch(f"{ALL_CORES} {stock}", "cores"), ours)
