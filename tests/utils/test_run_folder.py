import os
import shutil
from pathlib import Path

import pytest

from rstyolo.utils.errors import UserError
from rstyolo.utils.run_folder import RECORD, recording, run_folder
from tests.helpers import write

WRITES = ("metrics.json", "*.png", "labels/*.txt")


def run_writing(*names, writes=WRITES, **keys):
    with run_folder(".", "run", True, writes, **keys) as folder:
        for name in names:
            write(folder / name, "ours")


def contents():
    return {path.relative_to("run").as_posix(): path.read_text() for path in Path("run").rglob("[!.]*.*")}


@pytest.mark.parametrize("name", ["labels/a.txt", "labels/A.TXT", "metrics.json"])
def test_a_users_file_in_the_way_stops_the_run_before_anything_changes(name):
    run_writing("plot.png")
    write(f"run/{name}", "mine")
    with pytest.raises(UserError, match=f"{name}.*did not write"):
        run_writing("labels/a.txt")
    assert contents() == {"plot.png": "ours", name: "mine"}


def test_an_output_that_the_user_corrected_is_the_users():
    run_writing("labels/a.txt")
    write("run/labels/a.txt", "mine")
    with pytest.raises(UserError, match="changed since"):
        run_writing("labels/a.txt")


def test_a_link_to_the_users_labels_is_not_written_through():
    write("dataset/a.txt", "mine")
    Path("run").mkdir()
    Path("run/labels").symlink_to(Path("dataset").absolute())
    with pytest.raises(UserError, match=r"a\.txt"):
        run_writing("labels/a.txt")


def test_reuse_deletes_our_stale_outputs_and_keeps_all_else():
    run_writing("weights/best.pt", writes=["weights/*.pt"])
    run_writing("old.png", "labels/a.txt", "needed.png")
    for name in ("notes.txt", "photos/a.png", "labels/b.txt"):
        write(f"run/{name}", "mine")
    shutil.copytree(Path("run").rename("moved"), "run", copy_function=shutil.copy)  # new file times
    run_writing("new.png", writes=["*.png"], outdates=WRITES, reads=[Path("run/needed.png")])
    assert set(contents()) == {"weights/best.pt", "notes.txt", "photos/a.png", "labels/b.txt", "needed.png", "new.png"}


def test_a_run_without_a_record_is_reused_and_its_files_are_kept():
    write("run/metrics.json", '{"mae_theta": 0}')
    write("run/labels/a.txt", "perhaps corrected")
    write("run/b.jpg", "of another source")
    run_writing("metrics.json")
    assert contents()["earlier/labels/a.txt"] == "perhaps corrected" and contents()["metrics.json"] == "ours"
    assert not Path("run/labels").exists()
    run_writing("b.jpg", writes=["b.jpg"])
    assert contents()["earlier/b.jpg"] == "of another source"


def test_a_killed_run_is_reused_but_older_files_stay_the_users():
    run_writing("plot.png")
    record = Path("run", RECORD)
    record.write_text(record.read_text()[:-10])
    run_writing("new.png")
    assert set(contents()) == {"earlier/plot.png", "new.png"}
    os.utime(write("run/metrics.json", "mine"), (0, 0))
    with pytest.raises(UserError, match=r"metrics\.json"):
        run_writing("new.png")


def test_a_resumed_run_records_its_files():
    write("run/plot.png", "first part")
    with recording(Path("run"), WRITES):
        write("run/metrics.json", "second part")
    run_writing()
    assert contents() == {}


def test_a_run_that_fails_at_once_leaves_no_folder():
    with pytest.raises(UserError), run_folder(".", "run", False, WRITES):
        raise UserError("no")
    assert not Path("run").exists()
