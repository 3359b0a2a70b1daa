"""The keys of ``rstyolo predict``."""

from dataclasses import dataclass

from rstyolo.options.base import RunOptions, key
from rstyolo.options.detect import DetectOptions


@dataclass(frozen=True, kw_only=True)
class Inputs:
    """What is run, and on what."""

    model: str = key(help="a .pt file, an export, or a bundled model's name, such as rst26n-hrsc.pt")
    source: str | None = key(None, help="an image, folder, glob, list file, video, camera index or stream URL")
    vid_stride: int = key(1, help="take only every Nth frame of a video", low=1)
    stream_buffer: bool = key(False, help="keep every frame of a live source, rather than only the newest")
    reconnect: float = key(20.0, help="seconds for which a camera or stream that broke off is tried again", low=0)
    aoi: str | None = key(None, help="a polygon file; only objects whose centre is inside are kept")
    crs: str | None = key(None, help="the CRS of images that lack one, such as EPSG:32633")


@dataclass(frozen=True, kw_only=True)
class Outputs:
    """What is written and shown."""

    save: bool = key(True, help="write drawn images and video")
    save_frames: bool = key(False, help="write each drawn frame of a video as <stem>_frames/<stem>_<frame>.jpg")
    save_txt: bool = key(False, help="write labels/<stem>.txt: class and four normalised corners")
    save_conf: bool = key(False, help="end those rows with the score")
    save_json: bool = key(False, help="write predictions.jsonl, a line for each image or frame")
    save_csv: bool = key(False, help="write predictions.csv, a row for each detection")
    save_crop: bool = key(False, help="write straightened cut-outs under crops/<class>/")
    save_geojson: bool = key(False, help="write <stem>.geojson for each georeferenced image, and one merged file")
    save_gpkg: bool = key(False, help="write predictions.gpkg: one merged layer in the source's CRS")
    show: bool = key(False, help="show the drawings in a window; q or Esc ends the run")
    line_width: int | None = key(None, help="of the boxes, in pixels; by the image's size if not given", low=1)
    font_size: int | None = key(None, help="of the captions, in pixels; by the objects' size if not given", low=4)
    show_boxes: bool = key(True, help="draw the boxes and their captions")
    show_labels: bool = key(True, help="draw class names and track ids")
    show_conf: bool = key(True, help="draw scores")


@dataclass(frozen=True, kw_only=True)
class PredictOptions(RunOptions, DetectOptions, Outputs, Inputs):
    """Find objects in images, scenes, video or a stream."""
