import http.server
import io
import math
import shutil
import threading
import time
import tracemalloc
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from PIL import Image

from rstyolo import RSTYOLO, Detector, UserError
from rstyolo.data.synthetic.shapes import draw_sample
from rstyolo.inference.video import Video
from rstyolo.outputs.video import VideoFile
from tests.helpers import cli, json_lines, read, run, write

IMAGE = draw_sample(np.random.default_rng(3))[0]


def write_video(name, frames, fps=12.5):
    video = VideoFile(Path(name), 320, 240, fps)
    for index in range(frames):
        video.write(np.ascontiguousarray(np.roll(IMAGE, index % 20, 1)[:240]), index)
    video.close()
    return name


def test_all_outputs_describe_the_same_canonical_boxes(model):
    """Cases A1 and A28."""
    write("in/a.png", IMAGE)
    folder = run(
        "predict", model=model, source="in", save_txt=True, save_json=True, save_csv=True, save_crop=True
    ).folder
    found = Detector(model)(IMAGE)
    assert len(found) > 1 and (found.xywhr[:, 2] >= found.xywhr[:, 3]).all()
    assert ((-math.pi / 2 <= found.xywhr[:, 4]) & (found.xywhr[:, 4] < math.pi / 2)).all()
    rows = json_lines(folder)[0]["detections"]
    table = np.genfromtxt(folder / "predictions.csv", delimiter=",", names=True)
    for name, column in zip(("cx", "cy", "w", "h", "theta", "heading"), (*found.xywhr.T, found.heading), strict=True):
        np.testing.assert_allclose([row[name] for row in rows], column, atol=2e-3)
        np.testing.assert_allclose(table[name], column, atol=2e-3)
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
    """Case A23."""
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
        run("predict", model=model, source=source, save_json=True)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 30 * 320 * 240 * 3


def test_a_live_source_drops_stale_frames():
    for keep_all in (False, True):
        frames = Video(write_video("in.mp4", 40), "live", 1).newest_frames(keep_all)
        first = next(frames)
        while any(thread.name.endswith("(read)") for thread in threading.enumerate()):  # a consumer slower than any
            time.sleep(0.01)
        indices = [first.index, *(frame.index for frame in frames)]
        assert indices[-1] == 39 and (len(indices) == 40 if keep_all else len(indices) <= 2)


class Camera(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200 if "live" in self.path else 404)
        self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
        self.end_headers()
        picture = cv2.imencode(".jpg", IMAGE)[1].tobytes()
        head = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(picture)
        self.wfile.write((head + picture + b"\r\n") * 10 * ("live" in self.path))

    def log_message(self, *_):
        pass


@pytest.mark.parametrize(("page", "status"), [("live", 0), ("gone", 1)])
def test_a_streams_password_appears_nowhere(model, page, status):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Camera) as server:
        threading.Thread(target=server.serve_forever).start()
        source = f"http://admin:hunter2@127.0.0.1:{server.server_port}/{page}?password=hunter2"
        done = cli("predict", "save_json", "save_csv", "save_txt", model=model, source=source)
        server.shutdown()
    assert done.returncode == status, done.stderr
    files = [path for path in Path().rglob("*") if path.is_file()]
    assert "hunter2" not in done.stdout + done.stderr + "".join(f"{path}{path.read_bytes()}" for path in files)
    assert status or json_lines("runs/obb/predict")[0]["detections"]
