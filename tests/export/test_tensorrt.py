"""TensorRT is played by a stand-in with its interface, whose engine is the ONNX graph and whose GPU is the CPU.

This tests our side alone. ``make gpu-check`` builds and runs a real engine.
"""

import ctypes
import sys
from contextlib import nullcontext
from importlib import import_module
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from rstyolo import Detector, UserError
from rstyolo.backends.devices import nvidia_gpu_count
from rstyolo.backends.onnxruntime import OnnxSession
from tests.export.samples import IMAGE, assert_same
from tests.helpers import run

TENSORS = ("orientation", "images", "output0")  # in no helpful order


def memory(address, shape):
    return np.ctypeslib.as_array(ctypes.cast(address, ctypes.POINTER(ctypes.c_float)), shape)


class Context:
    def __init__(self, graph, builder):
        self.session, self.builder = OnnxSession(graph), builder

    def set_input_shape(self, name, shape):
        self.shape, profile = shape, self.builder.profile
        if not profile:
            return list(shape) == self.session.first_input.shape
        return bool(np.less_equal(profile["min"], shape).all() and np.less_equal(shape, profile["max"]).all())

    def get_tensor_shape(self, name):
        return self.session(np.zeros(self.shape, np.float32))[name].shape

    def execute_v2(self, bindings):
        addresses = dict(zip(TENSORS, bindings, strict=True))
        for name, values in self.session(memory(addresses["images"], self.shape)).items():
            memory(addresses[name], values.shape)[:] = values
        return True


class Builder:
    def __init__(self):
        self.flags, self.limits, self.profile = {"TF32"}, {}, {}

    def create_network(self, flags):
        return SimpleNamespace(strongly_typed=flags == 2)

    def create_optimization_profile(self):
        shapes = {}
        return SimpleNamespace(shapes=shapes, set_shape=lambda name, **given: shapes.update(given))

    def create_builder_config(self):
        return SimpleNamespace(
            clear_flag=self.flags.remove,
            set_memory_pool_limit=self.limits.__setitem__,
            add_optimization_profile=lambda profile: self.profile.update(profile.shapes),
        )

    def build_serialized_network(self, network, config):
        assert network.strongly_typed and not self.flags
        return memoryview(b"engine" + network.graph)

    def deserialize_cuda_engine(self, engine):
        if not engine.startswith(b"engine"):
            return None
        return SimpleNamespace(
            num_io_tensors=len(TENSORS),
            get_tensor_name=TENSORS.__getitem__,
            create_execution_context=lambda: Context(engine.removeprefix(b"engine"), self),
        )


@pytest.fixture
def builder(monkeypatch):
    builder = Builder()
    stand_in = SimpleNamespace(
        __spec__=ModuleSpec("tensorrt", None),
        Logger=type("Logger", (str,), {"WARNING": "warning"}),
        Builder=lambda logger: builder,
        Runtime=lambda logger: builder,
        OnnxParser=lambda network, logger: SimpleNamespace(parse=lambda graph: not setattr(network, "graph", graph)),
        NetworkDefinitionCreationFlag=SimpleNamespace(STRONGLY_TYPED=1),
        BuilderFlag=SimpleNamespace(TF32="TF32"),
        MemoryPoolType=SimpleNamespace(WORKSPACE="workspace"),
    )
    monkeypatch.setitem(sys.modules, "tensorrt", stand_in)
    for name in ("rstyolo.backends.tensorrt", "rstyolo.export.tensorrt"):
        monkeypatch.setattr(import_module(name), "tensorrt", stand_in)
    yield builder
    for package in ("rstyolo.backends", "rstyolo.export"):  # a test with the real TensorRT must import them afresh
        del sys.modules[f"{package}.tensorrt"]
        delattr(sys.modules[package], "tensorrt")


@pytest.fixture
def gpu(builder, monkeypatch):
    monkeypatch.setattr("rstyolo.backends.tensorrt.on_gpu", lambda device: nullcontext(torch.device("cpu")))
    return builder


def test_an_engine_is_built_checked_and_loaded_again_with_both_stages(two_stage, gpu):
    path = run("export", model=two_stage, format="engine", out="out", workspace=2)
    assert path == Path("out/v2.engine") and gpu.limits == {"workspace": 2**31}
    assert_same(Detector(path)(IMAGE), Detector(two_stage)(IMAGE))
    path.write_bytes(path.read_bytes().replace(b"}engine", b"}version"))
    with pytest.raises(UserError, match="export it again on this machine"):
        Detector(path)


def test_a_dynamic_engine_gets_only_inputs_within_its_profile(two_stage, gpu):
    path = run("export", model=two_stage, format="engine", out="out", dynamic=True, batch=2, half=True)
    for found in Detector(path, imgsz=160, batch=5, conf=0.5).stream([IMAGE] * 5):
        assert_same(found, Detector(two_stage, imgsz=160, conf=0.5)(IMAGE), 0.5)
    with pytest.raises(UserError, match="larger imgsz"):
        Detector(path, imgsz=512)(IMAGE)


@pytest.mark.skipif(nvidia_gpu_count() > 0, reason="needs a machine without a GPU")
def test_without_a_gpu_no_engine_is_written(model, builder):
    with pytest.raises(UserError, match="needs an NVIDIA GPU"):
        run("export", model=model, format="engine", out="a.engine")
    assert not list(Path().iterdir())
