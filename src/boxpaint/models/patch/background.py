"""The network that paints what lies behind the objects: from a plate alone, or into a photograph's holes."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from boxpaint.models.patch.layers import (
    SLOPE,
    Residual,
    Tone,
    View,
    centres,
    channels_last,
    sketch_readings,
    weighted_sum,
)
from boxpaint.models.patch.plates import PLATES, TINT_WIDTH
from boxpaint.nn.basics import act, resize
from boxpaint.nn.layout_batch import LayoutBatch

CONTEXT_REACH = 0.75  # how far an object shapes the background on each side, in its box's own size
_STRIDE = 4


class Background(nn.Module):
    reach = 56  # pixels: more than half of the receptive field

    def __init__(self, width: int) -> None:
        super().__init__()
        self.from_pixels = nn.Conv2d(5, width, _STRIDE, _STRIDE)
        self.from_style = nn.Linear(TINT_WIDTH + PLATES + 1, width)
        self.down = nn.Conv2d(width, width, 4, 2, 1)
        self.coarse = nn.Sequential(Residual(width), Residual(width))
        self.fine = Residual(width)
        self.to_rgb = nn.Conv2d(width, 3 * _STRIDE**2, 1, bias=False)
        self.tone = Tone()
        nn.init.zeros_(self.to_rgb.weight)

    def forward(self, guess: Tensor, known: Tensor, style: Tensor, view: View) -> Tensor:
        """Improve on a guess [B, 3, H, W] wherever `known` [B, 1, H, W] is 0. `style` is as in `Plates`."""
        style = torch.cat([style * view.from_layout[:, None], view.zoom.log2().clamp(0, 2)[:, None]], 1)
        x = (
            self.from_pixels(channels_last(guess, known, view.noise))
            + self.from_style(style)[..., None, None]
        )
        x = self.fine(x + F.interpolate(self.coarse(self.down(act(x, SLOPE))), scale_factor=2.0))
        painted = self.tone(guess + F.pixel_shuffle(self.to_rgb(act(x, SLOPE)), _STRIDE))
        return painted.lerp(guess, known)


def with_context(
    plate: Tensor, sketches: Tensor, embedded: Tensor, view: View, layouts: LayoutBatch
) -> Tensor:
    """Draw on the plate what embedded objects need round them, such as the track that a break lies on."""
    x0, y0, x1, y1 = view.padded_boxes(layouts)[..., None].unbind(1)
    down, across = (
        (centres(pixels // 2, 2, start) - (start + end) / 2) / (end - start)
        for start, end, pixels in zip((y0, x0), (y1, x1), plate.shape[2:], strict=True)
    )
    distance = (down[:, :, None].square() + across[:, None].square()).sqrt()
    fade = ((0.5 + CONTEXT_REACH - distance) / CONTEXT_REACH).clamp(0, 1) * embedded[:, None, None]
    weights = fade * layouts.pack(view.from_layout[:, None].expand(layouts.valid.shape))[:, None, None]
    opaque = F.pad(sketches, (0, 0, 0, 0, 0, 1), value=1)
    sums = weighted_sum(opaque, *sketch_readings(view, layouts, 2), weights, layouts)
    colours, weight = resize(sums, plate.shape[2:]).split(3, 1)
    return plate.lerp(colours / (weight + 1e-4), (1.5 * weight).clamp(max=1))


def first_guess(plate: Tensor, pixels: Tensor, known: Tensor) -> Tensor:
    """The known pixels, and elsewhere the plate, shifted towards the colours of the nearest known ones.

    The shift spreads into holes by push-pull interpolation (Gortler et al., 1996).
    """
    pyramid = [F.avg_pool2d(torch.cat([(pixels - plate) * known, known], 1), _STRIDE)]
    while min(pyramid[-1].shape[2:]) > 2:
        pyramid.append(F.avg_pool2d(pyramid[-1], 2, ceil_mode=True))
    sums, weight = pyramid[-1].mean((2, 3), keepdim=True).split(3, 1)
    shift = sums / (weight + 1e-3)
    for level in reversed(pyramid):
        sums, weight = level.split(3, 1)
        shift = resize(shift, level.shape[2:]).lerp(sums / (weight + 1e-6), (2 * weight).clamp(max=1))
    return (plate + resize(shift, plate.shape[2:])).lerp(pixels, known)
