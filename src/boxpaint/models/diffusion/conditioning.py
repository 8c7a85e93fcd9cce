"""The two forms in which the U-Net is given a layout: drawn beside its input, and as tokens to attend to."""

from functools import reduce
from itertools import starmap
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from boxpaint.nn.boxes import bilinear_weights
from boxpaint.nn.layout_batch import LayoutBatch

_KNOTS = 5  # along each side of a class's template
_OCTAVES = 4  # of a box's Fourier features
_DRAWN_AT_ONCE = 256  # objects, which bounds the memory that a crowded layout takes


class Condition(NamedTuple):
    drawing: Tensor  # [B, channels, H, W]
    tokens: Tensor  # [B, 1 + O, width]: the frame's, then the objects'
    valid: Tensor  # [B, 1 + O] bool


class LayoutEncoder(nn.Module):
    """The frame counts as one more object. It tells a withheld layout from one that has no objects."""

    def __init__(self, class_count: int, width: int, channels: int) -> None:
        super().__init__()
        self.classes = nn.Parameter(torch.randn(class_count, width))
        self.frames = nn.Parameter(torch.randn(2, width))  # with the layout withheld, and given
        self.to_template = nn.Linear(width, channels * _KNOTS**2)
        self.from_box = nn.Linear(4 * 2 * _OCTAVES, width)
        self.to_token = nn.Sequential(nn.SiLU(), nn.Linear(width, width), nn.LayerNorm(width))

    def forward(
        self, layouts: LayoutBatch, given: Tensor, extent: tuple[float, float], grid: torch.Size
    ) -> Condition:
        """Encode the layouts that are `given` [B], and withhold the others.

        The drawing has the shape `grid`, of whose cells the frame spans `extent`: both are height, width.
        """
        boxes = F.pad(layouts.boxes, (0, 0, 1, 0))
        boxes[:, 0, 2:] = 1
        valid = F.pad(layouts.valid & given[:, None], (1, 0), value=True)
        kinds = torch.cat(
            [F.embedding(given.long()[:, None], self.frames), F.embedding(layouts.labels, self.classes)], 1
        )

        angles = (boxes[..., None] * torch.pi * 2 ** torch.arange(_OCTAVES, device=boxes.device)).flatten(2)
        tokens = self.to_token(kinds + self.from_box(torch.cat([angles.sin(), angles.cos()], 2)))

        # A template stretched over the box tells each pixel both its class and its place in the object.
        templates = (self.to_template(kinds) * valid[..., None]).unflatten(2, (_KNOTS, -1))
        rows = _stretch(boxes[..., 1] * extent[0], boxes[..., 3] * extent[0], grid[0])
        columns = _stretch(boxes[..., 0] * extent[1], boxes[..., 2] * extent[1], grid[1])
        parts = zip(*(each.split(_DRAWN_AT_ONCE, 1) for each in (rows, templates, columns)), strict=True)
        return Condition(reduce(torch.add, starmap(_drawn, parts)), tokens, valid)


def _drawn(rows: Tensor, templates: Tensor, columns: Tensor) -> Tensor:
    """The sum over objects of templates [B, O, knots, channels * knots], stretched along each axis."""
    return torch.einsum("bohck,bowk->bchw", (rows @ templates).unflatten(3, (-1, _KNOTS)), columns)


def _stretch(start: Tensor, end: Tensor, cells: int) -> Tensor:
    """[..., cells, knots]. A cell counts by the share of it that is covered, so the smallest box shows."""
    start, end, left = start[..., None], end[..., None], torch.arange(cells, device=start.device)
    covered = (end.minimum(left + 1) - start.maximum(left)).clamp(min=0)
    at = ((left + 0.5 - start) / (end - start).clamp(min=1e-6)).clamp(0, 1)
    return bilinear_weights(at * (_KNOTS - 1), _KNOTS) * covered[..., None]
