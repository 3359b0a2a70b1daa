"""The files of each format version must open, and give these boxes, in every later release. Never regenerate them."""

import json

import numpy as np
import onnx
import pytest
import torch

from rstyolo import Detector, UserError
from rstyolo.loading import cached_onnx
from tests.helpers import FIXTURES, run, write


@pytest.mark.parametrize("version", ["v1", "v2"])
@pytest.mark.parametrize(("suffix", "backend"), [(".pt", "torch"), (".pt", "auto"), (".onnx", "auto")])
def test_every_format_version_gives_the_same_boxes(version, suffix, backend):
    found = Detector(FIXTURES / f"{version}{suffix}", backend=backend, device="cpu")(FIXTURES / "v1.png")
    for column, wanted in json.loads((FIXTURES / f"{version}.json").read_text()).items():
        np.testing.assert_allclose(getattr(found, column), wanted, atol=0.01)


def test_a_newer_version_gets_a_clear_message():
    torch.save(torch.load(FIXTURES / "v1.pt", weights_only=True) | {"format_version": 99}, "new.pt")
    graph = onnx.load(FIXTURES / "v1.onnx")
    for entry in graph.metadata_props:
        entry.value = entry.value.replace('"format_version": 1', '"format_version": 99')
    onnx.save(graph, "new.onnx")
    for name in ("new.pt", "new.onnx"):
        with pytest.raises(UserError, match=r"format version 99.*upgrade rstyolo"):
            Detector(name)


@pytest.mark.parametrize("name", ["v1.pt", "v1.onnx"])
@pytest.mark.parametrize("length", [0, 100, 50_000])
def test_a_cut_file_is_named(name, length):
    with pytest.raises(UserError, match=f"{name} is damaged"):
        Detector(write(name, (FIXTURES / name).read_bytes()[:length]))


def test_a_changed_checkpoint_is_compiled_anew():
    content = torch.load(FIXTURES / "v1.pt", weights_only=True)
    for names in ("abcd", "efgh"):
        torch.save(content | {"card": content["card"] | {"names": tuple(names)}}, "a.pt")
        assert Detector("a.pt").names == tuple(names)


@pytest.mark.parametrize("damage", ["cut", "changed"])
def test_a_damaged_compiled_copy_is_made_anew(damage):
    wanted = Detector(FIXTURES / "v1.pt")(FIXTURES / "v1.png")
    copy = cached_onnx(FIXTURES / "v1.pt")
    content = copy.read_bytes()
    half = len(content) // 2
    copy.write_bytes(content[:half] if damage == "cut" else content[:half] + bytes(4000) + content[half + 4000 :])
    np.testing.assert_array_equal(Detector(FIXTURES / "v1.pt")(FIXTURES / "v1.png").xywhr, wanted.xywhr)


def test_the_bundled_model_finds_real_ships(real_data):
    metrics = run("val", model="rst26n-hrsc.pt", data=real_data / "hrsc/official.yaml", plots=False).metrics
    assert metrics.map50 > 0.93 and metrics.map > 0.73 and np.degrees(metrics.mae_theta) < 0.72
