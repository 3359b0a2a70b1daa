"""Which files of a run folder belong to a run of ``predict`` or ``track``."""

import re
from collections.abc import Collection, Sequence

from rstyolo.data.formats.predictions import NAMES_FILE
from rstyolo.inference.sources import Source
from rstyolo.outputs.maps import GEOPACKAGE, merged_geojson_name
from rstyolo.utils.files import normalize_name

_WHOLE_RUN = {
    "predictions.jsonl": "save_json",
    "predictions.csv": "save_csv",
    NAMES_FILE: "save_txt",
    GEOPACKAGE: "save_gpkg",
    "tracks.csv": "tracks",
    "counts.csv": "zones",
}
_OF_AN_IMAGE = {
    r"([^/]+)\.jpg": "save",
    r"([^/]+)\.geojson": "save_geojson",
    r"labels/([^/]+)\.txt": "save_txt",
    r"crops/[^/]+/([^/]+)_\d+\.jpg": "save_crop",
}
_OF_A_VIDEO = {
    r"([^/]+)\.mp4": "save",
    r"([^/]+)_frames/\1_\d+\.jpg": "save_frames",
    r"labels/([^/]+)_\d+\.txt": "save_txt",
    r"crops/[^/]+/([^/]+)_\d+_\d+\.jpg": "save_crop",
}


class OutputNames:
    """Tells the files that a run over some sources writes, by their paths inside the run folder."""

    def __init__(self, sources: Sequence[Source], outputs: Collection[str]) -> None:
        """``outputs`` are the names of the keys that are on, and "tracks" for ``tracks.csv``."""
        self._outputs = outputs
        self._whole_run = _WHOLE_RUN | {merged_geojson_name([source.stem for source in sources]): "save_geojson"}
        self._images = {normalize_name(source.stem) for source in sources if not source.is_video}
        self._videos = {normalize_name(source.stem) for source in sources if source.is_video}

    def _output_of(self, path: str) -> str | None:
        path = normalize_name(path)
        if len(self._images) == 1 and not self._videos and not any(stem in path for stem in self._images):
            return self._whole_run.get(path)  # a loop over single images lists a growing folder each time
        for patterns, stems in ((_OF_AN_IMAGE, self._images), (_OF_A_VIDEO, self._videos)):
            for pattern, output in patterns.items():
                if (match := re.fullmatch(pattern, path)) and match[1] in stems:
                    return output
        return self._whole_run.get(path)

    def is_written(self, path: str) -> bool:
        """Tell whether this run may write the file."""
        return self._output_of(path) in self._outputs

    def is_outdated(self, path: str) -> bool:
        """Tell whether a run over these sources would write the file, with any keys. Other sources' files stay."""
        return self._output_of(path) is not None and path != NAMES_FILE  # their labels need it
