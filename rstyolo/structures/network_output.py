"""What a network says about each of its anchors, before NMS."""

from typing import NamedTuple, Self

import numpy as np

from rstyolo.geometry.arrays import Array, namespace


def _swap(array: Array) -> Array:
    """Swap anchors and channels, in a way that exports to ONNX."""
    return array.swapaxes(1, 2) if isinstance(array, np.ndarray) else array.transpose(1, 2)


class NetworkOutput(NamedTuple):
    """Arrays over the A anchors of B images: tensors inside a model, NumPy arrays out of a back end."""

    boxes: Array  # (B, A, 5) canonical boxes, in input pixels
    scores: Array  # (B, A, classes), from 0 to 1
    strength: Array  # (B, A) how sure the angle code is
    front: Array | None = None  # (B, A, 2) cosine and sine of the heading, if the model has one
    theta_error: Array | None = None  # (B, A), only from a graph that returns final detections
    heading_conf: Array | None = None  # (B, A), likewise

    def of_image(self, index: int) -> Self:
        """Return the arrays of one image, without the batch axis."""
        return type(self)(*(None if field is None else field[index] for field in self))

    def pack(self) -> tuple[Array, Array]:
        """Return the two tensors of an exported graph.

        Returns:
            ``output0`` (B, 4 + classes + 1, A): cx, cy, w, h, the class scores and θ, which is Ultralytics' layout;
            and ``orientation`` (B, 1 or 3, A): the strength, then the heading's cosine and sine.
        """
        xp = namespace(self.boxes)
        boxes = _swap(self.boxes)
        output = xp.concatenate((boxes[:, :4], _swap(self.scores), boxes[:, 4:]), 1)
        orientation = self.strength[:, None]
        if self.front is not None:
            orientation = xp.concatenate((orientation, _swap(self.front)), 1)
        return output, orientation

    @classmethod
    def unpack(cls, output: Array, orientation: Array) -> Self:
        """Name the parts of what ``pack`` returns."""
        boxes = output[:, [0, 1, 2, 3, -1]].swapaxes(1, 2)
        scores = output[:, 4:-1].swapaxes(1, 2)
        front = orientation[:, 1:].swapaxes(1, 2) if orientation.shape[1] > 1 else None
        return cls(boxes, scores, orientation[:, 0], front)
