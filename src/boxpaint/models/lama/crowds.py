"""Painting thousands of objects without holding a mask the size of the picture for each.

The blocks see objects only through sums of masks times an affine function of styles. So any number of
objects can be replaced, exactly, by the corners of a simplex in the space of styles: a corner's mask is the
sum of the objects' masks, each weighted by its style's barycentric coordinate.
"""

import math
from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from boxpaint.models.lama.shapes import Shapes, even_masks, tainted
from boxpaint.nn.adaptions.base import Adaption, ObjectCodes
from boxpaint.nn.adaptions.lama import LocalityAware
from boxpaint.nn.basics import as_given, as_maps, as_rows, is_plain_inference
from boxpaint.nn.layout_batch import LayoutBatch

_CROWD = 512  # objects: well over the number of corners, so that replacing them saves memory
_CROWD_VALUES, _PART_VALUES = 2**23, 2**22  # of masks, for all the objects and for those taken at a time


def is_crowd(layouts: LayoutBatch, size: tuple[int, int], adaption: Adaption) -> bool:
    """Whether `stand_ins` pays. The other adaptions compare each object's mask with all the rest."""
    if not is_plain_inference() or type(adaption) not in (Adaption, LocalityAware):
        return False
    return layouts.valid.shape[1] > _CROWD and layouts.valid.numel() * math.prod(size) > _CROWD_VALUES


def stand_ins(
    shapes: Shapes,
    objects: ObjectCodes,
    styles: Tensor,
    adaption: Adaption,
    shape: tuple[int, int],
    taint: float,
) -> tuple[Tensor, Tensor]:
    """Masks [B, D + 1, *shape] and styles [B, D + 1, D] that paint as objects with `styles` [B, O, D] do."""
    batch, _, width = styles.shape
    even = even_masks(objects.valid)

    def parts() -> Iterator[tuple[slice, Tensor, ObjectCodes]]:
        start = 0
        for raw in shapes.placed(shape, max(_PART_VALUES // (batch * math.prod(shape)), 1)):
            rows = slice(start, start := start + raw.shape[1])
            yield rows, tainted(raw, even[:, rows], taint), ObjectCodes(*(each[:, rows] for each in objects))

    context = []
    if isinstance(adaption, LocalityAware):
        context = [sum(adaption.pixel_queries(raw, own.codes).float() for _, raw, own in parts())]

    # The corners lie `width` from the origin. Nearer ones would need large coordinates, which cancel badly.
    corners = F.pad(width * torch.eye(width, device=styles.device), (0, 0, 0, 1))
    coordinates = styles.float() / width
    coordinates = torch.cat([coordinates, 1 - coordinates.sum(2, keepdim=True)], 2)
    masks = coordinates.new_zeros(batch, math.prod(shape), width + 1)
    for rows, raw, own in parts():
        adapted = as_rows(adaption(raw, own, *context))
        with as_given(masks):
            masks.baddbmm_(adapted.float(), coordinates[:, rows])
    return as_maps(masks, shape), corners.expand(batch, -1, -1)
