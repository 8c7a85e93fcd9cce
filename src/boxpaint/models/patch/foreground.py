"""The network that paints objects over a background, as a layer of colour with an alpha matte."""

from collections.abc import Iterator
from typing import NamedTuple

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
    reading,
    sketch_readings,
    weighted_sum,
    windows,
)
from boxpaint.models.patch.sketches import LOOK_WIDTH, RING
from boxpaint.nn.adaptions import ADAPTIONS
from boxpaint.nn.adaptions.base import ObjectCodes, Plan
from boxpaint.nn.basics import BlockStyle, act, as_maps, as_rows, in_parts, resize
from boxpaint.nn.entropy import Window
from boxpaint.nn.layout_batch import LayoutBatch

_SIDE, _CHANNELS = 32, 16  # of an object's feature map
_CODE_WIDTH = 96
_FEATHER = 3  # pixels over which a mask fades out at the edge of its reach; more in a larger picture


class Layer(NamedTuple):
    colours: Tensor  # [B, 3, H, W]
    alpha: Tensor  # [B, 1, H, W]
    raw_masks: Tensor  # [B, O, H / 2, W / 2]
    shares: Tensor  # [B, O, H / 2, W / 2]: each object's share of the layer

    def over(self, background: Tensor) -> Tensor:
        return background.lerp(self.colours, self.alpha)

    def raw_in_windows(self) -> Iterator[tuple[Window, Tensor]]:
        """Of a batch of one: each object's raw mask at full size, only where it is not 0."""
        return _doubled(self.raw_masks[0])

    def shares_in_windows(self) -> Iterator[tuple[Window, Tensor]]:
        """The same for each object's share of the picture's pixels."""
        return ((window, each * self.alpha[0, 0][window]) for window, each in _doubled(self.shares[0]))


def _doubled(masks: Tensor) -> Iterator[tuple[Window, Tensor]]:
    for mask, window in zip(masks, windows(masks), strict=True):
        # Enlarging spreads a value by less than a cell.
        rows, columns = (slice(max(each.start - 1, 0), each.stop + 1) for each in window)
        height, width = (part := mask[rows, columns]).shape
        top, left = 2 * rows.start, 2 * columns.start
        doubled = resize(part[None, None], (2 * height, 2 * width))[0, 0]
        yield (slice(top, top + 2 * height), slice(left, left + 2 * width)), doubled


class ObjectMaps(nn.Module):
    """LAMA's object masks, each with a feature map: what an object looks like in its box's own frame."""

    def __init__(self, width: int) -> None:
        super().__init__()
        widths = [3 * width // 2, 3 * width // 2, width, _CHANNELS + 1]
        self.start = nn.Linear(_CODE_WIDTH, widths[0] * 4 * 4)
        self.from_sketch = nn.ModuleList(nn.Conv2d(3, widths[at], 4 >> at, 4 >> at) for at in range(3))
        self.blocks = nn.Sequential(
            *(
                nn.Sequential(
                    nn.GroupNorm(2, widths[at]),
                    nn.LeakyReLU(SLOPE),
                    nn.ConvTranspose2d(widths[at], widths[at + 1], 4, 2, 1),
                )
                for at in range(3)
            )
        )

    def forward(self, codes: Tensor, sketches: Tensor) -> Tensor:
        """codes [N, code width] and their sketches -> [N, 1 + C, M, M]: a mask's logits, then features."""
        maps = self.start(codes).unflatten(1, (4, 4, -1)).permute(0, 3, 1, 2)
        inside = resize(sketches[..., RING // 2 : -RING // 2, RING // 2 : -RING // 2], (16, 16))
        inside = F.layer_norm(inside - inside.mean((2, 3), keepdim=True), inside.shape[1:], eps=1e-3)
        for from_sketch, block in zip(self.from_sketch, self.blocks, strict=True):
            maps = block(maps + from_sketch(inside))
        return maps


class Foreground(nn.Module):
    reach = 32  # pixels: more than half of the receptive field

    log_sizes: Tensor  # [2, 2] the mean and the spread of the training boxes' log width and height

    def __init__(self, width: int, class_count: int, adaption: str) -> None:
        super().__init__()
        coarse_width = 3 * width // 2
        self.classes = nn.Parameter(torch.randn(class_count, 32))
        self.register_buffer("log_sizes", torch.ones(2, 2))
        self.to_code = nn.Linear(32 + LOOK_WIDTH + 4, _CODE_WIDTH)
        self.object_maps = ObjectMaps(width)
        self.depth = nn.Linear(_CODE_WIDTH, 1)
        self.adaption = ADAPTIONS[adaption](Plan(_CODE_WIDTH, 8, None, BlockStyle(0.5)))
        self.from_pixels = nn.Conv2d(4, width, 2, 2)
        self.from_objects = nn.Conv2d(_CHANNELS + 3, width, 1)
        self.from_mode = nn.Linear(2, width)
        self.down = nn.Conv2d(width, coarse_width, 4, 2, 1)
        self.modulation = nn.Linear(_CODE_WIDTH, 2 * coarse_width)
        self.coarse = Residual(coarse_width)
        self.up = nn.Conv2d(coarse_width, width, 1)
        self.fine = Residual(width)
        self.to_rgba = nn.Conv2d(width, 4 * 4, 1, bias=False)
        self.tone = Tone()
        if not self.classes.is_meta:  # arithmetic there imports torch's compiler, which takes a second
            self.classes.data *= 0.5
            # The four pixels of a cell start alike, or a chequerboard lingers (Aitken et al., 2017).
            self.to_rgba.weight.data = self.to_rgba.weight.data[:4].repeat_interleave(4, 0)

    def forward(
        self,
        background: Tensor,
        view: View,
        layouts: LayoutBatch,
        looks: Tensor,
        sketches: Tensor,
        taint: float = 0,
    ) -> Layer:
        """`looks` are [N, LOOK_WIDTH]. The layer is clear outside the objects' padded boxes."""
        shape = background.shape[2] // 2, background.shape[3] // 2
        codes = self._codes(view, layouts, looks)
        maps = in_parts(self.object_maps, codes, sketches)
        x0, y0, x1, y1 = view.padded_boxes(layouts)[..., None].unbind(1)
        feather = layouts.pack((_FEATHER / view.zoom.clamp(max=1))[:, None].expand(layouts.valid.shape))[
            :, None
        ]
        rows, row_fade = _reading(y0, y1, shape[0], feather)
        columns, column_fade = _reading(x0, x1, shape[1], feather)
        masks = (1 - taint) * (maps[:, 0] + 1).sigmoid() + taint / 2
        raw = layouts.unpack((rows * row_fade) @ masks @ (columns * column_fade).mT)

        objects = ObjectCodes(layouts.unpack(codes), layouts.unpack(looks), layouts.valid)
        weights = self.adaption(raw, objects) * self.depth(objects.codes).clamp(-3, 3).exp()[..., None]
        coverage = raw.sum(1, keepdim=True).clamp(max=1)
        shares = weights * (weights.sum(1, keepdim=True) + 1e-3).reciprocal().to(weights.dtype)
        visible = shares * coverage.to(shares.dtype)
        features = weighted_sum(maps[:, 1:], rows, columns, layouts.pack(visible), layouts)
        sketch = weighted_sum(sketches, *sketch_readings(view, layouts, 2), layouts.pack(shares), layouts)
        quarter = visible[:, :, ::2, ::2]
        modulation = as_maps(as_rows(quarter) @ self.modulation(objects.codes), quarter.shape[2:])

        mode = self.from_mode(torch.stack([view.from_layout, view.zoom.log2().clamp(0, 2)], 1))
        x = self.from_pixels(channels_last(background, view.noise))
        x = x + self.from_objects(channels_last(features, sketch.to(features.dtype))) + mode[..., None, None]
        coarse = self.up(self.coarse(self.down(act(x, SLOPE)), modulation))
        x = self.fine(x + F.interpolate(coarse, scale_factor=2.0))
        colours, logits = F.pixel_shuffle(self.to_rgba(act(x, SLOPE)), 2).float().split(3, 1)
        reach = resize((2 * coverage.float()).clamp(max=1), logits.shape[2:])
        alpha = (1.1 * (logits + 1).sigmoid()).clamp(max=1) * reach  # a sigmoid alone is never opaque
        return Layer(self.tone(colours + resize(sketch.float(), colours.shape[2:])), alpha, raw, shares)

    def _codes(self, view: View, layouts: LayoutBatch, looks: Tensor) -> Tensor:
        """From each object's class, its look, and its box's size and place in the whole picture."""
        starts, ends = layouts.boxes.split(2, 2)
        height, width = view.noise.shape[2:]
        sides = (ends - starts) * view.zoom[:, None, None]
        sides = torch.stack([sides[..., 0] * width, sides[..., 1] * height], 2).clamp(min=1)
        sizes = ((sides.log() - self.log_sizes[0]) / self.log_sizes[1]).clamp(-4, 4)
        origin, corner = view.window[:, None].split(2, 2)
        places = 2 * origin + (starts + ends) * (corner - origin) - 1
        embeddings = F.embedding(layouts.pack(layouts.labels), self.classes)
        geometry = layouts.pack(torch.cat([sizes, places], 2))
        return act(self.to_code(torch.cat([embeddings, looks, geometry], 1)), SLOPE)


def _reading(start: Tensor, end: Tensor, cells: int, feather: Tensor) -> tuple[Tensor, Tensor]:
    """One axis of stretching maps over boxes [N, 1]: weights [N, cells, M], and a fade [N, cells, 1]."""
    at = centres(cells, 2, start)
    fade = (torch.minimum(at - start, end - at) / feather).clamp(0, 1)
    return reading(start, end, at, _SIDE), fade[..., None]
