"""What Ultralytics' docs do to predict and track, with only the import changed."""

import inspect
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from PIL import Image

from rstyolo import YOLO
from tests.helpers import write


def as_tensor(path):
    return torch.from_numpy(cv2.imread(path)[..., ::-1].copy()).permute(2, 0, 1)[None] / 255


SOURCES = {
    "file": lambda: "a.png",
    "path": lambda: Path("a.png"),
    "list of files": lambda: ["a.png", "b.png"],
    "glob": lambda: "*.png",
    "csv": lambda: write("sources.csv", "a.png\nb.png\n"),
    "txt": lambda: write("sources.txt", "a.png\nb.png\n"),
    "pil": lambda: Image.open("a.png"),
    "opencv": lambda: cv2.imread("a.png"),
    "mixed list": lambda: [Image.open("a.png"), cv2.imread("b.png")],
    "tensor": lambda: as_tensor("a.png"),
    "batch of tensors": lambda: torch.cat([as_tensor("a.png"), as_tensor("b.png")]),
}


@pytest.mark.parametrize("kind", SOURCES)
def test_every_kind_of_source_gives_the_same_boxes(model, kind):
    results = model.predict(source=SOURCES[kind]())
    for result, name in zip(results, ["a.png", "b.png"], strict=False):
        assert torch.allclose(result.obb.data, model(name)[0].obb.data, atol=1e-3)
    assert len(results[0]) > 0


def test_an_image_comes_from_a_url(model, url):
    assert torch.equal(model(f"{url}/a.png")[0].obb.data, model("a.png")[0].obb.data)


def test_a_video_comes_from_a_list_of_streams(model, url):
    assert len(list(model(write("list.streams", f"{url}/video.mp4\n"), stream=True, stream_buffer=True))) == 4


def test_a_blank_array_has_no_detections(model):
    assert len(model(np.zeros((64, 128, 3)))[0].obb) == 0


def test_a_folder_is_streamed(model):
    results = model("images/val", stream=True)
    assert inspect.isgenerator(results) and len(list(results)) == 4


def test_a_video_gives_every_second_frame(model):
    assert len(model("video.mp4", vid_stride=2)) == 2


def test_conf_iou_and_max_det_limit_the_detections(model):
    obb = model.predict("a.png", imgsz=160, conf=0.3, iou=0.5, max_det=2, agnostic_nms=True)[0].obb
    assert len(obb) == 2 and obb.conf.min() >= 0.3


def test_classes_filter_the_detections(model):
    index = int(model("a.png")[0].obb.cls[0])
    assert set(model("a.png", classes=[index])[0].obb.cls.tolist()) == {index}


@pytest.mark.parametrize(
    "keys",
    [
        {"imgsz": (128, 160), "rect": True},
        {"device": "cpu", "batch": 2, "workers": 0},
        {"device": -1},
        {"half": True},
        {"augment": True},
        {"visualize": False, "retina_masks": False, "embed": None, "task": "obb", "mode": "predict"},
    ],
    ids=str,
)
def test_the_usual_keys_are_accepted(model, keys):
    assert len(model.predict("a.png", **keys)[0]) > 0


def test_verbose_false_prints_nothing(model, capsys):
    model("a.png", verbose=False)
    assert capsys.readouterr().out == ""


def test_drawings_labels_and_crops_are_saved(model):
    result = model.predict("a.png", save=True, save_txt=True, save_conf=True, save_crop=True)[0]
    folder = Path(result.save_dir)
    assert (folder / "a.jpg").is_file() and len(list(folder.glob("crops/*/*"))) == len(result)
    assert np.loadtxt(folder / "labels/a.txt").shape == (len(result), 10)


def test_calls_in_a_loop_share_one_folder(model):
    for name in ("a.png", "b.png"):
        model(name, save=True, project="out", name="loop")
    assert {path.as_posix() for path in Path("out").rglob("*.jpg")} == {"out/loop/a.jpg", "out/loop/b.jpg"}


@pytest.mark.parametrize(
    "keys", [{"show_labels": False}, {"show_conf": False}, {"show_boxes": False}, {"line_width": 4}], ids=str
)
def test_drawing_keys_change_the_saved_picture(model, keys):
    model("a.png", save=True, name="plain")
    model("a.png", save=True, name="changed", **keys)
    assert Path("runs/obb/plain/a.jpg").read_bytes() != Path("runs/obb/changed/a.jpg").read_bytes()


def test_the_frames_of_a_video_are_saved(model):
    folder = Path(model("video.mp4", save=True, save_frames=True)[0].save_dir)
    assert (folder / "video.mp4").is_file() and len(list(folder.rglob("*.jpg"))) == 4


def test_show_displays_each_image(model, screen):
    model.predict(source="images/val", show=True)
    assert len(screen) == 4


def test_each_thread_predicts_with_its_own_model(model):
    expected = len(model("a.png")[0])
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda _: len(YOLO("best.pt")("a.png")[0]), range(2))) == [expected, expected]


def test_prediction_events_come_in_order(model):
    per_image = ["on_predict_batch_start", "on_predict_postprocess_end", "on_predict_batch_end"]
    seen = []
    for event in ["on_predict_start", *per_image, "on_predict_end"]:
        model.add_callback(event, lambda _, event=event: seen.append(event))
    model(["a.png", "b.png"])
    assert seen == ["on_predict_start", *per_image, *per_image, "on_predict_end"]


def test_a_callback_chooses_which_images_are_saved(model):
    def only_b(predictor):
        predictor.args.save = predictor.results[0].path.endswith("b.png")

    model.add_callback("on_predict_postprocess_end", only_b)
    results = model(["a.png", "b.png"], save=True)
    assert [path.name for path in Path(results[0].save_dir).glob("*.jpg")] == ["b.jpg"] and len(results) == 2


def test_a_callback_pairs_each_result_with_its_frame(model):
    def with_frames(predictor):
        _, frames, _ = predictor.batch
        predictor.results = zip(predictor.results, frames, strict=True)

    model.add_callback("on_predict_batch_end", with_frames)
    [(result, frame)] = model.predict("a.png")
    assert len(result) > 0 and np.array_equal(frame, cv2.imread("a.png"))


@pytest.mark.parametrize("keys", [{}, {"tracker": "bytetrack.yaml"}, {"tracker": "botsort.yaml"}], ids=str)
def test_objects_keep_their_ids_through_a_video(model, keys):
    *_, before, last = model.track("video.mp4", conf=0.3, iou=0.5, stream=True, **keys)
    assert last.obb.is_track and set(last.obb.id.tolist()) & set(before.obb.id.tolist())


def test_a_copy_of_a_stock_tracker_yaml_is_followed(model):
    import ultralytics

    text = Path(ultralytics.__file__).with_name("cfg").joinpath("trackers/botsort.yaml").read_text("utf-8")
    write("mine.yaml", text.replace("new_track_thresh: 0.25", "new_track_thresh: 0.999"))
    assert not any(map(len, model.track("video.mp4", tracker="mine.yaml")))


def test_tracks_persist_from_frame_to_frame(model):
    capture, history = cv2.VideoCapture("video.mp4"), defaultdict(list)
    while (frame := capture.read()[1]) is not None:
        result = model.track(frame, persist=True)[0]
        for box, track in zip(result.obb.xywhr.cpu(), result.obb.id.int().cpu().tolist(), strict=True):
            history[track].append(box[:2])
        assert result.plot().shape == frame.shape
    assert max(map(len, history.values())) == 4


def test_tracks_are_saved_with_their_ids(model):
    folder = Path(model.track("video.mp4", save=True, save_txt=True)[0].save_dir)
    assert (folder / "video.mp4").is_file() and np.loadtxt(folder / "labels/video_3.txt", ndmin=2).shape[1] == 10
