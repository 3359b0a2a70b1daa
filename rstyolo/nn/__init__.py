"""The RST angle code and the PIoU loss, with the methods that they are compared to, for any PyTorch detector."""

from rstyolo.nn.piou import piou, piou_loss
from rstyolo.nn.rst import decode_rst, encode_rst

__all__ = ["decode_rst", "encode_rst", "piou", "piou_loss"]
