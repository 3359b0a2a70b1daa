import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from rstyolo.data.dataset import load_dataset, store_split
from rstyolo.data.problems import ProblemKind
from rstyolo.data.tile_names import TileOrigin, scene_name, tile_origin
from rstyolo.options.base import DataOptions
from rstyolo.utils.errors import UserError
from tests.helpers import read, run, write

ROW = "0 .2 .2 .8 .2 .8 .6 .2 .6\n"
YAML = "train: images/train\nval: images/val\nnames: [part]\n"


def scenery(seed, shift=0):
    """A smooth random picture, seen by a camera that has moved ``shift`` pixels."""
    cells = np.random.default_rng(seed).integers(0, 255, (6, 12, 3), np.uint8)
    return cv2.resize(cells, (192, 96), interpolation=cv2.INTER_CUBIC)[:, shift : shift + 96]


def add(name, pixels, row=ROW):
    write(Path("set/labels", name).with_suffix(".txt"), row)
    return write(f"set/images/{name}", pixels)


def load(splits=("train", "val"), data="set", seed=0, **keys):
    return load_dataset(DataOptions(data=str(data), **keys), splits, seed)


def stems(dataset, split):
    return [sample.image.stem for sample in dataset.splits[split]]


@pytest.mark.parametrize(
    ("stem", "origin"),
    [
        ("P1__1024__824___0", TileOrigin("P1", 824, 0, 1)),
        ("P1__0.5__824___200", TileOrigin("P1", 824, 200, 0.5)),
        ("P1__1__0___824", TileOrigin("P1", 0, 824, 1)),
        ("a__b__2__10___20", TileOrigin("a__b", 10, 20, 2)),
        ("P1", TileOrigin("P1", 0, 0, 1)),
    ],
)
def test_a_tiles_name_gives_its_scene_place_and_scale(stem, origin):
    assert tile_origin(stem) == origin
    assert scene_name(f"{stem}_png.rf.0a1b") == origin.scene


@pytest.mark.parametrize("seed", range(3))
def test_frames_of_one_recording_stay_together_whatever_their_names(seed):
    numbers = np.random.default_rng(0).permutation(50).reshape(10, 5)
    for clip, own in enumerate(numbers):
        for frame, number in enumerate(own):
            add(f"{number}.jpg", scenery(clip, shift=2 * frame))

    val = {int(stem) for stem in stems(load(seed=seed), "val")}

    assert sorted(len(val & set(own)) for own in numbers) == [0] * 8 + [5] * 2


def test_a_single_recording_gives_its_last_fifth(capsys):
    for frame in range(20):
        add(f"frame{frame}.jpg", scenery(0, shift=frame))

    assert stems(load(), "val") == ["frame16", "frame17", "frame18", "frame19"]
    assert "20 of the images are alike" in capsys.readouterr().err


def test_tiles_of_a_single_scene_share_no_ground_across_the_split():
    for index in range(10):
        add(f"P1__0.5__{index * 80}___0.png", scenery(index))

    dataset = load()

    assert [tile_origin(stem).x for stem in stems(dataset, "val")] == [640, 720]
    assert max(tile_origin(stem).x for stem in stems(dataset, "train")) == 480


@pytest.mark.parametrize("splits", [("train", "val"), ("val",)])
def test_training_images_in_val_are_not_scored(splits):
    for index in range(3):
        add(f"train/{index}.png", scenery(index))
    add("val/renamed.png", scenery(0))
    add("val/1.jpg", scenery(1))  # saved again in another format
    add("val/2.png", scenery(9))  # only the name is the same
    write("set/data.yaml", YAML)

    assert stems(load(splits), "val") == ["2"]


def test_a_yaml_that_names_its_training_images_as_val_gets_a_split():
    for index in range(10):
        add(f"train/{index}.png", scenery(index))
    write("set/data.yaml", YAML.replace("images/val", "images/train"))

    dataset = load()

    assert len(stems(dataset, "val")) == 2 and not set(stems(dataset, "val")) & set(stems(dataset, "train"))


def test_a_stored_split_is_found_after_the_data_has_moved(tmp_path):
    for index in range(10):
        add(f"{index}.png", scenery(index))
    first = load()
    stored = store_split(first, tmp_path / "run")
    shutil.move("set", "moved")

    assert stems(load(data=stored, path="moved"), "val") == stems(first, "val")


@pytest.mark.parametrize("mode", ["inspect", "convert"])
@pytest.mark.parametrize("keys", ["train: images/train\nval: valid", "train: [images/train, valid]"])
def test_a_split_whose_path_is_wrong_is_an_error(mode, keys):
    add("train/a.png", scenery(0))
    write("set/data.yaml", keys)

    with pytest.raises(UserError, match=r"found no .* images at .*valid"):
        run(mode, data="set", **({"to": "dota"} if mode == "convert" else {}))


def test_a_missing_test_split_is_reported_as_skipped():
    add("train/a.png", scenery(0))
    write("set/data.yaml", "train: images/train\ntest: images/test")

    dataset, _, problems = read("set")

    assert [path.name for path in dataset.skipped] == ["test"] and ProblemKind.NO_PLACE in problems


@pytest.mark.parametrize(("subset", "split"), [("train", "train"), ("Train", "train"), ("Validation", "val")])
def test_lists_are_read_as_cvat_writes_them(subset, split):
    image = add(f"{subset}/a.png", scenery(0))
    write(f"set/{subset}.txt", f"data/images/{subset}/a.png\n")
    write("set/data.yaml", f"names: {{0: part}}\npath: .\n{subset}: {subset}.txt\n")

    assert len(read("set")[0].splits[split][0].labels) == 1
    image.unlink()
    with pytest.raises(UserError, match="Save images"):
        run("inspect", data="set")


def test_label_files_without_boxes_are_an_error_but_an_empty_val_is_not():
    add("train/a.png", scenery(0), row="")
    add("val/b.png", scenery(1), row="")
    write("set/data.yaml", YAML)
    with pytest.raises(UserError, match="found no boxes"):
        load()

    add("train/a.png", scenery(0))
    assert stems(load(("val",)), "val") == ["b"]


def test_labels_that_are_all_difficult_are_named_as_the_cause():
    for index in range(5):
        add(f"{index}.png", scenery(index), row="10 10 60 10 60 30 10 30 part 1\n")

    with pytest.raises(UserError, match="all 5 train labels are marked difficult"):
        load()


def test_an_image_that_is_damaged_after_a_first_load_is_skipped():
    add("a.png", scenery(0))
    image = add("b.png", scenery(1))
    assert not load(("val",)).skipped

    content = image.read_bytes()
    image.write_bytes(content[:3000] + bytes(100) + content[3100:])

    dataset = load(("val",))
    assert stems(dataset, "val") == ["a"] and [path.name for path in dataset.skipped] == ["b.png"]


def test_later_pages_are_named():
    image = add("a.tif", scenery(0))
    Image.fromarray(scenery(0)).save(image, save_all=True, append_images=[Image.fromarray(scenery(1))])

    assert "a.tif has 2 pages" in read("set")[2][ProblemKind.PAGES][0]


@pytest.mark.parametrize("name", ["dota8.yaml", "DOTAv1.yaml"])
def test_ultralytics_names_find_the_data_where_yolo_puts_it(name):
    with pytest.raises(UserError, match="never downloaded"):
        load(data=name)
    add("train/a.png", scenery(0))
    add("val/b.png", scenery(1))
    shutil.move("set", f"datasets/{Path(name).stem}")

    assert stems(load(data=name), "val") == ["b"]


def test_the_published_protocol_trains_on_train_and_val_and_scores_on_test():
    box = "<mbox_cx>50</mbox_cx><mbox_cy>50</mbox_cy><mbox_w>40</mbox_w><mbox_h>9</mbox_h><mbox_ang>1</mbox_ang>"
    for index, split in enumerate(("train", "val", "test")):
        write(f"set/FullDataSet/AllImages/{index}.bmp", scenery(index))
        objects = f"<HRSC_Objects><HRSC_Object>{box}</HRSC_Object></HRSC_Objects>"
        write(f"set/FullDataSet/Annotations/{index}.xml", f"<HRSC_Image>{objects}</HRSC_Image>")
        write(f"set/ImageSets/{split}.txt", str(index))

    dataset = load(data="hrsc2016-trainval.yaml", path="set")

    assert (stems(dataset, "train"), stems(dataset, "val")) == (["0", "1"], ["2"])


def write_video(name, seed, frames=10):
    Path("set").mkdir(exist_ok=True)
    video = cv2.VideoWriter(f"set/{name}.avi", cv2.VideoWriter.fourcc(*"MJPG"), 10, (96, 96))
    for frame in range(frames):
        video.write(scenery((seed, frame)))
    video.release()
    boxes = "".join(f'<box frame="{n}" xtl="{n}" ytl="9" xbr="60" ybr="30" outside="0"/>' for n in range(frames))
    write(f"set/{name}.xml", f'<annotations><track id="4" label="car">{boxes}</track></annotations>')


def test_one_labelled_video_gives_its_last_fifth_and_finds_it_again(tmp_path):
    write_video("clip", 0)

    dataset = load(data="set/clip.avi")
    stored = store_split(dataset, tmp_path / "run")
    dataset.splits["val"][0].image.unlink()  # from the cache

    assert stems(dataset, "val") == stems(load(data=stored), "val") == ["clip_8", "clip_9"]
    assert dataset.splits["val"][0].labels.track_ids.tolist() == [4]


def test_each_of_several_videos_stays_on_one_side():
    for seed in range(3):
        write_video(f"clip{seed}", seed, frames=4)

    assert len({stem[:5] for stem in stems(load(), "val")}) == 1 and len(stems(load(), "val")) == 4


def test_a_test_split_alone_may_have_only_empty_label_files():
    add("test/a.png", scenery(0), row="")
    write("set/data.yaml", "test: images/test\nnames: [part]\n")
    assert stems(load(("test",)), "test") == ["a"]


def test_a_picture_that_roboflow_saved_twice_does_not_count_in_val():
    add("train/a_png.rf.0a1b.png", scenery(0)[::-1])
    add("train/a_png.rf.2c3d.png", scenery(0))
    add("val/a_png.rf.4e5f.jpg", scenery(0))
    add("val/b_png.rf.6a7b.jpg", scenery(1))
    write("set/data.yaml", YAML)
    assert stems(load(("val",)), "val") == ["b_png.rf.6a7b"]
