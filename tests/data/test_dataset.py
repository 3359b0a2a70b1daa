import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from rstyolo.data.dataset import load_dataset, store_split
from rstyolo.data.formats import documents
from rstyolo.data.formats.yolo import yolo_rows
from rstyolo.data.problems import ProblemKind
from rstyolo.geometry.boxes import to_corners
from rstyolo.imagery.rasters import read_image
from rstyolo.options.base import DataOptions
from rstyolo.utils.errors import UserError
from tests.data.samples import FILES, ROW
from tests.helpers import blank, read, run, write
from tests.oracles import R, box

YOLO = FILES["yolo"][1]


@pytest.mark.parametrize("other", [box(620, 320, 100, 40, 30), box(650, 320, 100, 40, 30), box(320, 320, 800, 20, 10)])
def test_an_overhanging_box_keeps_its_image_and_angle(other):
    write("set/images/a.jpg", blank(640, 640))
    write("set/labels/a.txt", yolo_rows(np.zeros(2), to_corners(np.array([R, other])), (640, 640)))
    _, (sample,), problems = read("set")
    np.testing.assert_allclose(sample.labels.boxes, [R, other], atol=1e-3)
    assert not problems and not sample.labels.ignored.any()


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (f"0 {ROW}", "looks like pixels"),
        (YOLO.replace("0 ", "3 ", 1), "class 3 is past"),
        (YOLO.replace(".", ","), "decimals with a point"),
        ("0 0.5 0.5 0.1 0.1", "found 5 values"),
    ],
)
def test_an_ambiguous_row_is_named_with_its_line(row, cause):
    write("set/images/a.jpg", blank())
    write("set/labels/a.txt", f"{YOLO}\n{row}")
    write("set/data.yaml", "train: images\nnames: [ship]")
    with pytest.raises(UserError, match=rf"a\.txt, line 3: .*{cause}"):
        read("set")


def test_names_in_any_script_are_read_and_written(model):
    write("数据 集/船.v2.JPG", blank())
    write("数据 集/船.v2.txt", f"\ufeff{ROW} 货船 0\r\n")
    dataset, (sample,), _ = read("数据 集")
    assert dataset.names == ("货船",) and len(sample.labels) == 1
    run("predict", model=model, source="数据 集", save_txt=True, conf=0, max_det=1)
    assert Path("runs/obb/predict/labels/船.v2.txt").is_file()


def test_exif_rotation_is_applied_and_labels_that_ignore_it_follow():
    exif, file = Image.Exif(), io.BytesIO()
    exif[0x0112] = 6
    Image.new("RGB", (400, 300)).save(file, "JPEG", exif=exif)
    assert read_image(write("set/a.jpg", file.getvalue())).shape == (400, 300, 3)
    write("set/a.xml", FILES["dior"][1].replace("1000", "400").replace("500", "300"))
    _, (sample,), problems = read("set")
    np.testing.assert_allclose(sample.labels.boxes, [box(200, 200, 100, 50, 126.8699 - 180)], atol=1e-3)
    assert "a.xml" in problems[ProblemKind.EXIF][0]


def test_a_stale_path_and_a_download_script_do_no_harm():
    write("set/train/images/a.jpg", blank())
    write("set/train/labels/a.txt", YOLO)
    write("set/data.yaml", "path: /home/someone/set\ntrain: ../train/images\nnames: [no]\ndownload: touch ran")
    assert read("set/data.yaml")[0].names == ("no",)
    write("other.yaml", "train: nowhere\nnames: [a]\ndownload: touch ran")
    with pytest.raises(UserError, match="never run"):
        read("other.yaml")
    assert not list(Path().rglob("ran"))


def test_a_bare_folder_gets_a_seeded_split_that_is_stored(tmp_path):
    for index in range(20):
        write(f"set/s{index // 2}__64__{index}___0.png", blank(300, 200))
        write(f"set/s{index // 2}__64__{index}___0.txt", f"{ROW} {'ab'[index % 2]} 0")
    before = sorted(Path("set").rglob("*"))
    first, again, other = (load_dataset(DataOptions(data="set"), ("train", "val"), seed) for seed in (0, 0, 1))
    train, val, same, different = (
        [sample.image.name for sample in samples]
        for samples in (*first.splits.values(), again.splits["val"], other.splits["val"])
    )
    assert len(val) == 4 and val == same != different and first.names == ("a", "b")
    assert not {name[:2] for name in train} & {name[:2] for name in val}  # a scene's tiles stay together
    stored = load_dataset(DataOptions(data=str(store_split(first, tmp_path / "run"))), ("val",))
    assert [sample.image.name for sample in stored.splits["val"]] == val
    assert sorted(Path("set").rglob("*")) == before


LAYOUTS = {
    "dota": {"val/images/a.jpg": None, "val/labelTxt/a.txt": "dota"},
    "dota-v1.5": {"val/images/a.jpg": None, "val/labelTxt-v1.5/DOTA-v1.5_val/a.txt": "dota"},
    "dota-v2.0": {"val/images/a.jpg": None, "val/labelTxt/a.txt": "dota"},
    "hrsc2016": {
        "FullDataSet/AllImages/a.bmp": None,
        "FullDataSet/Annotations/a.xml": "hrsc",
        "ImageSets/val.txt": "a",
    },
    "dior-r": {
        "JPEGImages-trainval/a.jpg": None,
        "Annotations/Oriented Bounding Boxes/a.xml": "dior",
        "Annotations/Horizontal Bounding Boxes/a.xml": "<annotation/>",
        "ImageSets/Main/val.txt": "a",
    },
    "icdar2015": {"ch4_training_images/a.jpg": None, "ch4_training_localization_transcription_gt/gt_a.txt": "icdar"},
    "msra-td500": {"train/a.JPG": None, "train/a.gt": "msra"},
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_named_sets_are_read_as_distributed(name):
    with pytest.raises(UserError, match=r"Get .* https://.*path="):
        read(f"{name}.yaml")
    for path, content in LAYOUTS[name].items():
        write(f"set/{path}", blank() if content is None else FILES.get(content, (0, content))[1])
    dataset, (sample,), _ = read(f"{name}.yaml", path="set")
    np.testing.assert_allclose(sample.labels.boxes, [R], atol=1e-3)
    assert dataset.names[sample.labels.classes[0]] in ("ship", "text")


def test_another_sets_export_nearby_is_left_alone():
    write("sets/mine/a.jpg", blank())
    write("sets/mine/a.txt", FILES["dota"][1])
    write("sets/label-studio/export.json", FILES["label-studio"][1].replace("a.jpg", "b.jpg"))
    assert len(read("sets/mine")[1][0].labels) == 1


def test_limits_are_refused_by_name():
    with pytest.raises(UserError, match=r"deep\.json is nested more than"):
        documents.read_content(write("deep.json", "[" * 100_000))
    with pytest.raises(UserError, match=r"deep\.xml is nested more than"):
        documents.read_content(write("deep.xml", "<a>" * 100 + "</a>" * 100))
    with write("huge.txt", "").open("wb") as file:
        file.truncate(2**30 + 1)
    with pytest.raises(UserError, match="over the limit"):
        documents.read_content(Path("huge.txt"))
    with pytest.raises(UserError, match="over the limit"):
        read_image(write("huge.pgm", "P5 40000 40000 255 "))


def test_inspect_finds_each_kind_of_problem():
    level, noise = (
        "0 .1 .1 .5 .1 .5 .101 .1 .101\n",
        np.random.default_rng(0).integers(0, 255, (2, 500, 999, 3), np.uint8),
    )
    for name, image in (("train/a", noise[0]), ("train/bare", noise[1]), ("val/copy", noise[0])):
        write(f"set/images/{name}.png", image)
    write("set/images/train/broken.png", "not a picture")
    write("set/labels/train/a.txt", level * 2 + level.replace(".5", ".501") + "0 .1 .1 .2 .1 .2 .1 .1 .1")
    write("set/labels/train/lost.txt", level)
    write("set/labels/val/copy.txt", level)
    result = run("inspect", data="set")
    kinds = {
        "unreadable",
        "no_labels",
        "no_image",
        "shared",
        "degenerate",
        "duplicate",
        "overlapping",
        "tiny",
        "upright",
    }
    assert result.report["problems"].keys() == kinds
    assert result.report["classes"]["0"]["labels"] == {"train": 2, "val": 1}
    assert {"labels.jpg", "samples.jpg", "report.json"} <= {path.name for path in result.folder.iterdir()}
