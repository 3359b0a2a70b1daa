"""CVAT XML for video: a track for each object, with a shape for each of its frames, counted from 0."""

import itertools
import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from rstyolo.data.formats import cvat
from rstyolo.data.formats.base import NO_TRACK, Annotation, LabelFile, Shape, from_shapes, is_set, track_id
from rstyolo.data.formats.writing import Label, Rectangle, Split, as_rectangle, fit_rectangle
from rstyolo.geometry.boxes import wrap
from rstyolo.utils import console

_MAX_FRAMES_BETWEEN_KEYFRAMES = 100_000


class _Keyframe(NamedTuple):
    frame: int
    shape: Shape
    outside: bool  # the object is gone from this frame on


def _frame_step(root: Element) -> int:
    """Return N for a task that holds every Nth frame."""
    step = re.search(r"step=(\d+)", root.findtext("meta//frame_filter") or "")
    return max(int(step[1]), 1) if step else 1


def _interpolate(start: np.ndarray, end: np.ndarray, fraction: float) -> np.ndarray:
    """Return the (4, 2) corners part of the way between two keyframes. As in CVAT, a box turns the shorter way."""
    first = fit_rectangle(start)
    last = fit_rectangle(end)
    last = last._replace(theta=first.theta + float(wrap(np.array(last.theta - first.theta), math.tau)))
    return Rectangle(*(a + fraction * (b - a) for a, b in zip(first, last, strict=True))).corners


def _visible_shapes(file: LabelFile, keyframes: Sequence[_Keyframe], step: int) -> Iterator[tuple[int, Shape]]:
    """Yield each frame in which a track is visible, and its shape. CVAT's own exports leave no gaps to fill."""
    for current, following in itertools.zip_longest(keyframes, keyframes[1:]):
        if current.outside:
            continue
        yield current.frame, current.shape
        if following is None:
            continue
        gap = following.frame - current.frame
        if gap > _MAX_FRAMES_BETWEEN_KEYFRAMES:
            raise file.error(following.shape.location, f"it is {gap:,} frames after the track's last, over the limit")
        for offset in range(step, gap, step):
            corners = _interpolate(current.shape.corners, following.shape.corners, offset / gap)
            yield current.frame + offset, current.shape._replace(corners=corners)


def _keyframes(file: LabelFile, track: Element, remarks: list[str]) -> list[_Keyframe]:
    keyframes = []
    left_out: list[str] = []
    for item in track:
        if item.tag == "attribute":
            continue
        frame = int(item.attrib["frame"])
        location = f"track {track.get('id', '')}, frame {frame}"
        shape = cvat.read_shape(file, location, item, track.get("label", ""), left_out)
        if shape is not None:
            keyframes.append(_Keyframe(frame, shape, is_set(item.get("outside"))))
    remarks += left_out[:1]  # once for the whole track
    return sorted(keyframes, key=lambda keyframe: keyframe.frame)


def _track_ids(tracks: Sequence[Element]) -> list[int]:
    """Return a distinct id for each track. One that was drawn or split off in CVAT gets a new id, after the others."""
    stated = [track_id(track.findtext(f".//attribute[@name='{cvat.ID_ATTRIBUTE}']")) for track in tracks]
    if set(stated) == {NO_TRACK}:
        stated = [track_id(track.get("id")) for track in tracks]
    new_ids = itertools.count(max(stated, default=0) + 1)
    taken = {NO_TRACK}
    ids = []
    for number in stated:
        ids.append(next(new_ids) if number in taken else number)
        taken.add(number)
    return ids


def _read_tracks(file: LabelFile) -> list[Annotation]:
    root = file.content
    tracks = root.findall("track")
    if len({track.get("task_id") for track in tracks}) > 1:
        raise file.error("tracks", "they belong to several videos of a project: export each task by itself")
    step = _frame_step(root)
    remarks: list[str] = []
    shapes = defaultdict(list)
    for track, number in zip(tracks, _track_ids(tracks), strict=True):
        for frame, shape in _visible_shapes(file, _keyframes(file, track, remarks), step):
            shapes[frame].append(shape._replace(track_id=number))
    size = file.image_size(root.findtext("meta//original_size/width"), root.findtext("meta//original_size/height"))
    names = cvat.declared_names(root)
    return [
        from_shapes(file, own, image=f"frame_{frame:06}", frame=frame, size=size, names=names, remarks=remarks)
        for frame, own in sorted(shapes.items())
    ]


def read(file: LabelFile) -> list[Annotation]:
    """Read a CVAT file of either kind: its images, and the frames in which its tracks have a shape."""
    return cvat.read_images(file) + _read_tracks(file)


def _group_by_track(split: Split) -> list[dict[int, Label]]:
    """Return each track's labels by frame, in order of id. A label without an id is a track of one frame."""
    tracks: dict[int, dict[int, Label]] = defaultdict(dict)
    untracked = []
    for image in split.images:
        assert image.frame is not None
        for label in split.labels(image):
            if label.track_id == NO_TRACK or image.frame in tracks[label.track_id]:
                untracked.append({image.frame: label._replace(track_id=NO_TRACK)})
            else:
                tracks[label.track_id][image.frame] = label
    return [tracks[number] for number in sorted(tracks)] + untracked


def _add_shapes(track: Element, labels: dict[int, Label], size: tuple[int, int], step: int, frame_count: int) -> None:
    # All the shapes of a track must be of one kind.
    has_boxes = any(as_rectangle(label.corners, size) for label in labels.values())
    for frame, label in sorted(labels.items()):
        box = fit_rectangle(label.corners) if has_boxes else None
        cvat.add_shape(track, label, box, {"frame": str(frame), "keyframe": "1", "outside": "0"})
        following = frame + step
        if following not in labels and following < frame_count:  # else CVAT would carry the box on
            cvat.add_shape(track, label, box, {"frame": str(following), "keyframe": "1", "outside": "1"})


def write(split: Split, relative: str, video_name: str, frame_count: int) -> str:
    """Write the labels of one video, whose frames are the images of ``split``, as tracks."""
    width, height = size = split.images[0].size
    tracks = _group_by_track(split)
    frames = sorted({frame for labels in tracks for frame in labels})
    step = common_stride(frames)
    task_fields: dict[str, object] = {
        "name": video_name,
        "size": len(range(0, frame_count, step)),
        "mode": "interpolation",
        "start_frame": 0,
        "stop_frame": frame_count - 1,
        "frame_filter": f"step={step}" if step > 1 else "",
        "source": video_name,
    }
    root = cvat.new_document(split.names, task_fields)
    original_size = SubElement(root.findall("meta/task")[0], "original_size")
    SubElement(original_size, "width").text = str(width)
    SubElement(original_size, "height").text = str(height)
    new_ids = itertools.count(max(label.track_id for labels in tracks for label in labels.values()) + 1)
    mixed = 0
    for labels in tracks:
        first = next(iter(labels.values()))
        number = next(new_ids) if first.track_id == NO_TRACK else first.track_id
        names = Counter(label.name for label in labels.values())
        mixed += len(names) > 1
        name = names.most_common(1)[0][0]
        track = SubElement(root, "track", id=str(number), label=name, source=cvat.source_of(first))
        _add_shapes(track, labels, size, step, frame_count)
    if mixed:
        console.warn(f"{video_name}: {mixed} tracks change class; CVAT allows one, so each gets its most frequent")
    if step > 1:
        console.note(f"{video_name} has boxes on one frame in {step}: create its CVAT task with frame step {step}")
    return cvat.write_document(split, relative, root)


def common_stride(frames: Collection[int]) -> int:
    """Return the stride at which frames were taken. One frame alone shows none."""
    return math.gcd(*frames) if len(frames) > 1 else 1
