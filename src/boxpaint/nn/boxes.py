"""Between boxes and pixels. Bilinear reading is separable, so each way is two matrix products."""

import math

import torch
from torch import Tensor

from boxpaint.nn.layout_batch import LayoutBatch


def place_masks(masks: Tensor, boxes: Tensor, height: int, width: int) -> Tensor:
    """Stretch masks [N, M, M] over their boxes [N, 4] in an empty frame: [N, height, width]."""
    side = masks.shape[-1]

    def weights(start: Tensor, end: Tensor, pixels: int) -> Tensor:
        at = torch.linspace(0, 1, pixels, device=boxes.device)
        extent = (end - start).clamp(min=1e-9)  # a sliver can round to nothing in float32
        return bilinear_weights((side - 1) * (at - start[:, None]) / extent[:, None], side).to(masks.dtype)

    x0, y0, x1, y1 = boxes.unbind(-1)
    return weights(y0, y1, height) @ masks @ weights(x0, x1, width).mT


def pool_boxes(features: Tensor, layouts: LayoutBatch, bins: int, aligned: bool) -> Tensor:
    """RoIAlign of features [B, C, H, W] in every object's box: [N, C, bins, bins].

    `aligned` is as in torchvision: without it boxes sit half a cell off and are at least a cell wide.
    """
    batch, channels, height, width = features.shape
    _, y0, _, y1 = layouts.boxes.unbind(-1)
    x0, _, x1, _ = layouts.pack(layouts.boxes).unbind(-1)
    rows = _bin_weights(y0, y1, height, bins, aligned).to(features.dtype)  # [B, O, bins, H]
    columns = _bin_weights(x0, x1, width, bins, aligned).to(features.dtype)  # [N, bins, W]
    strips = rows.flatten(1, 2) @ features.permute(0, 2, 3, 1).reshape(batch, height, width * channels)
    strips = layouts.pack(strips.view(batch, -1, bins, width, channels))
    return (columns[:, None] @ strips).permute(0, 3, 1, 2)


def cover(boxes: Tensor, height: int, width: int) -> Tensor:
    """Which pixels have their centre in any of the boxes [B, O, 4]: bool [B, height, width]."""

    def inside(start: Tensor, end: Tensor, pixels: int) -> Tensor:
        centres = (torch.arange(pixels, device=boxes.device) + 0.5) / pixels
        return ((centres >= start[..., None]) & (centres < end[..., None])).float()

    x0, y0, x1, y1 = boxes.unbind(-1)
    return inside(y0, y1, height).mT @ inside(x0, x1, width) > 0


def _bin_weights(start: Tensor, end: Tensor, cells: int, bins: int, aligned: bool) -> Tensor:
    """One axis of RoIAlign, [..., bins, cells]: a bin is the mean of a sample for each cell it spans."""
    start, extent = start * cells, end * cells - start * cells
    start, extent = (start - 0.5, extent) if aligned else (start, extent.clamp(min=1))
    start, bin_size = start[..., None, None], extent[..., None, None] / bins
    count = bin_size.ceil().clamp(min=1)
    sample = torch.arange(math.ceil(cells / bins), device=start.device)
    at = start + bin_size * (torch.arange(bins, device=start.device)[:, None] + (sample + 0.5) / count)
    share = ((sample < count) & (at <= cells)) / count
    return (bilinear_weights(at.clamp(0, cells - 1), cells) * share[..., None]).sum(-2)


def bilinear_weights(at: Tensor, cells: int) -> Tensor:
    """How much each of a row of cells gives to a reading at `at`: [..., cells], fading to 0 outside."""
    return (1 - (at[..., None] - torch.arange(cells, device=at.device)).abs()).clamp(min=0)
