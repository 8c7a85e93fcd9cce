"""Painting a large view tile by tile, so that memory stays bounded and a tile has only its own objects."""

import math
from collections.abc import Iterator
from itertools import pairwise, product
from typing import NamedTuple

import torch
from torch import Tensor

from boxpaint.models.patch.layers import GRID, View
from boxpaint.nn.entropy import Window
from boxpaint.nn.layout_batch import LayoutBatch, within

_MOST_PLANES = 2**25  # objects times pixels in a tile: a more crowded one is cut again
_LEAST_SIDE = 32


class Tile(NamedTuple):
    """A part of one view, with a halo round it as wide as the network's reach."""

    view: View
    layouts: LayoutBatch
    objects: Tensor  # [n] which of the whole view's objects it holds
    outer: tuple[slice, slice]  # its rows and columns in the whole view, with the halo
    inner: tuple[slice, slice]  # the same without it

    def cut(self, whole: Tensor) -> Tensor:
        return whole[..., *self.outer]

    def trimmed(self, own: Tensor) -> Tensor:
        """A result without its halo, to go at `inner`."""
        rows, columns = (
            slice(inner.start - outer.start, inner.stop - outer.start)
            for inner, outer in zip(self.inner, self.outer, strict=True)
        )
        return own[..., rows, columns]

    def paste(self, whole: Tensor, window: Window, values: Tensor) -> None:
        """Copy values [h, w] that fill a window of this tile into the whole view, without the halo."""
        targets, sources = [], []
        for own, outer, inner in zip(window, self.outer, self.inner, strict=True):
            offset = outer.start + own.start
            start = max(offset, inner.start)
            stop = max(min(outer.start + own.stop, inner.stop), start)
            targets.append(slice(start, stop))
            sources.append(slice(start - offset, stop - offset))
        whole[*targets] = values[*sources]


def tiles(view: View, layouts: LayoutBatch, side: int, halo: int, growth: float = 0) -> Iterator[Tile]:
    """Cover a batch of one view. Objects reach `growth` times their size beyond their padded boxes."""
    height, width = view.noise.shape[2:]
    starts, ends = view.padded_boxes(layouts).cpu().split(2, 1)
    starts, ends = starts - growth * (ends - starts), ends + growth * (ends - starts)
    boxes, labels = (layouts.pack(each).cpu() for each in (layouts.boxes, layouts.labels))
    whole = torch.tensor([width, height] * 2)

    def cover(area: tuple[slice, slice], side: int) -> Iterator[Tile]:
        for inner in product(*(_cuts(each, side) for each in area)):
            rows, columns = (
                slice(max(each.start - halo, 0), min(each.stop + halo, limit))
                for each, limit in zip(inner, (height, width), strict=True)
            )
            first, last = torch.tensor([[columns.start, rows.start], [columns.stop, rows.stop]])
            objects = ((ends > first) & (starts < last)).all(1).nonzero()[:, 0]
            if len(objects) * int((last - first).prod()) > _MOST_PLANES and side >= 2 * _LEAST_SIDE:
                yield from cover((inner[0], inner[1]), side // 2)
                continue
            own = within(boxes[objects] * whole, torch.cat([first, last]))
            place = (torch.cat([first, last]) / whole).to(view.window.device)
            window = view.window[:, :2].repeat(1, 2).lerp(view.window[:, 2:].repeat(1, 2), place)
            yield Tile(
                view._replace(window=window, noise=view.noise[..., rows, columns]),
                LayoutBatch.pad([own.numpy()], [labels[objects].numpy()]).to(window.device),
                objects.to(window.device),
                (rows, columns),
                (inner[0], inner[1]),
            )

    return cover((slice(0, height), slice(0, width)), side)


def _cuts(span: slice, side: int) -> list[slice]:
    """Nearly equal parts on the grid, none longer than `side`."""
    cells = (span.stop - span.start) // GRID
    count = math.ceil(cells * GRID / side)
    return [
        slice(*pair) for pair in pairwise(span.start + cells * at // count * GRID for at in range(count + 1))
    ]
