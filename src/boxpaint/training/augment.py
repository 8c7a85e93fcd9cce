"""Differentiable augmentation of all that the discriminator sees (Zhao et al., 2020).

`chances` are uniform from -1 to 1, a row a picture. A real picture and its generated twin share theirs.
"""

from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor

from boxpaint.layout_batch import LayoutBatch


def jitter_colours(images: Tensor, strength: float, chances: Tensor) -> Tensor:
    """Change each picture's saturation, contrast and brightness, by `chances` [B, 3]."""
    if strength == 0:
        return images
    saturation, contrast, brightness = (strength / 2 * chances).T[..., None, None, None]
    grey = images.mean(1, keepdim=True)
    level = grey.mean((2, 3), keepdim=True)
    images = grey + (images - grey) * (1 + 2 * saturation)
    return (images - level) * (1 + contrast) + (level + brightness)


def shift_pictures(images: Tensor, reach: float, chances: Tensor) -> Tensor:
    """Move each picture right and down by `reach` x `chances` [B, 2] of its size, in whole pixels.

    Whole pixels, since blurring between them would hide grain from the discriminator. Grey moves in.
    """
    if reach == 0:
        return images

    def source(chance: Tensor, pixels: int) -> Tensor:  # from -1 to 1
        return (torch.arange(pixels, device=images.device) + 0.5) * (2 / pixels) - 1 - 2 * reach * chance

    x, y = source(chances[:, :1], images.shape[3]), source(chances[:, 1:], images.shape[2])
    grid = torch.stack(torch.broadcast_tensors(x[:, None, :], y[:, :, None]), 3)
    return F.grid_sample(images.float(), grid, mode="nearest", align_corners=False)


def shift_boxes(layouts: LayoutBatch, reach: float, chances: Tensor) -> LayoutBatch:
    """Where the boxes lie after `shift_pictures`, to half a pixel, cut to the frame."""
    if reach == 0:
        return layouts
    moved = (layouts.boxes + reach * chances.repeat(1, 2)[:, None]).clamp(0, 1)
    return replace(layouts, boxes=moved * layouts.valid[..., None])
