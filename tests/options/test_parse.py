from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import pytest

from rstyolo.options.base import key
from rstyolo.options.parse import parse_options
from rstyolo.utils.errors import UserError


@dataclass(frozen=True, kw_only=True)
class ToyOptions:
    name: str | None = key(None, help="")
    device: str | None = key(None, help="")
    epochs: int = key(100, help="", low=1)
    conf: float = key(0.25, help="", low=0, high=1)
    half: bool = key(False, help="")
    resume: bool | str = key(False, help="")
    classes: tuple[int, ...] | None = key(None, help="", low=0)
    loggers: tuple[str, ...] = key((), help="")
    imgsz: int | tuple[int, int] | None = key(None, help="")
    amp: bool | Literal["float16"] = key(True, help="")
    ap: Literal["area", "voc07"] = key("area", help="")
    given: frozenset[str] = frozenset()


@pytest.mark.parametrize(
    ("name", "given", "expected"),
    [
        ("name", "007", "007"),
        ("name", "true", "true"),
        ("name", "None", None),
        ("name", Path("a/b"), "a/b"),
        ("device", 0, "0"),
        ("device", None, None),
        ("device", "[0, 1]", "0,1"),
        ("device", [0, 1], "0,1"),
        ("epochs", "1e3", 1000),
        ("epochs", np.int64(3), 3),
        ("conf", "1", 1.0),
        ("conf", None, 0.25),
        ("half", "TRUE", True),
        ("half", "0", False),
        ("resume", "true", True),
        ("resume", "runs/last.pt", "runs/last.pt"),
        ("classes", "[0, 2]", (0, 2)),
        ("classes", "0,2", (0, 2)),
        ("classes", 0, (0,)),
        ("classes", np.array([1, 2]), (1, 2)),
        ("loggers", "['a', 'b']", ("a", "b")),
        ("loggers", "none", ()),
        ("imgsz", "640", 640),
        ("imgsz", "(480,640)", (480, 640)),
        ("amp", "0", False),
        ("amp", "fp16", "float16"),
        ("ap", "VOC07", "voc07"),
    ],
)
def test_values_take_the_declared_type(name, given, expected):
    value = getattr(parse_options(ToyOptions, {name: given}), name)
    assert value == expected and type(value) is type(expected)


@pytest.mark.parametrize(
    ("name", "given", "message"),
    [
        ("epochs", "ten", "whole number"),
        ("epochs", "1.5", "whole number"),
        ("epochs", True, "whole number"),
        ("epochs", "0", "at least 1"),
        ("conf", "nan", "a number"),
        ("conf", "25", "at most 1"),
        ("half", "maybe", "True or False"),
        ("name", "", "text"),
        ("classes", "0,-1", "at least 0"),
        ("imgsz", "1,2,3", "list of 2"),
        ("ap", "coco", "area, voc07"),
        ("epoch", "3", "Did you mean epochs"),
        ("given", "3", "no key 'given'"),
        ("shear", "2", "Ultralytics' key 'shear'"),
        ("task", "detect", "rotated boxes only"),
        ("quantize", "4", "for export"),
        ("cfg", "missing.yaml", "does not exist"),
    ],
)
def test_mistakes_are_named(name, given, message):
    with pytest.raises(UserError, match=message):
        parse_options(ToyOptions, {name: given})


def test_cfg_supplies_defaults_and_direct_keys_win(tmp_path):
    cfg = tmp_path / "a.yaml"
    cfg.write_text("task: obb\nmode: toy\nepochs: 3\nconf: 1e-3\nquantize: 16\n", encoding="utf-8-sig")
    options = parse_options(ToyOptions, {"cfg": cfg, "epochs": "5"})
    assert (options.epochs, options.conf, options.half, options.given) == (5, 0.001, True, {"epochs", "conf", "half"})


@pytest.mark.parametrize("text", ["epoch: 3", "- 1", "a: [", "a: !!python/object/apply:os.getcwd []"])
def test_a_bad_cfg_is_named(tmp_path, text):
    (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(UserError, match=r"a\.yaml"):
        parse_options(ToyOptions, {"cfg": tmp_path / "a.yaml"})
