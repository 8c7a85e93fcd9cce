"""Mask entropy: how undecided a model is about which object owns a pixel."""

from collections.abc import Iterable

import torch
from torch import Tensor

Window = tuple[slice, slice]  # rows and columns
WHOLE = slice(None), slice(None)


def pixel_entropy(shares: Iterable[tuple[Window, Tensor]], like: Tensor, background: bool) -> Tensor:
    """-sum m ln m over objects, each of whose shares m is 0 outside its window.

    Args:
        shares: for each object, its window and its shares there.
        like: a tensor [..., H, W] of the result's shape.
        background: whether a background layer has what the objects leave of each pixel.

    Returns:
        The entropy of each pixel, in float32.
    """
    entropy, left = torch.zeros_like(like, dtype=torch.float32), torch.ones_like(like, dtype=torch.float32)
    for window, share in shares:
        entropy[..., *window] += torch.special.entr(share.float())
        left[..., *window] -= share
    return entropy + torch.special.entr(left.clamp(min=0)) if background else entropy
