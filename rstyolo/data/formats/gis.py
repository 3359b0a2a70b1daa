"""Labels drawn in a GIS over georeferenced images: a layer for each image, or one for all."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rstyolo.data.formats.base import Annotation, LabelFile, Shape, from_shapes, is_set, locate
from rstyolo.data.formats.conventions import name_words
from rstyolo.data.formats.shapes import polygon_corners
from rstyolo.data.formats.writing import Label, Split
from rstyolo.geometry.boxes import clockwise
from rstyolo.geometry.geodesy import LON_LAT, geojson_geometries, reproject
from rstyolo.geometry.iou import polygon_iou
from rstyolo.geometry.neighbours import overlapping_pairs
from rstyolo.imagery.georeference import Georeference, read_georeference
from rstyolo.utils.errors import UserError

if TYPE_CHECKING:
    from rstyolo.data.formats.layers import Layer

SINGLE_CLASS = "single"
"""As ``class_field=``, it says that no field holds a class."""

_DEFAULT_CLASS = "object"
_CLASS_FIELDS = ("name", "class_name", "class", "label", "category", "type", "class_id")  # the first wins
_NOT_CLASS_FIELDS = ("id", "fid", "gid", "objectid", "ogc_fid", "uuid", "difficult")
_MEASURE_WORDS = {"area", "length", "width", "perimeter", "conf", "score"}
_FEATURES_TO_TELL_PROPER_NAMES = 5


def recognises_geojson(content: Any) -> bool:
    """Tell GeoJSON features."""
    return isinstance(content, dict) and content.get("type") in ("FeatureCollection", "Feature")


def recognises_binary(content: None) -> bool:
    """Tell a GeoPackage or a Shapefile: the suffix is enough."""
    return True


def _may_hold_classes(field: str, values: list[Any]) -> bool:
    if field in _NOT_CLASS_FIELDS or name_words(field) & _MEASURE_WORDS:
        return False
    return any(isinstance(value, str | int) for value in values)


def _class_field(file: LabelFile, fields: dict[str, list[Any]]) -> str | None:
    """Return the field, in lower case, that holds the classes; None for a layer of one class. It is never guessed."""
    listed = ", ".join(fields) or "none"
    if file.class_field:
        if file.class_field.lower() in fields:
            return file.class_field.lower()
        if file.class_field == SINGLE_CLASS:
            return None
        raise file.error("fields", f"class_field={file.class_field} is not among them: {listed}")
    filled = {field: values for field, values in fields.items() if any(value not in (None, "") for value in values)}
    usual = [field for field in _CLASS_FIELDS if field in filled]
    usual.sort(key=lambda field: not any(isinstance(value, str) for value in filled[field]))  # words before numbers
    others = [field for field, values in filled.items() if _may_hold_classes(field, values) and field not in usual[:1]]
    if not others:
        return usual[0] if usual else None
    if usual:
        values = filled[usual[0]]
        distinct = len(set(map(str, values)))
        names_each_object = distinct == len(values) >= _FEATURES_TO_TELL_PROPER_NAMES
        if not names_each_object or all(len(set(map(str, filled[field]))) == distinct for field in others):
            return usual[0]
    advice = f"name it, as in class_field={others[0]}, or give class_field={SINGLE_CLASS} if all are of one class"
    raise file.error("fields", f"it is not clear which of {listed} holds the class: {advice}")


def _polygons(file: LabelFile, layer: "Layer", remarks: list[str]) -> list[Shape]:
    """Return each polygon with its class. In place of four corners, it has its outline in the layer's CRS."""
    from rstyolo.data.formats.layers import polygons_of

    if not len(layer.geometries):
        return []
    fields = {field.lower(): values for field, values in layer.fields.items()}
    class_field = _class_field(file, fields)
    shapes = []
    for index, geometry in enumerate(layer.geometries):
        location = f"feature {index + 1}"
        polygons = polygons_of(geometry, layer.crs)
        if not polygons:
            remarks.append(file.not_a_box(location, geometry.geom_type if geometry else "feature without geometry"))
            continue
        name = fields[class_field][index] if class_field else _DEFAULT_CLASS
        if name in (None, ""):
            raise file.error(location, f"its {class_field}, which holds the class, is empty")
        ignored = "difficult" in fields and is_set(fields["difficult"][index])
        shapes += [
            Shape(np.array(polygon.exterior.coords)[:, :2], str(name), location, ignored) for polygon in polygons
        ]
    return shapes


def _on_image(
    file: LabelFile, layer: "Layer", shapes: list[Shape], envelopes: np.ndarray, georeference: Georeference
) -> dict[int, Shape]:
    """Return the shapes that reach into an image, with four corners in its pixels, by their index."""
    from rstyolo.data.formats.layers import footprint, to_pixels

    near = np.unique(overlapping_pairs(envelopes, footprint(georeference, layer.crs))[0]).tolist()
    if not near:
        return {}
    outlines = [shapes[index].corners for index in near]
    pixels = to_pixels(np.concatenate(outlines), layer.crs, georeference)
    outlines = np.split(pixels, np.cumsum([len(outline) for outline in outlines])[:-1])
    corners = [
        clockwise(polygon_corners(file, shapes[index].location, outline))
        for index, outline in zip(near, outlines, strict=True)
    ]
    width, height = georeference.width, georeference.height
    whole_image = np.array([width / 2, height / 2, width, height, 0])
    overlaps = polygon_iou(np.array(corners), np.tile(whole_image, (len(corners), 1)))
    centre_inside = (abs(np.mean(corners, axis=1) - whole_image[:2]) < whole_image[:2]).all(1)
    reaches = centre_inside | (overlaps * width * height > 0.01)
    return {near[row]: shapes[near[row]]._replace(corners=corners[row]) for row in np.flatnonzero(reaches)}


def _georeferences(file: LabelFile, remarks: list[str]) -> dict[Path, Georeference]:
    georeferences = {}
    causes = []
    for image in file.images:
        try:
            georeferences[image] = read_georeference(image, file.crs)
        except UserError as error:
            causes.append(str(error))
    if not georeferences:
        raise file.error("features", f"there is no image to lay them on. {causes[0] if causes else ''}".strip())
    remarks += [f"{file.path} cannot label this image: {cause}" for cause in causes]
    return georeferences


def read(file: LabelFile) -> list[Annotation]:
    """Lay a layer on each of the images. One that a shared layer never touches gets no annotation: it is unlabelled."""
    from rstyolo.data.formats.layers import read_layer

    layer = read_layer(file.path, file.content, file.crs)
    remarks: list[str] = []
    shapes = _polygons(file, layer, remarks)
    envelopes = np.array([(*shape.corners.min(0), *shape.corners.max(0)) for shape in shapes]).reshape(-1, 4)
    headed = file.path.suffix.lower() != ".shp"  # a Shapefile reverses outlines, to make them all clockwise
    unplaced = set(range(len(shapes)))
    annotations = []
    for image, georeference in _georeferences(file, remarks).items():
        own = _on_image(file, layer, shapes, envelopes, georeference)
        unplaced -= own.keys()
        if own or len(file.images) == 1:
            annotations.append(from_shapes(file, own.values(), image=str(image), headed=headed, remarks=remarks))
    if shapes and len(unplaced) == len(shapes):
        raise file.error("features", f"read as {layer.crs.name}, none lies on an image: check the layer's CRS")
    remarks += [f"{locate(file.path, shapes[index].location)}: it lies on no image" for index in sorted(unplaced)]
    return annotations


def _properties(label: Label) -> dict[str, Any]:
    properties = {"class": label.class_index, "name": label.name, "difficult": label.ignored}
    if label.score is not None:
        properties["conf"] = label.score
    return properties


def write_geojson(split: Split) -> str:
    """Write ``labels/<split>/<stem>.geojson``, in longitude and latitude."""
    for image in split.images:
        if image.video:
            raise UserError(f"{image.video} is a video, and to=geojson needs georeferenced images")
        georeference = read_georeference(image.sample.image, split.crs)
        corners = reproject(georeference.to_map(image.sample.labels.corners), georeference.crs, LON_LAT)
        if np.isnan(corners).any():
            raise UserError(f"{image.sample.image}: {georeference.crs.name} puts some of its boxes off the Earth")
        features = [
            {"type": "Feature", "properties": _properties(label), "geometry": geometry}
            for label, geometry in zip(split.labels(image), geojson_geometries(corners), strict=True)
        ]
        split.write(f"labels/{split.name}/{image.stem}.geojson", {"type": "FeatureCollection", "features": features})
    return f"labels/{split.name}"
