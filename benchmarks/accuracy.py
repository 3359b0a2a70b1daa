"""Train rstyolo and stock YOLO26n-obb from random weights on the same data, size and epochs, and compare them."""

from benchmarks.runs import Run, make_missing

BUDGETS = {"shapes": (160, 20), "hrsc": (256, 24), "ssdd": (256, 20), "planes": (256, 120), "hit-uav": (320, 20)}
"""Each set's imgsz and epochs."""

SEEDS = range(3)
RECIPE = {"batch": 8, "nbs": 8, "degrees": 180, "flipud": 0.5, "scale": 0.3, "mosaic": 0, "warmup_epochs": 1}
"""Our augmentation and batch, in the peer's keys."""

_SIDES = {"ours": {}, "peer-recipe": RECIPE, "peer-defaults": {}}
_VARIANTS = ({"vote": False}, {"augment": True})


def headline(data: str, side: str, seed: int) -> Run:
    """Return one run of the main comparison."""
    imgsz, epochs = BUDGETS[data]
    settings = {"imgsz": imgsz, "epochs": epochs, "seed": seed} | _SIDES[side]
    return Run(f"accuracy/{data}/{side}-{seed}", data, settings, variants=_VARIANTS)


FURTHER = [
    Run("accuracy/hrsc/fine-tuned-0", "hrsc", {"imgsz": 256, "epochs": 6}, headline("hrsc", "peer-recipe", 0).name),
    Run("accuracy/shapes/heading-0", "shapes", {"imgsz": 160, "epochs": 20, "heading": True}),
    Run("accuracy/ucas/heading-0", "ucas", {"imgsz": 512, "epochs": 60, "heading": True}),
    Run("accuracy/planes/resnet18-0", "planes", {"imgsz": 256, "epochs": 40, "model": "rst-resnet18.yaml"}),
    Run("accuracy/planes/resnet50-0", "planes", {"imgsz": 256, "epochs": 40, "model": "rst-resnet50.yaml"}),
    Run("accuracy/planes/bundled-0", "planes", {"imgsz": 256, "epochs": 120, "model": "rst26n-hrsc.pt"}),
]


def main() -> None:
    runs = [headline(data, side, seed) for seed in SEEDS for data in BUDGETS for side in _SIDES]
    make_missing(runs + FURTHER, __doc__)


if __name__ == "__main__":
    main()
