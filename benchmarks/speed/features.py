"""The features that have no baseline, each on an input and on ten times as much."""

from benchmarks.speed.bench import Bench, Row, Rows
from benchmarks.speed.commands import write_pan

_PYTHON = "python -c __import__('rstyolo').{}"
_JOBS = {
    "`predict` with every output, {n} images": "rstyolo predict {run} save_txt save_conf save_json save_csv save_crop",
    "`predict` on an `nms=True` export, {n} images": "rstyolo predict model=final.onnx {source} save=False",
    "`RSTYOLO(…)(folder)`, {n} images": _PYTHON.format("RSTYOLO('ours.pt')('{images}',imgsz=512)"),
    "`track`, {n} frames": "rstyolo track model=ours.pt source={n}.mp4 imgsz=640 save_csv",
    "`val predictions=`, {n} images": "rstyolo val data={n} predictions={n}/saved/labels",
    "`inspect`, {n} images": "rstyolo inspect data={n}",
    "`convert to=coco`, {n} images": "rstyolo convert data={n} to=coco",
}


def features(bench: Bench) -> Rows:
    yield Row("`export nms=True`", "", None, bench.time("rstyolo export model=ours.pt imgsz=512 nms out=final.onnx"))
    yield Row("`train --help`", "", None, bench.time("rstyolo train --help", 5))
    inputs = []
    for count in (bench.count(30), bench.count(300)):
        images = f"{count}/images/val"
        source = f"source={images} imgsz=512"
        inputs.append({"n": count, "images": images, "source": source, "run": f"model=ours.pt {source}"})
        bench.write_dataset(str(count), 512, 512, val=count)
        write_pan(bench, f"{count}.mp4", count)
        bench.output(f"rstyolo predict {inputs[-1]['run']} save=False save_txt save_conf project={count} name=saved")
    for job, line in _JOBS.items():
        for keys in inputs:
            yield Row(job.format(**keys), "", None, bench.time(line.format(**keys)))
    yield from _large_inputs(bench)


def _large_inputs(bench: Bench) -> Rows:
    for label, frames, size in (("4K", bench.count(100), (3840, 2160)), ("360p", bench.count(1500), (640, 360))):
        write_pan(bench, f"{label}.mp4", frames, size)
        seconds = bench.time(f"rstyolo track model=ours.pt source={label}.mp4 imgsz=640 save_csv")
        yield Row(f"`track`, {frames} frames of {label}", "", None, seconds)
    for classes in (1, 100):
        bench.write_dataset(f"classes{classes}", 512, 512, classes, train=40, val=40)
        seconds = bench.time(f"rstyolo train data=classes{classes} imgsz=512 epochs=2 name=classes{classes}")
        yield Row(f"`train`, 2 epochs of 40 images; classes: {classes}", "", None, seconds)
        seconds = bench.time(f"rstyolo val model=runs/obb/classes{classes}/weights/best.pt")
        yield Row(f"`val`, 40 images; classes: {classes}", "", None, seconds)
