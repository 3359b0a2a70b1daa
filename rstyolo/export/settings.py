"""From the keys of ``export`` to what is written, or to the reason why they do not go together."""

from dataclasses import replace

from rstyolo.export.formats import FORMATS
from rstyolo.geometry.calibration import Calibration
from rstyolo.inference.calibrated import check_calibrated_scale
from rstyolo.inference.layout import Layout, input_shape
from rstyolo.options.detect import DetectOptions
from rstyolo.options.export import ExportOptions
from rstyolo.structures.export_metadata import ExportMetadata, GraphSettings
from rstyolo.structures.metadata import ModelMetadata
from rstyolo.utils.errors import UserError

_NMS_KEYS = ("conf", "iou", "agnostic_nms", "max_det", "calibration")
_LOWEST_OPSETS = {"nms": 18, "int8": 13}


def _is_given(options: ExportOptions, name: str) -> bool:
    return getattr(options, name) != getattr(ExportOptions, name)


def check_keys(options: ExportOptions) -> None:
    """Refuse keys that would have no effect, or that exclude each other."""
    for name in sorted({name for target in FORMATS.values() for name in target.keys}):
        if _is_given(options, name) and name not in FORMATS[options.format].keys:
            fitting = " or ".join(key for key, target in FORMATS.items() if name in target.keys)
            raise UserError(f"format={options.format} does not take {name}: leave it out, or give format={fitting}")
    for name in _NMS_KEYS:
        if _is_given(options, name) and not options.nms:
            raise UserError(f"{name} is built into a graph only with nms=True; without that, give it to predict")
    for name, opset in _LOWEST_OPSETS.items():
        if _is_given(options, name) and options.opset < opset:
            raise UserError(f"{name}=True needs opset={opset} or higher")
    clashes = {
        "half and int8 exclude each other": options.half and options.int8,
        "int8=True needs data=, to calibrate on and to measure the change": options.int8 and not options.data,
        "int8 cannot go with nms": options.int8 and options.nms,
        "fraction goes with int8=True": options.fraction not in (None, 1) and not options.int8,
        "a graph with nms=True takes one image at a time: leave batch out": options.batch > 1 and options.nms,
    }
    for cause, clash in clashes.items():
        if clash:
            raise UserError(cause)


def _graph_settings(options: ExportOptions) -> GraphSettings:
    settings = GraphSettings(
        batch=options.batch, dynamic=options.dynamic, half=options.half, int8=options.int8, opset=options.opset
    )
    if not options.nms:
        return settings
    return replace(
        settings,
        nms=True,
        end_to_end=True,
        conf=DetectOptions.conf if options.conf is None else options.conf,
        iou=DetectOptions.iou if options.iou is None else options.iou,
        agnostic_nms=options.agnostic_nms,
        max_det=options.max_det,
    )


def _with_tiles(meta: ModelMetadata, options: ExportOptions) -> ModelMetadata:
    """Return the card of a model that was trained on the tiles that the keys ask for, as ``predict`` reads them."""
    if options.tile is None and options.overlap is None:
        return meta
    layout = Layout.choose(meta, None, DetectOptions(imgsz=options.imgsz, tile=options.tile, overlap=options.overlap))
    meta = replace(meta, fixed_scale=True)
    if not layout.tile:
        return replace(meta, tile=None, overlap=None)
    return replace(meta, tile=layout.tile, overlap=layout.overlap, imgsz=round(layout.tile * layout.gain), canvas=None)


def _at_trained_resolution(meta: ModelMetadata, options: ExportOptions) -> ModelMetadata:
    """Give tiles to a model that knows a ground resolution: a graph that shrank a larger scene would leave it."""
    if not meta.gsd or meta.tile or meta.fixed_scale:
        return meta
    if not meta.usual_side or meta.canvas or options.imgsz:
        raise UserError(
            f"this model needs {meta.gsd[0]:.3g} m for an input pixel, and a graph with nms=True reads no "
            "georeferencing: give tile=N for scenes, or tile=False for images like its own. Or leave nms out, and "
            "run the export with rstyolo"
        )
    tiles = Layout.choose(meta, None, DetectOptions()).at_gain(meta.imgsz / meta.usual_side, meta)
    return replace(meta, tile=tiles.tile, overlap=tiles.overlap)


def describe_export(meta: ModelMetadata, options: ExportOptions) -> ExportMetadata:
    """Return what the export of a model with this card will say about itself."""
    meta = _with_tiles(meta, options)
    calibration = Calibration.read(options.calibration) if options.calibration else None
    if options.nms:
        meta = _at_trained_resolution(meta, options)
    if calibration:
        check_calibrated_scale(meta, calibration.pixels.max())
    if not options.refine:
        meta = replace(meta, refiner=None)
    return ExportMetadata(
        model=meta,
        shape=input_shape(options.imgsz or meta.input_size[::-1]),
        settings=_graph_settings(options),
        calibration=calibration,
    )
