"""GPUs are played by stand-ins for the driver and for torch's own answers."""

from types import SimpleNamespace

import pytest
import torch

from rstyolo import Detector, UserError, loading
from rstyolo.backends import devices
from rstyolo.backends.exported import ExportedBackend
from rstyolo.options.detect import DetectOptions
from tests.helpers import FIXTURES


@pytest.fixture
def machine(monkeypatch):
    def set_up(built=True, available=True, capability=(7, 5), architectures=("sm_75", "sm_80", "compute_120")):
        for module in devices, loading:
            monkeypatch.setattr(module, "nvidia_gpu_count", lambda: 1)
        monkeypatch.setattr(torch.version, "cuda", "13.0" if built else None)
        monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: built)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: built and available)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: int(built and available))
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "GTX 1080")
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: list(architectures))

    return set_up


@pytest.mark.parametrize(
    ("fault", "cause"),
    [({"built": False}, "without CUDA"), ({"available": False}, "driver"), ({"capability": (6, 1)}, "no kernels.*6.1")],
)
def test_an_unusable_gpu_is_refused_by_name_and_otherwise_reported(machine, capsys, fault, cause):
    machine(**fault)
    with pytest.raises(UserError, match=f"device=0 .*{cause}"):
        devices.torch_device("0")
    assert devices.torch_device(None).type == "cpu"
    assert "install" in capsys.readouterr().err
    assert "torch on cuda:0" in devices.gpu_problems()


@pytest.mark.parametrize("capability", [(7, 5), (8, 6), (12, 1), (13, 0)])
def test_a_card_is_used_if_kernels_of_its_family_or_ptx_serve_it(machine, capability):
    machine(capability=capability)
    assert devices.torch_device(None) == torch.device("cuda:0")


def test_with_a_cpu_only_torch_a_checkpoint_takes_the_fast_cpu_path(machine, model, capsys):
    machine(built=False)
    assert isinstance(loading.load_backend(model, DetectOptions()), ExportedBackend)
    assert "without CUDA" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("kind", "platform", "channels_last"),
    [("cpu", "win32", True), ("cuda", "linux", True), ("cuda", "win32", False), ("mps", "darwin", False)],
)
def test_channels_last_is_used_only_where_it_is_safe(monkeypatch, kind, platform, channels_last):
    monkeypatch.setattr(devices, "sys", SimpleNamespace(platform=platform))
    assert (devices.memory_format(torch.device(kind)) == torch.channels_last) == channels_last


@pytest.mark.skipif(devices.nvidia_gpu_count() > 0, reason="needs a machine without a GPU")
@pytest.mark.parametrize("name", ["v1.pt", "v1.onnx"])
def test_a_missing_gpu_is_an_error(name):
    with pytest.raises(UserError, match="device=0 is not available"):
        Detector(FIXTURES / name, device=0)
