import math
from pathlib import Path

import cv2
import numpy as np
import pytest

from rstyolo.commands import predict
from rstyolo.imagery.video.writer import VideoWriter
from tests.helpers import Blobs, json_lines, painted, python, run, write
from tests.oracles import box
from tests.videos import table, write_numbered

GROUND = cv2.resize(np.random.default_rng(0).integers(0, 130, (150, 200, 3), np.uint8), (800, 600))
METRES = "unit: m\npoints: [[0, 320, 0, 0], [480, 320, 48, 0], [0, 0, 0, 32]]"  # y points up
ZONES = """
lines: {=gate: [[240, 0], [240, 320]]}
polygons:
  west: [[0, 0], [150, 0], [150, 320], [0, 320]]
  east: [[330, 0], [480, 0], [480, 320], [330, 320]]
"""


def write_flight():
    """A camera that drifts, turns and jolts, over a car going east at 18 m/s, one going west at 21 and one parked."""
    with VideoWriter(Path("flight.mp4"), 480, 320, 30) as video:
        for n in range(45):
            cars = [box(200 + 6 * n, 230, 40, 16, 0), box(500 - 7 * n, 290, 40, 16, 0), box(340, 170, 40, 16, 60)]
            camera = cv2.getRotationMatrix2D((340, 260), n / 5, 1)
            camera[:, 2] -= 100 + 0.4 * n, 100 + 25 * (n > 20)
            video.write(cv2.warpAffine(np.maximum(GROUND, painted(800, 600, cars)), camera, (480, 320)), n / 30)
    return "flight.mp4"


def test_a_moving_camera_gives_places_speeds_and_counts_in_the_first_frames_terms(monkeypatch):
    monkeypatch.setattr(predict, "load_backend", lambda *_: Blobs(names=("car",), imgsz=480))
    files = {"calibration": write("metres.yaml", METRES), "zones": write("zones.yaml", ZONES)}
    folder = run("track", model="blobs.pt", source=write_flight(), save_csv=True, save_json=True, **files).folder

    tracks = sorted(table(folder / "tracks.csv"), key=lambda row: float(row["world_start_x"]))
    assert [(row["from"], row["to"], row["frames"]) for row in tracks] == [
        ("west", "east", "45"),
        ("", "", "45"),
        ("east", "west", "45"),
    ]
    assert [float(row["world_mean_speed"]) for row in tracks] == pytest.approx([18, 0, 21], rel=0.01, abs=0.1)
    assert [float(row["world_distance"]) for row in tracks] == pytest.approx([26.4, 0, 30.8], abs=0.2)

    rows = table(folder / "predictions.csv")
    parked, west = ([row for row in rows if row["id"] == track["id"]] for track in tracks[1:])
    for row in parked:
        assert (float(row["world_x"]), float(row["world_y"])) == pytest.approx((24, 25), abs=0.15)
        assert float(row["world_theta"]) == pytest.approx(math.radians(-60), abs=0.04) and row["world_heading"] == ""
    assert float(west[-1]["world_heading"]) == pytest.approx(math.pi, abs=0.04)
    assert (float(west[-1]["speed"]), float(west[-1]["time"])) == pytest.approx((210, 44 / 30), rel=0.01)
    last = next(each for each in json_lines(folder)[-1]["detections"] if each["id"] == int(west[-1]["id"]))
    assert last["world"]["speed"] == float(west[-1]["world_speed"]) == pytest.approx(21, rel=0.01)

    counts = {(row["kind"], row["zone"], row["from"], row["to"]): row["count"] for row in table(folder / "counts.csv")}
    assert counts == {
        ("line", "'=gate", "left", "right"): "1",
        ("line", "'=gate", "right", "left"): "1",
        ("polygon", "east", "", ""): "2",
        ("polygon", "west", "", ""): "2",
        ("route", "", "west", "east"): "1",
        ("route", "", "east", "west"): "1",
    }


def test_tracking_with_an_onnx_model_loads_neither_torch_nor_ultralytics(model):
    words = ["track", f"model={Path(model).with_suffix('.onnx')}", f"source={write_numbered('a.mp4', 3)}", "save_csv"]
    code = f"""
import atexit, runpy, sys
atexit.register(lambda: print({{"torch", "ultralytics"}} & set(sys.modules)))
sys.argv[1:] = {words}
runpy.run_module("rstyolo", run_name="__main__")
"""
    assert python(code).endswith("set()\n") and Path("runs/obb/track/tracks.csv").is_file()
