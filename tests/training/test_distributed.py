import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import torch

from rstyolo.utils.errors import UserError
from tests.helpers import TINY, blank, command, run, write
from tests.training.runs import column, same, train


def test_two_processes_give_the_metrics_of_one(model, shapes):
    handler = signal.getsignal(signal.SIGTERM)
    result = train(shapes, model=model, imgsz=128, device="cpu,cpu", lr0=1e-4)
    alone = run("val", model=result.best, data=shapes, backend="torch", plots=False).metrics
    assert result.metrics.map == pytest.approx(alone.map, abs=1e-6) and alone.map > 0.2
    assert column(result, "epoch") == [1] and signal.getsignal(signal.SIGTERM) == handler


def test_one_ranks_overflow_and_empty_batch_keep_all_equal_and_its_failure_ends_all(shapes, capfd):
    for split, name in (("train", "val0"), ("val", "val1")):
        write(f"set/images/{split}/{name}.png", (shapes / f"images/val/{name}.png").read_bytes())
        write(f"set/labels/{split}/{name}.txt", (shapes / f"labels/val/{name}.txt").read_bytes())
    write("set/images/train/empty.png", blank(64, 64))

    def overflow_once(trainer):
        write(f"pid{trainer.world.rank}", str(os.getpid()))
        torch.save(dict(trainer.model.named_parameters()), f"start{trainer.world.rank}.pt")
        factors = iter([float("inf")] if trainer.world.rank else [])
        trainer.model.model[1].conv.register_forward_hook(lambda layer, inputs, output: output * next(factors, 1))

    def save(trainer):
        torch.save(dict(trainer.model.named_parameters()), f"end{trainer.world.rank}.pt")

    def fail_while_the_other_waits(trainer):
        if trainer.epoch == 2 and trainer.world.rank == 1:
            raise UserError("the second GPU fell off the bus")

    callbacks = {
        "on_train_start": overflow_once,
        "on_train_epoch_end": save,
        "on_train_batch_start": fail_while_the_other_waits,
    }
    with pytest.raises(UserError, match=r"^the second GPU fell off the bus$"):
        train("set", callbacks, device="cpu,cpu", batch=2, epochs=5, amp="float16")

    assert same(torch.load("end0.pt"), torch.load("end1.pt"))
    assert not same(torch.load("start0.pt"), torch.load("end0.pt"))
    assert not any(psutil.pid_exists(int(Path(f"pid{rank}").read_text())) for rank in (0, 1))
    assert "Traceback" not in capfd.readouterr().err


COUNTING_TILES = """
import atexit
import os
from pathlib import Path
from rstyolo.cli import main

replace = os.replace

def counted(source, target):
    replace(source, target)
    if "tiles" in str(target):
        with open("cut.txt", "a") as log:
            log.write(f"{target}\\n")

def check_threads():
    names = [path.read_text() for path in Path("/proc/self/task").glob("*/comm")]
    if any("gloo" in name for name in names):  # now and then, they abort the process as it exits
        os._exit(3)

os.replace = counted
atexit.register(check_threads)
main()
"""


def test_under_torchrun_each_tile_is_cut_once_and_no_thread_outlives_the_run(shapes, tmp_path):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--local-addr=127.0.0.1"]
    launcher += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", write("rank.py", COUNTING_TILES)]
    words = command("train", data=shapes, tile=128, **TINY)[3:]
    environment = os.environ | {"RSTYOLO_CACHE": str(tmp_path / "cache")}
    if sys.platform == "linux":
        environment["GLOO_SOCKET_IFNAME"] = "lo"
    subprocess.run([*launcher, *words], check=True, timeout=300, env=environment)
    cut = Path("cut.txt").read_text().splitlines()
    assert len(set(cut)) == len(cut) >= 16 and Path("runs/obb/train/metrics.json").exists()
