from importlib import metadata

import torch

from rstyolo.backends import devices
from rstyolo.commands import checks


def test_it_reports_versions_devices_and_back_ends(capsys):
    checks.run()
    packages, _, rest = capsys.readouterr().out.partition("Devices")
    assert metadata.version("torch") in packages and metadata.version("ultralytics") in packages
    assert "cpu" in rest and "opens .onnx" in rest


def test_it_names_the_remedy_for_a_gpu_that_torch_was_not_built_for(monkeypatch, capsys):
    monkeypatch.setattr(devices, "nvidia_gpu_count", lambda: 1)
    monkeypatch.setattr(checks, "nvidia_gpu_count", lambda: 1)
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: False)
    checks.run()
    problems = capsys.readouterr().out.partition("Problems")[2]
    assert "torch on cuda:0" in problems and "without CUDA" in problems and "install" in problems


def test_it_notices_two_builds_of_one_package(monkeypatch, capsys):
    monkeypatch.setitem(checks._DISTRIBUTIONS, "onnxruntime", ("numpy", "pytest"))
    checks.run()
    assert "pip uninstall numpy pytest" in capsys.readouterr().out
