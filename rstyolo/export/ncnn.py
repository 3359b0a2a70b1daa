"""ncnn's format, through its converter pnnx."""

import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pnnx
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from rstyolo.backends.stored_metadata import write_folder_properties
from rstyolo.export.conversion import Conversion, Packed, tracing
from rstyolo.export.onnx import with_refiner
from rstyolo.utils.errors import UserError


def _is_positive(values: Tensor) -> Tensor:
    return values.clamp(0, 1).ceil()


_ARITHMETIC: dict[str, Callable[..., Tensor]] = {
    "lt": lambda a, b: _is_positive(b - a),
    "ge": lambda a, b: 1 - _is_positive(b - a),
    "where": lambda condition, a, b: condition * a + (1 - condition) * b,
    "ones_like": lambda a: a * 0 + 1,  # a constant output would get a wrong shape
    "mul": lambda a, b: a**2 if a is b else a * b,  # pnnx can crash on a tensor that is multiplied by itself
}


class _ArithmeticOnly(TorchFunctionMode):
    """ncnn has no comparisons. While this mode is on, those of the head's geometry are traced as arithmetic."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return _ARITHMETIC.get(func.__name__, func)(*args, **(kwargs or {}))


def write(conversion: Conversion, path: Path) -> None:
    """Write a folder with the model's .param and .bin files. With ``half``, the weights are stored in float16."""
    network, example = Packed(conversion.model.for_inference()).eval(), conversion.example()
    arguments = [f"inputshape=[{','.join(map(str, example.shape))}]", f"fp16={int(conversion.exported.settings.half)}"]
    with tempfile.TemporaryDirectory() as folder:
        with tracing(), _ArithmeticOnly():
            traced = torch.jit.trace(network, example, check_trace=False)
            Path(folder, "model.pt").write_bytes(traced.save_to_buffer())
        # The program itself: its Python wrapper ignores failures, and fills the terminal with each pass.
        done = subprocess.run([pnnx.EXEC_PATH, "model.pt", *arguments], cwd=folder, capture_output=True, check=False)
        if done.returncode:
            raise UserError(f"pnnx could not convert this model (exit code {done.returncode}); use format=onnx")
        path.mkdir()
        for name in ("model.ncnn.param", "model.ncnn.bin"):
            shutil.move(Path(folder, name), path / name)
    write_folder_properties(path, with_refiner(conversion).to_properties())
