"""Resuming after the data has moved, grown or changed."""

import shutil
from pathlib import Path

import pytest
import torch

from rstyolo.training.results import FITNESS
from rstyolo.utils.errors import UserError
from tests.helpers import run, write
from tests.training.runs import column, same, stored, train

pytestmark = pytest.mark.usefixtures("no_export")


def copy_images(shapes, split, folder):
    for kind in ("images", "labels"):
        shutil.copytree(shapes / kind / split, Path(folder, kind), dirs_exist_ok=True)
    write(Path(folder, "classes.txt"), "bar\nneedle\nsquare\narrow\n")


def listed(result, split):
    return [Path(line) for line in (result.folder / f"{split}.txt").read_text().splitlines()]


def names(result, split):
    return sorted(path.name for path in listed(result, split))


@pytest.mark.parametrize("data", ["old", "old/data.yaml"])
@pytest.mark.parametrize("key", ["path", "data"])
def test_data_with_splits_is_found_after_a_move(shapes, data, key, capsys):
    shutil.copytree(shapes, "old")
    train(data)
    Path("old").rename("new")
    assert column(run("train", resume=True, epochs=2, **{key: "new"}), "epoch") == [1, 2]
    assert column(run("train", resume=True, epochs=3), "epoch") == [1, 2, 3]
    assert "has changed" not in capsys.readouterr().err


@pytest.mark.parametrize("key", ["path", "data"])
def test_a_split_that_the_run_made_moves_with_the_data_and_the_run(shapes, key, capsys):
    copy_images(shapes, "train", "old")
    held_out = names(train("old"), "val")
    Path("old").rename("new")
    Path("runs").rename("copied")
    with pytest.raises(UserError, match="say where it lies with path="):
        run("train", resume=True, project="copied/obb", epochs=2)
    run("train", resume=True, project="copied/obb", epochs=2, **{key: "new"})
    result = run("train", resume=True, project="copied/obb", epochs=3)
    assert names(result, "val") == held_out and all(path.exists() for path in listed(result, "val"))
    assert column(result, "epoch") == [1, 2, 3] and "has changed" not in capsys.readouterr().err


def test_a_wrong_path_leaves_the_run_as_it_was(shapes):
    copy_images(shapes, "train", "set")
    first = train("set")
    before = listed(first, "val")
    with pytest.raises(UserError, match="is missing"):
        run("train", resume=True, epochs=2, path="runs")
    assert listed(first, "val") == before


def test_new_images_join_the_training_side_of_a_split_that_the_run_made(shapes):
    copy_images(shapes, "train", "set")
    held_out = names(train("set"), "val")
    copy_images(shapes, "val", "set")
    result = run("train", resume=True, epochs=2, data="set")
    assert names(result, "val") == held_out and len(listed(result, "train")) == 28 - len(held_out)


def edit_state(last, edit):
    content = stored(last)
    edit(content["training"])
    torch.save(content, last)


def test_scores_of_another_validation_set_do_not_decide_the_best(shapes, capsys):
    shutil.copytree(shapes, "set")
    first = train("set")
    edit_state(first.last, lambda state: state["best"].update(best_fitness=0.99))
    best = stored(first.best)["weights"]
    run("train", resume=True, epochs=2)
    assert same(stored(first.best)["weights"], best)

    Path("set/images/val/val0.png").unlink()
    Path("set/labels/val/val0.txt").unlink()
    run("train", resume=True, epochs=3)
    assert stored(first.last)["training"]["best"]["best_fitness"] < 0.1
    assert "validation set has changed" in capsys.readouterr().err


def test_a_good_best_survives_a_change_of_the_validation_set(shapes, model):
    shutil.copytree(shapes, "set")
    first = train("set", model=model, imgsz=128, lr0=1e-4)
    best = stored(first.best)["weights"]
    Path("set/images/val/val0.png").unlink()
    Path("set/labels/val/val0.txt").unlink()
    ruined = run("train", resume=True, epochs=2, lr0=3)
    assert column(ruined, FITNESS)[1] < 0.1 and same(stored(ruined.best)["weights"], best)


def test_a_run_of_the_first_release_resumes(shapes):
    def as_released(state):
        del state["best"], state["learner"]["scaler"]

    first = train(shapes)
    edit_state(first.last, as_released)
    assert column(run("train", resume=True, epochs=2, amp="float16"), "epoch") == [1, 2]
