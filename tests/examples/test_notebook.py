import json
import shlex
import sys
from pathlib import Path
from types import SimpleNamespace

from rstyolo.cli import main
from tests.helpers import ROOT


def test_the_notebook_goes_from_labels_to_an_exported_model(shapes, model, monkeypatch):
    shown = []
    monkeypatch.setitem(sys.modules, "IPython.display", SimpleNamespace(display=shown.append))
    cells = json.loads((ROOT / "examples/labels_to_export.ipynb").read_text("utf-8"))["cells"]
    names = {}
    for cell in cells:
        source, tags = "".join(cell["source"]), cell["metadata"].get("tags", [])
        if cell["cell_type"] != "code" or "install" in tags:
            continue
        if source.startswith("!"):
            monkeypatch.setattr(sys, "argv", shlex.split(source[1:].format(**names)))
            main()
        else:
            exec(source.replace("epochs=EPOCHS", "epochs=EPOCHS, refine_steps=2"), names)
        if "parameters" in tags:
            names |= {"DATA": shapes.as_posix(), "MODEL": model, "IMGSZ": 128, "EPOCHS": 1}
    assert len(shown) == 2 and Path(names["exported"]).name == "best.onnx"
    assert names["scores"].map50 > 0.3 and len(names["detections"]) > 0
