"""Train rstyolo in a process of its own, and time it as ``peer.py`` times the peer."""

import argparse
import json
import threading
import time
from pathlib import Path
from typing import Any

from rstyolo.commands import train
from rstyolo.options.parse import parse_options
from rstyolo.options.train import TrainOptions


def _watch(results: Path, seconds: list[float]) -> None:
    """Note the processor time at the end of each epoch. Unlike the clock's, it does not depend on other jobs."""
    while True:
        if results.exists() and len(results.read_text().splitlines()) > len(seconds) + 1:
            seconds.append(time.process_time())
        time.sleep(0.25)


def train_timed(data: str, out: Path, settings: dict[str, Any]) -> None:
    """Write ``out/train`` and ``out/seconds.json``."""
    seconds: list[float] = []
    threading.Thread(target=_watch, args=(out / "train/results.csv", seconds), daemon=True).start()
    place = {"data": data, "project": out, "name": "train", "exist_ok": True, "device": "cpu", "plots": False}
    train.run(parse_options(TrainOptions, place | settings))
    time.sleep(0.5)
    (out / "seconds.json").write_text(json.dumps(seconds))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("out", type=Path)
    parser.add_argument("settings", type=json.loads)
    arguments = parser.parse_args()
    train_timed(arguments.data, arguments.out, arguments.settings)
