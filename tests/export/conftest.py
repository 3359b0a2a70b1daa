from dataclasses import replace
from pathlib import Path

import pytest
import torch

from rstyolo import Detector
from rstyolo.models.checkpoint import load_model, save_checkpoint
from rstyolo.models.refiner import Refiner
from rstyolo.structures.metadata import RefinerSettings
from tests.export.samples import IMAGE, TILTED_CAMERA
from tests.helpers import run, write


@pytest.fixture(scope="session")
def two_stage(model, tmp_path_factory):
    """A tiny model of shapes that has a second stage, and headings."""
    network, meta = load_model(Path(model))
    count = len(meta.names)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        network.refiner = Refiner(count)
        for layer in network.refiner.geometry, network.refiner.quality:
            torch.nn.init.normal_(layer.weight, std=0.2)
    ones = (1.0,) * count
    settings = RefinerSettings((1, 4), ones, ones, (0.2,) * count, ones, True, ((0, 0), (0.1, 0.05)))
    path = tmp_path_factory.mktemp("model") / "v2.pt"
    save_checkpoint(path, network.eval(), replace(meta, refiner=settings))
    moved = Detector(path)(IMAGE).xywhr[0] - Detector(path, refine=False)(IMAGE).xywhr[0]
    assert abs(moved).max() > 0.2, "or no test here could tell whether the second stage ran"
    return str(path)


@pytest.fixture(scope="session")
def exported(two_stage, tmp_path_factory):
    """Exports the model with some keys, once for all tests."""
    paths = {}

    def export(**keys):
        if str(keys) not in paths:
            paths[str(keys)] = run("export", model=two_stage, out=tmp_path_factory.mktemp("export"), **keys)
        return paths[str(keys)]

    return export


@pytest.fixture(scope="session")
def calibration(tmp_path_factory):
    return str(write(tmp_path_factory.mktemp("camera") / "calibration.yaml", TILTED_CAMERA))
