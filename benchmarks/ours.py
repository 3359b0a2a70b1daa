"""Train rstyolo in a process of its own, and time it as ``peer.py`` times the baseline."""

import argparse
import json
import time
from pathlib import Path
from typing import Any

from rstyolo.commands import train
from rstyolo.options.parse import parse_options
from rstyolo.options.train import TrainOptions
from rstyolo.utils.allocator import keep_freed_memory


def train_timed(data: str, out: Path, settings: dict[str, Any]) -> None:
    """Write ``out/train``, and ``out/seconds.json``: the CPU time after each epoch, which other jobs do not change."""
    keep_freed_memory()
    seconds: list[float] = []
    place = {"data": data, "project": out, "name": "train", "exist_ok": True, "device": "cpu", "plots": False}
    callbacks = {"on_fit_epoch_end": [lambda _: seconds.append(time.process_time())]}
    train.run(parse_options(TrainOptions, place | settings), callbacks)
    (out / "total_seconds.json").write_text(json.dumps(time.process_time()))
    (out / "seconds.json").write_text(json.dumps(seconds))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("out", type=Path)
    parser.add_argument("settings", type=json.loads)
    arguments = parser.parse_args()
    train_timed(arguments.data, arguments.out, arguments.settings)
