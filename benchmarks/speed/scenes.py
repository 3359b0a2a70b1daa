"""Large images: speed, the seams, and memory."""

import json

import numpy as np
import rasterio

from benchmarks.speed.bench import CELL, Bench, Row, Rows

_PEAK = "python -m benchmarks.speed.peak"


def _map50(bench: Bench, data: str, predictions: str) -> float:
    bench.output(f"rstyolo val data={data} predictions={predictions} plots=False name=scored exist_ok")
    return json.loads((bench.folder / "runs/obb/scored/metrics.json").read_text())["mAP50"]


def slicers(bench: Bench) -> Rows:
    """A mosaic that holds each validation image four times, against the same images one by one. All use conf=0.25."""
    columns, rows = 28, len(bench.cells) // 7
    tile, overlap = 1024, 200
    bench.write_dataset("scene", columns * CELL, rows * CELL, val=1)
    bench.write_dataset("single", CELL, CELL, val=len(bench.cells))
    saving = f"save=False save_txt=True save_conf=True project={bench.folder}"
    one_by_one = {}
    for command, side in (("rstyolo", "ours"), ("yolo", "baseline")):
        bench.output(f"{command} predict model={side}.pt source=single/images/val imgsz={CELL} {saving} name={side}")
        one_by_one[side] = _map50(bench, "single", f"{side}/labels")

    image = "scene/images/val/0.jpg"
    job = f"A scene of {columns * CELL} × {rows * CELL} px, {tile} px tiles"
    ours = bench.time(f"rstyolo predict model=ours.pt source={image} tile={tile} overlap={overlap} {saving} name=tiled")
    our_change = _map50(bench, "scene", "tiled/labels") - one_by_one["ours"]
    for slicer in ("sahi", "supervision"):
        theirs = bench.time(f"python -m benchmarks.speed.stock {slicer} {image} {tile} {overlap} {slicer}/0.txt")
        their_change = _map50(bench, "scene", slicer) - one_by_one["baseline"]
        yield Row(job, slicer, theirs, ours)
        yield Row("Its score, less that of its images one by one", slicer, their_change, our_change, "mAP50")


def geotiff(bench: Bench) -> Rows:
    """Four bands of 16 bits, to GeoJSON and a preview."""
    bench.write_dataset("warm", CELL, CELL, val=1)
    bench.output("rstyolo predict model=ours.pt source=warm/images/val tile=1024")  # compiles the model
    for side in (bench.count(5000), bench.count(20000)):
        place = {"crs": "EPSG:32633", "transform": rasterio.Affine(2, 0, 500000, 0, -2, 4000000), "tiled": True}
        with rasterio.open(bench.folder / "scene.tif", "w", "GTiff", side, side, 4, dtype="uint16", **place) as file:
            for top in range(0, side, 1024):
                height = min(1024, side - top)
                bgr, _ = bench.mosaic(side, height, top)
                strip = bgr.transpose(2, 0, 1)[[2, 1, 0, 0]].astype(np.uint16) * 16  # 12-bit red, green, blue, blue
                file.write(strip, window=((top, top + height), (0, side)))
        line = f"{_PEAK} predict model=ours.pt source=scene.tif tile=1024 save_geojson"
        seconds, megabytes = map(float, bench.output(line).split()[-2:])
        yield Row(f"A GeoTIFF of {side} × {side} px", "", None, seconds)
        yield Row("Its peak memory", "", None, megabytes, "MB")
