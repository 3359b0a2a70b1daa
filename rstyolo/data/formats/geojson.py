"""GeoJSON polygons over georeferenced images: a file for each, or one layer for all."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from rstyolo.data.formats.base import Annotation, Format, LabelFile, Shape, flag, gather, locate, numbers, outline
from rstyolo.imagery.headers import open_with_gdal, read_header

_CLASS_FIELDS = ("class_name", "class", "label", "category", "type", "name", "class_id")


def _crs(file: LabelFile) -> str:
    """Return the layer's CRS. Only EPSG codes are taken: GDAL would follow any other name as a path or a URL."""
    name = ((file.content.get("crs") or {}).get("properties") or {}).get("name", "CRS84")
    if name.endswith("CRS84"):
        return "EPSG:4326"
    if code := re.search(r"EPSG\b.*?(\d+)$", name, re.IGNORECASE):
        return f"EPSG:{code[1]}"
    raise file.error("crs", f"{name} is not an EPSG code: export the layer in EPSG:4326")


def _on_the_map(file: LabelFile, remarks: list[str]) -> list[Shape]:
    """Return each polygon's outer ring, in the layer's coordinates, with its class."""
    features = file.content["features"]
    fields = [{key.lower(): value for key, value in (each.get("properties") or {}).items()} for each in features]
    present = [key for key in _CLASS_FIELDS if any(each.get(key) is not None for each in fields)]
    worded = [key for key in present if any(isinstance(each.get(key), str) for each in fields)]
    field, rings = next(iter(worded + present), None), []
    for number, (feature, own) in enumerate(zip(features, fields, strict=True), 1):
        place, geometry = f"feature {number}", feature.get("geometry") or {"type": "feature without geometry"}
        if geometry["type"] not in ("Polygon", "MultiPolygon"):
            remarks.append(f"{locate(file.path, place)}: a {geometry['type']} is no box, and is left out")
            continue
        if field and own.get(field) is None:
            raise file.error(place, f"its {field} is empty, where other features have their class")
        for part in [geometry["coordinates"]] if geometry["type"] == "Polygon" else geometry["coordinates"]:
            name = str(own[field]) if field else "object"
            rings.append(Shape(numbers(file, place, part[0])[:, :2], name, place, flag(own.get("difficult"))))
    return rings


def _over(file: LabelFile, image: Path, rings: list[Shape]) -> tuple[list[Shape], np.ndarray] | None:
    """Return the polygons that reach into an image, in its pixels, and which they are; None if it is not on a map."""
    from rasterio.warp import transform

    if not (driver := read_header(image).driver):
        return None
    with open_with_gdal(image, driver) as source:
        crs, to_pixels, size = source.crs, ~source.transform, (source.width, source.height)
    if not crs:
        return None
    if not rings:
        return [], np.zeros(0, int)
    starts = np.cumsum([0, *(len(ring.corners) for ring in rings)])
    try:
        x, y = transform(_crs(file), crs, *np.concatenate([ring.corners for ring in rings]).T)
    except Exception as error:  # GDAL's errors have no public base class
        raise file.error("coordinates", f"they cannot be read as {_crs(file)} ({error})") from None
    points = np.column_stack((x, y, np.ones(len(x)))) @ np.reshape(to_pixels[:6], (2, 3)).T
    low, high = np.minimum.reduceat(points, starts[:-1]), np.maximum.reduceat(points, starts[:-1])
    inside = np.flatnonzero(((high > 0) & (low < size)).all(1))
    placed = [outline(file, rings[row].place, points[starts[row] : starts[row + 1]]) for row in inside]
    return [rings[row]._replace(corners=corners) for row, corners in zip(inside, placed, strict=True)], inside


def _read(file: LabelFile) -> list[Annotation]:
    remarks: list[str] = []
    rings, records = _on_the_map(file, remarks), []
    astray = np.ones(len(rings), bool)
    for image in dict.fromkeys(file.images):
        if found := _over(file, image, rings):
            astray[found[1]] = False
            records.append(gather(file, found[0], image=str(image), remarks=remarks))
    if not records:
        raise file.error("features", "there is no image with a CRS to lay them on; GeoJSON labels need a GeoTIFF")
    if rings and astray.all():
        raise file.error("features", f"read as {_crs(file)}, none lies on an image: check the layer's CRS")
    remarks += [f"{locate(file.path, rings[row].place)}: it lies on no image" for row in np.flatnonzero(astray)]
    return records


def _recognises(content: Any) -> bool:
    return isinstance(content, dict) and content.get("type") == "FeatureCollection"


FORMAT = Format("geojson", (".geojson", ".json"), _recognises, _read, whole_set=True)
