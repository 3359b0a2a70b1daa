"""Videos whose frames show their own numbers, and a camera on the loopback address."""

import csv
import http.server
import threading
from contextlib import contextmanager
from pathlib import Path

import av
import cv2
import numpy as np

_NOISE = np.random.default_rng(0).integers(0, 128, (96, 128, 3), np.uint8)


def numbered(index):
    """A picture with its number in binary along the top."""
    image = np.roll(_NOISE, index, 1)
    image[:16] = np.repeat([255 * (index >> bit & 1) for bit in range(8)], 16)[:, None]
    return image


def number_on(image):
    return sum(int(image[8, 16 * bit + 8].mean() > 128) << bit for bit in range(8))


def write_numbered(name, frames, codec="libx264", ticks=None, **settings):
    """Write 25 frames a second, or frames at `ticks` of 1/25 s, with a key frame every ten."""
    flags = {"movflags": "faststart"} if name.endswith(".mp4") else {}
    with av.open(name, "w", container_options=flags) as file:
        stream = file.add_stream(codec, 25, {"g": "10", "sc_threshold": "0"} | settings)
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.pix_fmt = 128, 96, "yuvj420p" if codec == "mjpeg" else "yuv420p"
        for index in range(frames):
            frame = av.VideoFrame.from_ndarray(numbered(index), "bgr24")
            frame.pts = ticks[index] if ticks else index
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return Path(name)


def zero_frames(path, frames):
    """Overwrite the bytes from the first of these frames to the end of the last."""
    with av.open(path) as file:
        packets = sorted((packet.pts, packet.pos, packet.size) for packet in file.demux() if packet.size)
    start = min(packets[index][1] for index in frames)
    end = max(packets[index][1] + packets[index][2] for index in frames)
    content = path.read_bytes()
    path.write_bytes(content[:start] + bytes(end - start) + content[end:])
    return path


def table(path):
    return list(csv.DictReader(Path(path).read_text("utf-8").splitlines()))


@contextmanager
def serving(connections, stalls=False):
    """Serve each list of pictures as MJPEG, or bytes as a file, to one connection. Later ones get a 404."""
    connections, over = iter(connections), threading.Event()

    class Camera(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            content = next(connections, None)
            self.send_response(404 if content is None else 200)
            if not isinstance(content, list):
                self.end_headers()
                self.wfile.write(content or b"")
                return
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            for image in content:
                picture = cv2.imencode(".jpg", image)[1].tobytes()
                head = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(picture)
                self.wfile.write(head + picture + b"\r\n")
            if stalls:
                over.wait(30)

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Camera) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            over.set()
            server.shutdown()
