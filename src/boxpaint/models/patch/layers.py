"""What the background and the foreground networks share. Nothing here depends on the extent of a map."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from boxpaint.models.patch.sketches import GROWTH, SIDE
from boxpaint.nn.basics import act, as_given, as_maps, as_rows, is_plain_inference, scalar
from boxpaint.nn.boxes import bilinear_weights
from boxpaint.nn.entropy import Window
from boxpaint.nn.layout_batch import LayoutBatch

SLOPE = 0.1
GRID = 8  # the coarsest stride: a view's sides, and the offsets between tiles, are multiples of it
BOX_PADDING = 4  # pixels round a box, at the model's own scale, that its object may still touch
_CONTRAST_RATE = 4  # one number would otherwise learn far more slowly than a layer
_LEAST_CONTRAST = -0.3  # with less, a network can drown its sketch or its plate in ever larger values
_LEAK = 0.25


class View(NamedTuple):
    """A part of each of B pictures: a training patch, a tile, or the surroundings of an edit.

    Layouts that go with a view have their boxes in its fractions, and these may reach outside it.
    """

    window: Tensor  # [B, 4] where it lies, in fractions of its picture; x0 > x1 if it is mirrored
    zoom: Tensor  # [B] how many pixels at the model's own scale each of its pixels spans
    from_layout: Tensor  # [B] 1 where all is painted, 0 where there is a photograph to paint into
    noise: Tensor  # [B, 1, H, W]

    def padded_boxes(self, layouts: LayoutBatch, padding: float = BOX_PADDING) -> Tensor:
        """Each object's reach, [N, 4] in the view's pixels."""
        height, width = self.noise.shape[2:]
        x0, y0, x1, y1 = layouts.boxes.unbind(2)
        pad = padding / self.zoom[:, None]
        edges = x0 * width - pad, y0 * height - pad, x1 * width + pad, y1 * height + pad
        return layouts.pack(torch.stack(edges, 2))


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv1, self.conv2 = (nn.Conv2d(width, width, 3, padding=1) for _ in range(2))

    def forward(self, x: Tensor, modulation: Tensor | None = None) -> Tensor:
        """`modulation` [B, 2C, H, W] is a scale and a shift for each pixel."""
        h = self.conv1(act(x, SLOPE))
        if modulation is not None:
            scale, shift = modulation.chunk(2, 1)
            h = torch.addcmul(h + shift, h, scale)
        return x + self.conv2(F.leaky_relu_(h, SLOPE))


class Tone(nn.Module):
    """The last step to pixels: a learned contrast, and a clamp. Unlike tanh it reaches black and white."""

    is_grey: Tensor  # 1 if the training pictures have no colour, which is then never painted

    def __init__(self) -> None:
        super().__init__()
        self.contrast = scalar(0)
        self.register_buffer("is_grey", torch.zeros(()))

    def forward(self, x: Tensor) -> Tensor:
        contrast = (_CONTRAST_RATE * self.contrast.clamp(min=_LEAST_CONTRAST)).exp()
        if is_plain_inference() and x.is_cpu and not self.is_grey:
            x = x * contrast
        else:
            mixing = torch.eye(3, device=x.device).lerp(x.new_full((), 1 / 3), self.is_grey)
            with as_given(x):
                x = as_maps(as_rows(x) @ (mixing * contrast), x.shape[2:])
        if not self.training:
            return x.clamp_(-1, 1)
        # Far outside the range a little shows, so that the losses pull it back. Passing gradients through
        # the clamp instead lets the adversarial loss push values out without end.
        return x.clamp(-1, 1) + _LEAK * F.softshrink(x, 1.5)


def channels_last(*maps: Tensor) -> Tensor:
    return torch.cat([each.permute(0, 2, 3, 1) for each in maps], 3).permute(0, 3, 1, 2)


def centres(cells: int, stride: int, like: Tensor) -> Tensor:
    """Where the cells of a map at some stride lie, in pixels."""
    return (torch.arange(cells, device=like.device) + 0.5) * stride


def reading(start: Tensor, end: Tensor, at: Tensor, side: int) -> Tensor:
    """One axis of stretching maps from `start` to `end` [N, 1]: bilinear weights [N, len(at), side]."""
    return bilinear_weights(((at - start) / (end - start) * side - 0.5).clamp(0, side - 1), side)


def stretch(sprites: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """Read sprites [N, C, M, M] with bilinear weights [N, H, M] and [N, W, M]: [N, H, W, C]."""
    strips = columns[:, None] @ sprites.permute(0, 2, 3, 1)  # [N, M, W, C]
    return (rows @ strips.flatten(2)).unflatten(2, strips.shape[2:])


def weighted_sum(
    sprites: Tensor, rows: Tensor, columns: Tensor, weights: Tensor, layouts: LayoutBatch
) -> Tensor:
    """Sprites as `stretch` reads them, times weights [N, H, W], summed for each picture: [B, C, H, W]."""
    if is_plain_inference() and weights.is_cpu and len(layouts) == 1:  # a loop would hold a GPU up
        return _sum_in_boxes(sprites, rows, columns, weights)
    packed = stretch(sprites, rows, columns) * weights[..., None]
    owned = layouts.unpack(torch.eye(packed.shape[0], device=packed.device, dtype=packed.dtype)).sum(1)
    return (owned @ packed.flatten(1)).unflatten(1, packed.shape[1:]).permute(0, 3, 1, 2)


def _sum_in_boxes(sprites: Tensor, rows: Tensor, columns: Tensor, weights: Tensor) -> Tensor:
    """Each sprite is read only where it has weight, so the cost follows the area that boxes cover."""
    total = sprites.new_zeros(1, *weights.shape[1:], sprites.shape[1])
    rows, columns, weights = (each.to(sprites.dtype) for each in (rows, columns, weights))
    parts = (each.split(1) for each in (sprites, rows, columns, weights[..., None]))
    for sprite, own_rows, own_columns, own, (ys, xs) in zip(*parts, windows(weights), strict=True):
        if ys.stop > ys.start:
            total[:, ys, xs].addcmul_(stretch(sprite, own_rows[:, ys], own_columns[:, xs]), own[:, ys, xs])
    return total.permute(0, 3, 1, 2)


def windows(maps: Tensor) -> list[Window]:
    """For each of maps [N, H, W] that are never negative, the rectangle outside which it is 0."""
    return list(zip(_spans(maps.amax(2).cpu()), _spans(maps.amax(1).cpu()), strict=True))


def _spans(profiles: Tensor) -> list[slice]:
    """For each row of [N, L], from its first value that is not 0 to its last."""
    places, is_zero = torch.arange(profiles.shape[1]), profiles == 0
    ends = (places + 1).masked_fill(is_zero, 0).amax(1)
    starts = places.masked_fill(is_zero, len(places)).amin(1).minimum(ends)
    return list(map(slice, starts.tolist(), ends.tolist()))


def sketch_readings(view: View, layouts: LayoutBatch, stride: int) -> tuple[Tensor, Tensor]:
    """The rows and columns that `stretch` sketches over their boxes, with their edges repeated beyond."""
    x0, y0, x1, y1 = view.padded_boxes(layouts, 0)[..., None].unbind(1)
    rows, columns = (
        reading(start - growth, end + growth, centres(pixels // stride, stride, start), SIDE)
        for start, end, pixels in zip((y0, x0), (y1, x1), view.noise.shape[2:], strict=True)
        for growth in [GROWTH * (end - start) + 1e-3]
    )
    return rows, columns
