import shutil
from pathlib import Path

import pytest
import torch

from rstyolo import RSTYOLO, Detector, UserError
from tests.helpers import FIXTURES, TINY, python

IMAGE = FIXTURES / "v1.png"


@pytest.fixture
def own(model):
    return RSTYOLO(shutil.copy(model, "own.pt"))


def silence(module):
    """Make every score nearly zero, by an edit that torch's own version counters miss."""
    for name in module.class_layer_keys():
        module.get_parameter(name).data.fill_(-20 if name.endswith("bias") else 0)


def rename_in_place(model):
    model.names[0] = "boat"


def rename_by_assignment(model):
    model.names = ["boat", *list(model.names.values())[1:]]


def rename_on_the_module(model):
    model.model.names = model.names | {0: "boat"}


@pytest.mark.parametrize("rename", [rename_in_place, rename_by_assignment, rename_on_the_module])
def test_a_new_name_reaches_results_files_copies_and_exports(own, model, shapes, rename):
    rename(own)
    result = own(shapes / "images/val", save_csv=True)[0]
    assert result.names[0] == "boat" and "boat" in Path(result.save_dir, "predictions.csv").read_text("utf-8")
    own.save("copy.pt")
    exported = own.export()
    assert Detector(exported).names[0] == RSTYOLO("copy.pt").model.names[0] == "boat"
    assert Path(exported).resolve() == Path("own.onnx").resolve()
    assert Path("own.pt").read_bytes() == Path(model).read_bytes()


def test_names_must_cover_every_class(own):
    own.names = {0: "boat"}
    with pytest.raises(UserError, match="keys 0 to 3"):
        own(IMAGE)


def test_later_calls_use_weights_that_were_edited(own):
    assert len(own(IMAGE)[0]) > 0
    silence(own.model)
    assert len(own(IMAGE)[0]) == 0


def test_fusing_keeps_earlier_edits_and_can_be_saved(own):
    silence(own.model)
    own.fuse().save("copy.pt")
    assert len(own(IMAGE)[0]) == len(RSTYOLO("copy.pt")(IMAGE)[0]) == 0


def test_a_module_that_no_checkpoint_can_hold_is_refused(own):
    own.model.model[0] = torch.nn.Conv2d(3, 8, 3, 2, 1)
    with pytest.raises(UserError, match="were changed"):
        own(IMAGE)


def test_load_replaces_edited_weights(own, model):
    silence(own.model)
    assert torch.equal(own.load(model)(IMAGE)[0].obb.data, RSTYOLO(model)(IMAGE)[0].obb.data)


def test_an_untrained_yaml_can_be_saved_but_does_not_predict():
    untrained = RSTYOLO(TINY["model"])
    untrained.save("random.pt")
    assert RSTYOLO("random.pt").info() == untrained.info()
    with pytest.raises(UserError, match="without weights"):
        untrained(IMAGE)


def test_an_export_says_that_it_has_no_module():
    exported = RSTYOLO(FIXTURES / "v1.onnx")
    assert exported.model == str(FIXTURES / "v1.onnx") and not hasattr(exported, "parameters")
    with pytest.raises(UserError, match="is an export"):
        exported.info()


def test_overrides_skip_other_modes_but_not_mistakes(own):
    own.overrides["epochs"] = 3
    assert len(own(IMAGE)[0]) > 0
    own.overrides["cnof"] = 0.5
    with pytest.raises(UserError, match="Did you mean conf"):
        own(IMAGE)


def test_an_event_that_never_happens_is_refused(own):
    with pytest.raises(UserError, match="Did you mean on_train_epoch_end"):
        own.add_callback("on_train_epochs_end", print)


def test_an_export_is_scored_without_torch_and_the_process_is_left_alone(shapes):
    code = f"""
import os, signal, sys
import cv2, numpy, rstyolo.backends
from rstyolo import YOLO
def state():
    return dict(os.environ), signal.getsignal(signal.SIGTERM), numpy.get_printoptions()
metrics = YOLO({str(FIXTURES / "v1.onnx")!r}).val(data={str(shapes)!r}, plots=False, verbose=False)
print(metrics.map50 > 0.3, "torch" in sys.modules)
import torch
before = state()
print(abs(metrics.box.map50 - metrics.map50) < 1e-9, state() == before)
"""
    assert python(code).splitlines() == ["True False", "True True"]


def test_boxes_that_a_callback_removes_are_not_saved(own):
    def keep_best(predictor):
        predictor.results[0] = predictor.results[0][:1]

    own.add_callback("on_predict_postprocess_end", keep_best)
    result = own(IMAGE, save_txt=True)[0]
    assert len(result) == len(Path(result.save_dir, "labels/v1.txt").read_text().splitlines()) == 1


def test_a_callback_cannot_change_a_key_without_effect(own):
    own.add_callback("on_predict_start", lambda predictor: setattr(predictor.args, "save", True))
    with pytest.raises(UserError, match="give it when you start"):
        own(IMAGE)


def test_a_call_that_would_replace_a_file_gets_a_new_folder(own):
    assert own(IMAGE, save=True)[0].save_dir != own(IMAGE, save=True, conf=0.9)[0].save_dir
