"""A working folder like that of someone who follows Ultralytics' docs."""

import functools
import http.server
import shutil
import threading
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from rstyolo import YOLO
from tests.helpers import FIXTURES, write, write_shapes
from tests.models.stock_files import save_stock, stock_model


@pytest.fixture(scope="session")
def user_files(tmp_path_factory):
    folder = write_shapes(tmp_path_factory.mktemp("user"), train=4, val=4, test=2)
    write(folder / "data.yaml", (folder / "data.yaml").read_text() + "test: images/test\n")
    shutil.copy(FIXTURES / "v1.pt", folder / "best.pt")
    shutil.copy(FIXTURES / "tiny.yaml", folder / "model.yaml")
    image = cv2.imread(str(FIXTURES / "v1.png"))
    write(folder / "a.png", image)
    write(folder / "b.png", image[::-1].copy())
    video = cv2.VideoWriter(str(folder / "video.mp4"), cv2.VideoWriter_fourcc(*"mp4v"), 10, image.shape[1::-1])
    for shift in range(4):
        video.write(np.roll(image, shift, axis=1))
    video.release()
    return folder


@pytest.fixture(autouse=True)
def workspace(own_folder, user_files):
    """Holds best.pt, model.yaml, data.yaml with images/ and labels/, a.png, b.png and video.mp4 of four frames."""
    shutil.copytree(user_files, Path.cwd(), dirs_exist_ok=True)


@pytest.fixture
def model():
    return YOLO("best.pt")


@pytest.fixture(scope="session")
def stock_file(tmp_path_factory):
    network = stock_model("yolo26n-obb.yaml", {0: "plane", 1: "ship", 2: "storage tank", 3: "baseball diamond"})
    return save_stock(tmp_path_factory.mktemp("stock") / "yolo26n-obb.pt", network, imgsz=64)


@pytest.fixture
def stock(workspace, stock_file):
    """Puts yolo26n-obb.pt in the folder: Ultralytics' own file format and network, narrowed, with random weights."""
    shutil.copy(stock_file, stock_file.name)


@pytest.fixture
def dota(workspace):
    """Puts tiny stand-ins for dota8 and DOTAv1 where Ultralytics keeps them."""
    for name in ("dota8", "DOTAv1"):
        for part in ("images", "labels"):
            shutil.copytree(part, f"datasets/{name}/{part}")


@pytest.fixture
def url(workspace):
    """The address of a server, on this machine, of the working folder."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=Path.cwd())
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def screen(monkeypatch):
    """The pictures that would have been shown."""
    shown = []
    monkeypatch.setenv("DISPLAY", ":unused")
    monkeypatch.setattr(Image.Image, "show", lambda image, *args: shown.append(np.asarray(image)))
    monkeypatch.setattr(cv2, "imshow", lambda title, image: shown.append(image))
    for name in ("namedWindow", "resizeWindow", "waitKey", "destroyAllWindows", "destroyWindow"):
        monkeypatch.setattr(cv2, name, lambda *args: -1)
    monkeypatch.setattr(cv2, "getWindowProperty", lambda *args: 1)
    return shown
