import pytest
import torch

from rstyolo import RSTYOLO, UserError
from rstyolo.models.architecture import read_architecture
from rstyolo.models.checkpoint import read_checkpoint
from rstyolo.options.train import BASE_WEIGHTS, TrainOptions
from rstyolo.training.start import starting_point
from rstyolo.utils.files import ASSETS
from tests.helpers import run

pytestmark = pytest.mark.usefixtures("no_export")
SHORT = {"imgsz": 128, "epochs": 8, "batch": 4, "val": False, "plots": False, "device": "cpu", "refine": False}


def test_the_file_is_small_has_both_stages_and_is_the_network_of_its_yaml():
    base = read_checkpoint(ASSETS / BASE_WEIGHTS)
    assert (ASSETS / BASE_WEIGHTS).stat().st_size < 8e6 and base.refiner_layers and base.training is None
    assert base.architecture == read_architecture("rst-lite.yaml")


def test_the_default_start_learns_from_few_images_what_random_weights_do_not(shapes):
    base, random = (run("train", data=shapes, **SHORT, **keys).metrics for keys in ({}, {"pretrained": False}))
    assert base.map > random.map + 0.2


def test_its_classes_and_its_input_size_are_not_inherited():
    weights, inherited = starting_point(TrainOptions())
    assert weights.tensors and not weights.names and weights.source is None and not inherited


def test_pretrained_weights_without_a_model_go_into_the_stock_body():
    weights, inherited = starting_point(TrainOptions(pretrained="rst26n-hrsc.pt"))
    assert inherited == {"model": "rst26n.yaml"} and weights.architecture == read_architecture("rst26n.yaml")
    given = read_checkpoint(ASSETS / "rst26n-hrsc.pt").tensors
    assert torch.equal(weights.tensors["model.0.conv.weight"], given["model.0.conv.weight"])


def test_a_frozen_detector_gets_the_bases_second_stage_to_start_from(model, shapes):
    keys = {"model": model, "data": shapes, "plots": False, "device": "cpu"}
    refined = run("train", **keys, refine="only", refine_steps=1).metrics
    assert refined.map > run("val", **keys, backend="torch").metrics.map + 0.05
    with pytest.raises(UserError, match="refine=only needs model="):
        run("train", data=shapes, refine="only")


def test_a_model_object_without_a_name_resumes_the_latest_run(shapes):
    RSTYOLO().train(data=shapes, **SHORT | {"imgsz": 64, "epochs": 1})
    model = RSTYOLO()
    model.train(resume=True, epochs=2)
    assert len((model.save_dir / "results.csv").read_text().splitlines()) == 3
