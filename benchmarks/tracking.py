"""IDF1 and id switches on generated flights, beside Ultralytics' BoT-SORT and ByteTrack on the same detections.

    python -m benchmarks.tracking             measure on the reported seeds, and store the result
    python -m benchmarks.tracking --tuning    measure on the seeds on which settings may be chosen

The scorer is py-motmetrics, with a match at a true IoU of 0.5.
"""

import argparse
import json
import os
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace

import motmetrics
import numpy as np
import yaml

from benchmarks.flights import FPS, SCENARIOS, Flight, Shot
from benchmarks.machine import RESULTS, markdown, processor
from benchmarks.peer import offline_environment
from rstyolo.geometry.calibration import Calibration
from rstyolo.geometry.iou import box_iou
from rstyolo.geometry.projective import project
from rstyolo.inference.frames import Frame
from rstyolo.structures.detections import Detections
from rstyolo.tracking.settings import read_settings
from rstyolo.tracking.tracker import Tracker

TUNING_SEEDS = tuple(range(8))
REPORTED_SEEDS = (200, 201, 202, 203, 204)
BASELINES = ("botsort", "bytetrack")
_LEAST_SPEED = 2.0  # metres a second; below it, a relative error says little
_SETTLING_FRAMES = FPS // 2  # speeds are scored from a track's first half second on

Track = Callable[[Shot], Detections]


def our_tracker(flight: Flight) -> Track:
    """Return our tracker with its defaults, calibrated by four points of the first frame."""
    x, y = np.array([-40.0, 40, 40, -40]), np.array([-20.0, -20, 20, 20])
    calibration = Calibration.fit(np.column_stack((*project(flight.camera(0), x, y), x, y)), "m")
    tracker = Tracker(read_settings("bytetrack.yaml"))

    def track(shot: Shot) -> Detections:
        frame = Frame.of(shot.pixels, index=shot.index, time=shot.index / FPS, fps=FPS)
        return tracker.update(frame, shot.detections, calibration)

    return track


def stock_tracker(name: str) -> Track:
    """Return one of Ultralytics' trackers with its defaults."""
    from ultralytics.engine.results import OBB
    from ultralytics.trackers.track import TRACKER_MAP
    from ultralytics.utils import ROOT

    tracker = TRACKER_MAP[name](SimpleNamespace(**yaml.safe_load((ROOT / f"cfg/trackers/{name}.yaml").read_bytes())))

    def track(shot: Shot) -> Detections:
        found = shot.detections
        boxes = OBB(np.column_stack((found.xywhr, found.conf, found.cls)).astype(np.float32), shot.pixels.shape[:2])
        rows = tracker.update(boxes, shot.pixels).reshape(-1, 9).astype(float)  # box, id, score, class, index
        return Detections(rows[:, :5], rows[:, 6], rows[:, 7].astype(int), id=rows[:, 5].astype(int))

    return track


class Score:
    """One tracker's results over the flights of one scenario."""

    def __init__(self) -> None:
        self.flights: list[motmetrics.MOTAccumulator] = []
        self.seconds, self.frames = 0.0, 0
        self._first_seen: dict[tuple[int, int], int] = {}
        self.place_errors: list[float] = []
        self.speeds: dict[tuple[int, int], list[tuple[float, float]]] = defaultdict(list)  # measured and true

    def add(self, shot: Shot, track: Track) -> None:
        """Track one frame of the latest flight."""
        started = time.process_time()
        found = track(shot)
        self.seconds, self.frames = self.seconds + time.process_time() - started, self.frames + 1
        iou = box_iou(*np.broadcast_arrays(shot.boxes[:, None], found.xywhr[None]))
        self.flights[-1].update(shot.ids, found.id, np.where(iou >= 0.5, 1 - iou, np.nan))
        if (world := found.world) is None:
            return
        for true, row in zip(*np.nonzero(iou >= 0.5), strict=True):
            self.place_errors.append(abs(complex(world.x[row], world.y[row]) - shot.places[true]))
            key = len(self.flights), found.id[row]
            is_settled = shot.index - self._first_seen.setdefault(key, shot.index) >= _SETTLING_FRAMES
            if is_settled and shot.speeds[true] > _LEAST_SPEED and not np.isnan(world.speed[row]):
                self.speeds[key].append((world.speed[row], shot.speeds[true]))

    def figures(self) -> dict[str, float]:
        """Return the figures over all flights. Speed errors are shares of the true speed."""
        metrics = ["idf1", "num_switches", "num_unique_objects"]
        overall = motmetrics.metrics.create().compute_many(self.flights, metrics=metrics, generate_overall=True)
        figures = overall.loc["OVERALL"].to_dict() | {"ms_per_frame": 1000 * self.seconds / self.frames}
        if self.speeds:
            tracks = [np.array(pairs) for pairs in self.speeds.values()]
            measured, true = np.concatenate(tracks).T
            of_tracks = [abs(pairs[:, 0].mean() / pairs[:, 1].mean() - 1) for pairs in tracks]
            figures["frame_speed_error_median"] = np.median(abs(measured / true - 1))
            figures["frame_speed_error_95"] = np.percentile(abs(measured / true - 1), 95)
            figures["track_speed_error_median"] = np.median(of_tracks)
            figures["track_speed_error_95"] = np.percentile(of_tracks, 95)
            is_steady = [np.ptp(pairs[:, 1]) < 0.01 * pairs[0, 1] and len(pairs) > 1 for pairs in tracks]
            figures["steady_track_speed_error_95"] = np.percentile(np.compress(is_steady, of_tracks), 95)
            figures["place_error_95_m"] = np.percentile(self.place_errors, 95)
        return {name: round(float(value), 4) for name, value in figures.items()}


def measure(scenario: str, seeds: tuple[int, ...], baselines: tuple[str, ...]) -> dict[str, dict[str, float]]:
    """Return each tracker's figures in one scenario."""
    scores = {name: Score() for name in ("rstyolo", *baselines)}
    for seed in seeds:
        flight = Flight(SCENARIOS[scenario], seed)
        trackers = {"rstyolo": our_tracker(flight)} | {name: stock_tracker(name) for name in baselines}
        for score in scores.values():
            score.flights.append(motmetrics.MOTAccumulator(auto_id=True))
        for shot in flight.shots():
            for name, track in trackers.items():
                scores[name].add(shot, track)
    return {name: score.figures() for name, score in scores.items()}


def table(results: dict[str, dict[str, dict[str, float]]]) -> str:
    """Return the table of docs/video.md."""
    rows = []
    for scenario, trackers in results.items():
        cells = [f"{figures['idf1']:.3f} / {figures['num_switches']:.0f}" for figures in trackers.values()]
        ours = trackers["rstyolo"]
        errors = ("steady_track_speed_error_95", "track_speed_error_median", "track_speed_error_95")
        speeds = " / ".join(f"{ours[name]:.1%}" for name in errors)
        rows.append([scenario, f"{ours['num_unique_objects']:.0f}", *cells, speeds])
    return markdown(["Video", "Objects", *next(iter(results.values())), "Speed error"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tuning", action="store_true", help="our tracker alone; nothing is stored")
    tuning = parser.parse_args().tuning
    seeds, baselines = (TUNING_SEEDS, ()) if tuning else (REPORTED_SEEDS, BASELINES)
    with tempfile.TemporaryDirectory() as folder:
        os.environ.pop("ULTRALYTICS_API_KEY", None)
        os.environ.update(offline_environment(Path(folder)))
        results = {scenario: measure(scenario, seeds, baselines) for scenario in SCENARIOS}
    if not tuning:
        stored = {"cpu": processor(), "seeds": seeds, "scorer": f"motmetrics {motmetrics.__version__}"}
        (RESULTS / "tracking.json").write_text(json.dumps(stored | {"results": results}, indent=1) + "\n")
    print(table(results))


if __name__ == "__main__":
    main()
