"""Whole commands."""

import csv
import re

from benchmarks.speed.bench import Bench, Row, Rows, in_turn
from rstyolo.imagery.video.writer import VideoWriter

ALL_CORES = "python -m benchmarks.speed.stock all-cores"


def write_pan(bench: Bench, name: str, frames: int, size: tuple[int, int] = (1280, 720)) -> None:
    """Write a video that pans across ships."""
    ground, _ = bench.mosaic(640 + 4 * frames, 360)
    with VideoWriter(bench.folder / name, *size, 30) as video:
        for index in range(frames):
            video.write(ground[:, 4 * index : 4 * index + 640], index / 30)  # the writer enlarges it


def _predict_job(bench: Bench, job: str, source: str, imgsz: int) -> Rows:
    keys = f"source={source} imgsz={imgsz} project={bench.folder / 'runs'}"
    lines = (
        "rstyolo predict model=ours.pt",
        "rstyolo predict model=int8.onnx",
        "yolo predict model=baseline.pt",
        f"yolo predict model=baseline-{imgsz}.onnx",
    )
    ours, int8, stock, onnx = in_turn(bench.time, [f"{line} {keys}" for line in lines])
    yield Row(job, "`yolo predict`", stock, ours)
    yield Row(f"{job}, our int8 export", "`yolo predict`", stock, int8)
    yield Row(job, "on all cores", bench.time(f"{ALL_CORES} predict model=baseline.pt {keys}"), ours)
    yield Row(job, "its ONNX export", onnx, ours)
    yield Row(
        f"{job}, the stock model", "`yolo predict`", stock, bench.time(f"rstyolo predict model=baseline.pt {keys}")
    )


def predict(bench: Bench) -> Rows:
    """With drawings saved, as both commands do by default. Our own model runs its second stage."""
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

    bench.output(f"rstyolo predict model=baseline.pt {keys}")  # compiles it
    bench.export_int8("ours.pt", bench.data / "hrsc")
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


def train(bench: Bench) -> Rows:
    """The second of three epochs, which holds no start-up and no validation. Each side has its own defaults."""
    count, epochs = bench.count(192), 3
    bench.write_dataset("set", 512, 512, train=count, val=2)

    def epoch(command: str, name: str) -> tuple[float, str]:
        keys = f"data=set/data.yaml imgsz=320 epochs={epochs} val=False plots=False project={bench.folder} name={name}"
        printed = bench.output(f"{command} {keys}")
        first, second, _ = csv.DictReader((bench.folder / name / "results.csv").read_text().splitlines())
        return float(second["time"]) - float(first["time"]), printed

    ours, printed = epoch("rstyolo train", "ours")
    second_stage = float(re.findall(r"steps in (\d+) s", printed)[0]) / epochs
    stock = "train model=yolo26n-obb.yaml amp=False"  # its check of amp would download weights
    job = f"Training, an epoch of {count} images at 320"
    for name, command in (("`yolo train`", "yolo"), ("on all cores", ALL_CORES)):
        theirs, _ = epoch(f"{command} {stock}", command.split()[0])
        yield Row(job, name, theirs, ours)
        yield Row("The same, with its share of the second stage", name, theirs, ours + second_stage)
