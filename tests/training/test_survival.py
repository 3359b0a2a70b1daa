"""Runs that are killed, extended or starved."""

import errno
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch

from rstyolo.training.step import TrainStep
from rstyolo.utils.errors import UserError, user_errors
from rstyolo.utils.files import new_run_folder
from tests.helpers import TINY, command, run, write

FOLDER = Path("runs/obb/train")
LAST = FOLDER / "weights/last.pt"


def epochs(folder=FOLDER):
    return [int(line.split(",")[0]) for line in (folder / "results.csv").read_text().splitlines()[1:]]


def same_weights(*paths):
    first, second = (torch.load(path, weights_only=True)["training"]["learner"]["model"] for path in paths)
    return all(torch.equal(first[name], second[name]) for name in first)


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.0005)


def test_the_seed_decides_the_weights(shapes):
    first, again, other = (run("train", data=shapes, seed=seed, **TINY).last for seed in (1, 1, 2))
    assert same_weights(first, again) and not same_weights(first, other)


def test_a_finished_run_is_extended_in_place(shapes):
    run("train", data=shapes, **TINY | {"epochs": 2})
    before = (FOLDER / "results.csv").read_text()
    assert run("train", resume=True, epochs=4).folder == FOLDER.absolute()
    assert epochs() == [1, 2, 3, 4] and (FOLDER / "results.csv").read_text().startswith(before)
    with pytest.raises(UserError, match="cannot change imgsz"):
        run("train", resume=True, imgsz=96)


def start(context, **keys):
    process = context.Process(target=run, args=("train",), kwargs=keys)
    process.start()
    return process


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
def test_twenty_kills_lose_nothing(shapes):
    context, rng = multiprocessing.get_context("forkserver"), np.random.default_rng(0)
    context.set_forkserver_preload(
        ["tests.helpers", "rstyolo.commands.train", "torch._dynamo"]
    )  # so that starts are quick
    keys = TINY | {"data": str(shapes), "epochs": 60, "val": False, "verbose": False}
    killed_in_a_save = 0
    for kill in range(20):
        stale = set(FOLDER.glob("weights/.partial-*"))
        process = start(context, **({"resume": True} if kill else keys))
        wait_for(lambda stale=stale: LAST.exists() and set(FOLDER.glob("weights/.partial-*")) - stale)
        time.sleep(rng.uniform(0, 0.1) * (kill % 2))
        process.kill()
        process.join()
        killed_in_a_save += bool(list(FOLDER.glob("weights/.partial-*")))
        assert process.exitcode == -signal.SIGKILL
    for process in (start(context, resume=True), start(context, name="calm", **keys)):
        process.join()
    assert killed_in_a_save and epochs() == list(range(1, 61)) and not list(FOLDER.rglob(".partial-*"))
    assert same_weights(LAST, "runs/obb/calm/weights/last.pt")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_a_run_to_resume(shapes, number):
    words = command("train", data=shapes, **TINY | {"epochs": 9999, "patience": 0})
    listening = lambda: signal.signal(signal.SIGINT, signal.default_int_handler)  # noqa: E731
    with subprocess.Popen(
        words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, preexec_fn=listening
    ) as job:
        wait_for((FOLDER / "results.csv").exists)
        job.send_signal(number)
        message = job.communicate()[1]
    assert job.returncode == 130 and "train resume" in message and "Traceback" not in message
    total = len(epochs()) + 2
    run("train", resume=True, epochs=total)
    assert epochs() == list(range(1, total + 1))


@pytest.mark.parametrize(("fault", "message"), [("disk", "No space left"), ("nan", "NaN in epoch 2")])
def test_a_full_disk_or_a_nan_keeps_the_last_good_weights(shapes, monkeypatch, fault, message):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    good = write("good.pt", run("train", data=shapes, **TINY).last.read_bytes())
    with monkeypatch.context() as patch, pytest.raises(UserError, match=message), user_errors():
        if fault == "disk":
            patch.setattr(os, "fsync", full)
        else:
            step = TrainStep.__call__
            patch.setattr(TrainStep, "__call__", lambda self, batch, _: step(self, batch, float("nan")))
        run("train", resume=True, epochs=3)
    assert same_weights(good, LAST) and epochs() == [1] and not list(FOLDER.rglob(".partial-*"))


def test_runs_started_at_once_get_their_own_folders():
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(lambda _: new_run_folder(None, "train", False), range(40)))) == 40
