import shutil
from pathlib import Path

import onnx
import pytest

from rstyolo import UserError
from rstyolo.export.destination import destination, staged
from rstyolo.export.formats import FORMATS
from rstyolo.utils.files import ASSETS
from tests.helpers import FIXTURES, run, write


def test_another_programs_export_beside_the_weights_is_not_replaced(model):
    shutil.copy(model, "best.pt")
    graph = onnx.load(FIXTURES / "v1.onnx")
    onnx.helper.set_model_props(graph, {"description": "trained on rstyolo/data.yaml", "task": "obb"})
    theirs = write("best.onnx", graph.SerializeToString()).read_bytes()
    with pytest.raises(UserError, match=r"would replace best\.onnx.*out=best-rstyolo\.onnx"):
        run("export", model="best.pt")
    assert Path("best.onnx").read_bytes() == theirs


@pytest.mark.parametrize("content", [b"", b"\x02\0\0\0{}rest", b"\x01\0\0\x007", b"\xff" * 5], ids=repr)
@pytest.mark.parametrize("name", FORMATS)
def test_no_format_replaces_a_users_file(name, content):
    suffix = FORMATS[name].suffix
    write(f"best{suffix}" if suffix.startswith(".") else f"best{suffix}/metadata.yaml", content)
    with pytest.raises(UserError, match="did not write"):
        destination(None, Path("best.pt"), FORMATS[name])


@pytest.mark.parametrize("name", ["onnx", "openvino", "torchscript"])
def test_an_earlier_export_is_replaced(exported, name):
    earlier = exported(format=name) if name != "onnx" else FIXTURES / "v1.onnx"
    assert destination(str(earlier), Path("best.pt"), FORMATS[name]) == earlier


def test_a_folder_keeps_the_users_files_and_loses_a_stale_second_stage():
    for name in ("notes.txt", "refiner.onnx", "model.bin"):
        write(f"best_ncnn_model/{name}", "old")
    with staged(Path("best_ncnn_model")) as scratch:
        write(scratch / "model.bin", "new")
    files = {path.name: path.read_text() for path in Path().rglob("*") if path.is_file()}
    assert files == {"notes.txt": "old", "model.bin": "new"}


def test_a_bundled_model_is_exported_into_the_current_folder():
    assert destination(None, ASSETS / "rst26n-hrsc.pt", FORMATS["ncnn"]) == Path("rst26n-hrsc_ncnn_model")
