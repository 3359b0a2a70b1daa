"""The map files of a run: a GeoJSON for each scene, and one merged layer of them all."""

import importlib
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from rstyolo.inference.frames import Frame
from rstyolo.outputs.layers import write_geojson, write_geopackage
from rstyolo.outputs.placing import PlacedScene, georeference_of
from rstyolo.structures.detections import Detections
from rstyolo.utils import console
from rstyolo.utils.errors import UserError
from rstyolo.utils.files import unique_names

GEOPACKAGE = "predictions.gpkg"


def merged_geojson_name(stems: Sequence[str]) -> str:
    """Return the name of the merged GeoJSON, which is no scene's own."""
    return f"{unique_names([*stems, 'predictions'])[-1]}.geojson"


def check_any_placeable(sources: Sequence[tuple[str, Path | None]], crs: str | None) -> None:
    """Raise the first cause unless a source can be placed. Each is a name, and a path if it is an image file."""
    causes = []
    for source, path in sources:
        try:
            georeference_of(source, path, crs)
        except UserError as error:
            causes.append(error)
        else:
            return
    raise causes[0]


class MapWriter:
    """Writes each scene's GeoJSON at once, and the merged layers when ``stack`` closes."""

    def __init__(
        self,
        stack: ExitStack,
        folder: Path,
        names: Sequence[str],
        *,
        geojson: bool,
        geopackage: bool,
        crs: str | None,
        skipped: list[str],
    ) -> None:
        """A source that cannot be placed is reported and added to ``skipped``."""
        for package in ("shapely", "pyogrio") if geopackage else ("shapely",):
            importlib.import_module(package)  # a missing one must not show only when all the work is done
        self._folder, self._names, self._crs, self._skipped = folder, names, crs, skipped
        self._geojson, self._geopackage = geojson, geopackage
        self._scenes: dict[str, PlacedScene] = {}  # by stem
        stack.callback(self._write_merged)

    def __call__(self, frame: Frame, found: Detections) -> None:
        try:
            scene = PlacedScene.of(frame, found, self._crs)
        except UserError as error:
            if frame.source not in self._skipped:
                console.warn(str(error), "Not on the map")
                self._skipped.append(frame.source)
            return
        self._scenes[frame.stem] = scene
        if self._geojson:
            write_geojson(self._folder / f"{frame.stem}.geojson", [scene], self._names)

    def _write_merged(self) -> None:
        from rstyolo.outputs.scene_merging import merge_scenes

        scenes = list(self._scenes.values())
        merged = merge_scenes(scenes)
        if self._geojson and len(scenes) > 1:
            write_geojson(self._folder / merged_geojson_name(list(self._scenes)), merged, self._names)
        if self._geopackage and scenes:
            write_geopackage(self._folder / GEOPACKAGE, merged, self._names)
        if len(scenes) > 1:
            before, after = (sum(len(scene.detections) for scene in each) for each in (scenes, merged))
            console.note(f"The merged layer has {after} objects; {before - after} doubles in overlaps are left out")
