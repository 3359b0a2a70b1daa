import io
import json
import math
import re
import shutil
import tracemalloc
from pathlib import Path

import av
import cv2
import numpy as np
import pyproj
import pytest
from PIL import Image

from rstyolo import RSTYOLO, Detector, UserError
from rstyolo.data.synthetic.shapes import draw_sample
from rstyolo.imagery.video.writer import VideoWriter
from tests.helpers import blank, cli, json_lines, read, run, write, write_geotiff
from tests.videos import serving, table, write_numbered, zero_frames

IMAGE = draw_sample(np.random.default_rng(3))[0]


def write_video(name, frames, fps=12.5):
    with VideoWriter(Path(name), 320, 240, fps) as video:
        for index in range(frames):
            video.write(np.ascontiguousarray(np.roll(IMAGE, index % 20, 1)[:240]), index / fps)
    return name


def test_all_outputs_describe_the_same_canonical_boxes(model):
    write("in/a.png", IMAGE)
    folder = run(
        "predict", model=model, source="in", save_txt=True, save_json=True, save_csv=True, save_crop=True
    ).folder
    found = Detector(model)(IMAGE)
    assert len(found) > 1 and (found.xywhr[:, 2] >= found.xywhr[:, 3]).all()
    assert ((-math.pi / 2 <= found.xywhr[:, 4]) & (found.xywhr[:, 4] < math.pi / 2)).all()
    rows = json_lines(folder)[0]["detections"]
    columns = np.genfromtxt(folder / "predictions.csv", delimiter=",", names=True)
    for name, column in zip(("cx", "cy", "w", "h", "theta", "heading"), (*found.xywhr.T, found.heading), strict=True):
        np.testing.assert_allclose([row[name] for row in rows], column, atol=2e-3)
        np.testing.assert_allclose(columns[name], column, atol=2e-3)
    labels = read(shutil.copytree(folder / "labels", "in", dirs_exist_ok=True))[1][0].labels
    np.testing.assert_allclose(labels.boxes, found.xywhr, atol=2e-3)
    np.testing.assert_allclose(labels.headings, found.heading, atol=2e-3)
    assert len(list(folder.glob("crops/*/*.jpg"))) == len(found) and (folder / "a.jpg").is_file()


def test_folders_globs_and_lists_keep_namesakes_apart(model):
    paths = [str(write(name, IMAGE)) for name in ("in/a.jpg", "in/a.png", "in/b/A.PNG")]
    write("list.txt", "\r\n".join(paths))
    for source, count in (("in", 2), ("in/**/*", 3), ("list.txt", 3)):
        folder = run("predict", model=model, source=source, save_txt=True).folder
        assert len(list(folder.glob("*.jpg"))) == len({p.name.lower() for p in folder.glob("labels/*")}) == count
    with pytest.raises(UserError, match="overwrite the sources"):
        run("predict", model=model, source="in", project=".", name="in", exist_ok=True)


def test_an_unreadable_image_is_skipped_and_the_status_says_so(model):
    write("in/a.jpg", write("in/b.jpg", IMAGE).read_bytes()[:300])
    write("in/c.mp4", "no video")
    done = cli("predict", "save_json", model=model, source="in")
    assert done.returncode == 3 and "a.jpg" in done.stderr and "c.mp4" in done.stderr and "Traceback" not in done.stderr
    assert [line["source"] for line in json_lines("runs/obb/predict")] == ["in/b.jpg"]


def test_arrays_paths_and_pil_images_agree_also_with_exif(model):
    exif, file = Image.Exif(), io.BytesIO()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(IMAGE[:, :250, ::-1])).save(file, "PNG", exif=exif)
    path, detector = write("a.png", file.getvalue()), Detector(model)
    wanted = detector(IMAGE[:, :250]).xywhr
    assert len(wanted)
    for found in (detector(path), detector(Image.open(path)), *detector.stream([path, IMAGE[:, :250].astype(float)])):
        np.testing.assert_allclose(found.xywhr, wanted, atol=1e-3)


def test_results_have_ultralytics_shape(model):
    yolo = RSTYOLO(model)
    (result,) = yolo(IMAGE)
    np.testing.assert_allclose(result.obb.xywhr.cpu().numpy(), Detector(model)(IMAGE).xywhr, atol=1e-3)
    assert result.plot().shape == IMAGE.shape and (result.plot() != IMAGE).any() and not Path("runs").exists()
    assert len(result[0].detections) == len(result.cpu().numpy()[0]) == 1 and result.names == yolo.names
    assert len(result.summary()) == len(result) and Path(result.save("out.jpg")).is_file()
    with pytest.warns(UserWarning, match=r"use \.obb"):
        assert result.boxes is None
    ids = [yolo.track(IMAGE, persist=True)[0].obb.id.tolist() for _ in range(2)]
    assert ids[0] == ids[1] != []


def test_video_keeps_size_and_rate_in_a_codec_that_browsers_play(model):
    folder = run("track", model=model, source=write_video("in.mp4", 20), vid_stride=2, save_json=True).folder
    with av.open(folder / "in.mp4") as file:
        stream = file.streams.video[0]
        assert (stream.name, stream.pix_fmt, stream.width, stream.height) == ("h264", "yuv420p", 320, 240)
        assert float(stream.average_rate) == 6.25 and len(list(file.decode())) == 10
    lines = json_lines(folder)
    assert [line["frame"] for line in lines] == list(range(0, 20, 2))
    assert set.intersection(*({each["id"] for each in line["detections"]} for line in lines))


def test_memory_is_flat_over_a_long_video(model):
    peaks = []
    for frames in (30, 30, 300):
        source = write_video(f"{frames}.mp4", frames)
        tracemalloc.start()
        run("predict", model=model, source=source, save_json=True, batch=2)  # so that 30 frames fill every queue
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 30 * 320 * 240 * 3


def test_a_damaged_video_is_read_to_its_end_and_counts_as_skipped(model, capsys):
    source = zero_frames(write_numbered("in.mp4", 30), range(14, 15))
    done = run("predict", model=model, source=source, save=False, save_json=True)
    lines = json_lines(done.folder)
    assert [line["frame"] for line in lines] == [index for index in range(30) if index != 14]
    assert [line["time"] for line in lines] == pytest.approx([line["frame"] / 25 for line in lines])
    assert done.skipped == ["in.mp4"] and "1 frame could not be read (14)" in capsys.readouterr().err


def test_the_drawn_video_keeps_a_variable_frame_rate(model):
    ticks = [0, 1, 2, 17, 18, 40, 41, 43]
    folder = run("predict", model=model, source=write_numbered("in.mp4", 8, ticks=ticks)).folder
    with av.open(folder / "in.mp4") as file:
        assert [frame.time for frame in file.decode()] == pytest.approx([tick / 25 for tick in ticks], abs=1e-4)


def test_every_output_numbers_frames_from_zero_and_ids_are_unique_across_files(model):
    sources = [write_video("a.mp4", 3), write_video("b.mp4", 3)]
    keys = dict.fromkeys(("save_txt", "save_csv", "save_frames", "save_crop"), True)
    folder = run("track", model=model, source=write("list.csv", ",".join(sources)), **keys).folder
    rows = table(folder / "predictions.csv")
    names = {f"{Path(row['source']).stem}_{row['frame']}" for row in rows}
    assert names == {f"{stem}_{index}" for stem in "ab" for index in range(3)}
    assert names == {path.stem for path in folder.glob("labels/*")} == {path.stem for path in folder.glob("*_frames/*")}
    assert names == {path.stem.rpartition("_")[0] for path in folder.glob("crops/*/*")}
    first, second = ({row["id"] for row in rows if row["source"] == source} for source in sources)
    assert first and not first & second
    assert sorted(row["id"] for row in table(folder / "tracks.csv")) == sorted(first | second)


def test_the_labels_of_a_video_and_of_a_frame_taken_from_it_stay_apart(model):
    write("in/a_1.png", IMAGE)
    write_video("in/a.mp4", 2)
    folder = run("predict", model=model, source="in", save_txt=True, save=False).folder
    assert len(list(folder.glob("labels/*"))) == 3


def test_users_labels_are_neither_replaced_nor_deleted(model):
    write("ds/images/a.png", IMAGE)
    write("ds/images/empty.png", blank(64, 64))
    labels = [write(f"ds/labels/{stem}.txt", "mine") for stem in ("a", "empty")]
    keys = {"model": model, "source": "ds/images", "project": ".", "name": "ds", "exist_ok": True}
    with pytest.raises(UserError, match="did not write"):
        run("predict", save_txt=True, **keys)
    run("predict", **keys)
    assert [path.read_text() for path in labels] == ["mine", "mine"]


def test_a_reused_folder_loses_the_stale_outputs_of_its_sources_and_keeps_the_others(model):
    keys = {"model": model, "exist_ok": True, "save_crop": True, "save_txt": True}
    for name in ("a.png", "b.png"):
        folder = run("predict", source=write(name, IMAGE), **keys).folder
    run("predict", source=write("a.png", blank(64, 64)), **keys)
    assert {path.name[0] for path in folder.glob("crops/*/*")} == {"b"}
    assert [path.name for path in folder.glob("labels/*")] == ["b.txt"]


def test_an_extreme_or_unreadable_image_does_not_end_a_folder(model, capsys):
    write("in/a.png", blank(70000, 20))
    write("in/b.png", blank(1, 1))
    write("in/c.heic", b"\0\0\0\x18ftypheic")
    write("in/d.png", IMAGE)
    done = run("predict", model=model, source="in", save_json=True, save_crop=True)
    assert [Path(line["source"]).stem for line in json_lines(done.folder)] == ["a", "b", "d"]
    assert done.skipped == ["in/c.heic"] and "c.heic" in capsys.readouterr().err
    assert {path.stem for path in done.folder.glob("*.jpg")} == {"a", "b", "d"}


def test_the_summary_counts_objects_and_images(model, capsys):
    write("in/a.png", IMAGE)
    write("in/b.png", IMAGE)
    folder = run("predict", model=model, source="in", save_json=True, save=False).folder
    count = sum(len(line["detections"]) for line in json_lines(folder))
    assert re.search(rf"Found {count} objects \(\w+: \d+.*\) in 2 images, at \d+ ms each", capsys.readouterr().out)


def test_show_boxes_and_font_size_change_the_drawing(model):
    source = write("a.png", IMAGE)
    styles = ({"show_boxes": False}, {"font_size": 8}, {"font_size": 24})
    drawings = [cv2.imread(run("predict", model=model, source=source, **keys).folder / "a.jpg") for keys in styles]
    plain, small, large = ((abs(drawn.astype(int) - IMAGE).max(axis=2) > 90).mean() for drawn in drawings)
    assert plain < 0.005 < small < large / 1.5


@pytest.mark.parametrize(("page", "status"), [("live", 3), ("gone", 1)])
def test_a_streams_password_appears_nowhere(model, page, status):
    with serving([[IMAGE] * 10] if page == "live" else []) as address:
        source = f"http://admin:hunter2@{address}/{page}?password=hunter2"
        done = cli("predict", "save_json", "save_csv", "save_txt", model=model, source=source, reconnect=0.2)
    assert done.returncode == status, done.stderr
    files = [path for path in Path().rglob("*") if path.is_file()]
    assert "hunter2" not in done.stdout + done.stderr + "".join(f"{path}{path.read_bytes()}" for path in files)
    assert status == 1 or json_lines("runs/obb/predict")[0]["detections"]


def test_several_streams_are_tracked_side_by_side(model):
    with serving([[IMAGE] * 4]) as first, serving([[IMAGE] * 6]) as second:
        source = write("list.streams", f"http://{first}/a\nhttp://{second}/b\n")
        folder = run("track", model=model, source=source, save_json=True, stream_buffer=True, reconnect=0).folder
    ids = {"a": [], "b": []}
    for line in json_lines(folder):
        ids[line["source"][-1]].append({each["id"] for each in line["detections"]})
    assert ids["a"] == [ids["a"][0]] * 4 and ids["b"] == [ids["b"][0]] * 6 and not ids["a"][0] & ids["b"][0]
    assert sorted(len(list(av.open(path).decode())) for path in folder.glob("*.mp4")) == [4, 6]


def test_the_later_pages_of_a_tiff_are_named(model, capsys):
    Image.fromarray(IMAGE).save("a.tif", save_all=True, append_images=[Image.fromarray(IMAGE)])
    run("predict", model=model, source="a.tif", save=False)
    assert "a.tif has 2 pages" in capsys.readouterr().err


def test_a_scene_gives_longitude_and_latitude_and_aoi_bounds_every_output(model):
    scene = write_geotiff("scene.tif", IMAGE[..., ::-1].transpose(2, 0, 1))
    to_lon_lat = pyproj.Transformer.from_crs(32633, 4326, always_xy=True).transform

    def strip(left, right):
        corners = ((left, -9), (right, -9), (right, 400), (left, 400), (left, -9))
        ring = [to_lon_lat(500000 + x / 2, 4000000 - y / 2) for x, y in corners]
        feature = {"type": "Feature", "properties": {}, "geometry": {"type": "Polygon", "coordinates": [ring]}}
        return write("aoi.geojson", {"type": "FeatureCollection", "features": [feature]})

    rows = table(run("predict", model=model, source=scene, save_csv=True).folder / "predictions.csv")
    for row in rows:
        wanted = to_lon_lat(500000 + float(row["cx"]) / 2, 4000000 - float(row["cy"]) / 2)
        assert (float(row["longitude"]), float(row["latitude"])) == pytest.approx(wanted, abs=3e-8)
    leftmost, second = sorted(float(row["cx"]) for row in rows)[:2]
    keys = {"model": model, "source": scene, "save_csv": True, "save_geojson": True}
    folder = run("predict", aoi=strip(-9, (leftmost + second) / 2), **keys).folder
    assert [float(row["cx"]) for row in table(folder / "predictions.csv")] == [leftmost]
    assert len(json.loads((folder / "scene.geojson").read_text())["features"]) == 1
    with pytest.raises(UserError, match="covers no part"):
        run("predict", aoi=strip(5000, 6000), **keys)
