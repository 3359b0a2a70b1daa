"""The keys that choose the detector's method. A checkpoint stores them."""

from dataclasses import dataclass
from typing import Literal

from rstyolo.options.base import key


@dataclass(frozen=True, kw_only=True)
class Method:
    """How angles are coded and boxes are learnt."""

    angle_coder: Literal["rst", "raw", "csl", "psc", "psc-dual"] = key("rst", help="what the angle branch regresses")
    anisotropy: float = key(2.0, help="rst: a square's eigenvalue ratio; 1 is isotropic", low=1, high=16)
    squares: bool = key(True, help="rst: add the fourth harmonic, which gives squares their true angle")
    heading: bool = key(False, help="learn which end is the front: the first edge of each label")
    box_loss: Literal["piou", "hpiou", "kld", "gwd", "kfiou", "probiou", "smoothl1"] = key("piou", help="the box loss")
    piou_k: float = key(10.0, help="piou, hpiou: steepness of the masks' edges, for each pixel", low=0.1, high=100)
    assigner: Literal["iou", "probiou"] = key("iou", help="the overlap that ranks anchors: true IoU or ProbIoU")
    supervision: Literal["obb", "hbb"] = key("obb", help="hbb learns rotated boxes from upright labels")
