import numpy as np

from rstyolo.inference.frames import Frame
from rstyolo.options.predict import Outputs
from rstyolo.visualize.boxes import draw
from rstyolo.visualize.frames import FramePainter
from tests.helpers import blank, detections
from tests.oracles import box

BARE = {"show_labels": False, "show_conf": False}


def caption_rows(image, found, **style):
    return (draw(image, found, ["car"], **style) != draw(image, found, ["car"], **BARE)).any(axis=(1, 2)).sum()


def test_captions_do_not_bury_a_crowd():
    crowd = detections([box(20 + 25 * x, 20 + 25 * y, 20, 10, 30) for x in range(40) for y in range(25)])
    bare, labelled = draw(blank(1024, 660), crowd, ["Schiff ü"], **BARE), draw(blank(1024, 660), crowd, ["Schiff ü"])
    assert 0 < (bare != labelled).any(2).mean() < 0.03


def test_a_caption_on_4k_is_no_taller_than_a_small_car_is_wide():
    car = detections([box(900, 900, 50, 22, 0)])
    assert 14 <= caption_rows(blank(3840, 2160), car) <= 26
    assert caption_rows(blank(1000, 1000), car, font_size=40) == 50


def test_tracks_have_their_own_colours_unless_classes_are_asked_for():
    pair = detections([box(50, 50.5, 60, 20, 0), box(150, 50.5, 60, 20, 0)], id=np.array([4, 5]))
    by_track, by_class = (draw(blank(200, 100), pair, ["car"], 3, **BARE, color_mode=mode) for mode in (None, "class"))
    assert (by_track[40, 50] != by_track[40, 150]).any() and (by_class[40, 50] == by_class[40, 150]).all()


def test_a_trail_follows_the_path_over_the_ground():
    painter = FramePainter(["car"], Outputs(line_width=2, **BARE))
    for index in range(11):  # the camera flies along with the first car; the second is parked
        motion = np.array([[1, 0, 10.0 * index], [0, 1, 0], [0, 0, 1]])
        frame = Frame.of(blank(400, 200), index=index, time=index / 30, motion=motion)
        cars = detections([box(200, 50, 30, 12, 0), box(200 - 10 * index, 150, 30, 12, 0)], id=np.array([1, 2]))
        picture = painter(frame, cars)
    assert picture[50, 102:180].any(axis=1).all() and not picture[50, :95].any() and not picture[150, 120:].any()
